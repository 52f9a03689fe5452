/** Lua for the part of `os` that tells the time. Its zone is UTC, as in Argo CD's container. */
export const TIME = `
local DAY = 86400
local WEEKDAYS = { "Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday" }
local MONTHS = {
  "January", "February", "March", "April", "May", "June",
  "July", "August", "September", "October", "November", "December",
}

-- From 1970 to the first of a month, which may be out of range. Years start in March here, so a leap day comes last.
local function daysBefore(year, month)
  local months = year * 12 + month - 3
  local y, m = months // 12, months % 12
  return y * 365 + y // 4 - y // 100 + y // 400 + (153 * m + 2) // 5 - 719468
end

local function secondsOf(date)
  local function field(name, default) return asWhole(tonumber(date[name] or default)) or default end
  local days = daysBefore(field("year", -1), field("month", -1)) + field("day", -1) - 1
  return days * DAY + field("hour", 12) * 3600 + field("min", 0) * 60 + field("sec", 0) + 0.0
end

local function dateOf(seconds)
  local days, rest = seconds // DAY, seconds % DAY
  local year, month = 1969 + math.floor(days / 365.2425), 1
  while daysBefore(year + 1, 1) <= days do year = year + 1 end
  while daysBefore(year, month + 1) <= days do month = month + 1 end
  return {
    year = year, month = month, day = days - daysBefore(year, month) + 1,
    hour = rest // 3600, min = rest // 60 % 60, sec = rest % 60,
    wday = (days + 4) % 7 + 1, yday = days - daysBefore(year, 1) + 1, isdst = false,
  }
end

local function formatDate(template, date)
  local function two(n) return string.format("%02d", n) end
  local weekday, month = WEEKDAYS[date.wday], MONTHS[date.month]
  local parts = {
    a = string.sub(weekday, 1, 3), A = weekday, b = string.sub(month, 1, 3), B = month, w = date.wday - 1,
    Y = string.format("%04d", date.year), y = two(date.year % 100), m = two(date.month), d = two(date.day),
    H = two(date.hour), I = two((date.hour + 11) % 12 + 1), M = two(date.min), S = two(date.sec),
    p = date.hour < 12 and "AM" or "PM", P = date.hour < 12 and "am" or "pm", z = "+0000", Z = "UTC", ["%"] = "%",
  }
  local function expand(text) return (string.gsub(text, "%%(.)", parts)) end
  parts.c, parts.F = expand("%d %b %y %H:%M %Z"), expand("%Y-%m-%d")
  parts.x, parts.X = expand("%H/%M/%S"), expand("%H:%M:%S")
  return expand(template)
end

local function osLibrary(now)
  return {
    time = function(date) return date and secondsOf(date) or now end,
    difftime = function(later, earlier) return later - earlier end,
    date = function(template, seconds)
      template = string.gsub(template or "%c", "^!", "")
      local date = dateOf(asWhole(seconds or now))
      return string.find(template, "^%*t") and date or formatDate(template, date)
    end,
  }
end
`;
