/** The standard library of gopher-lua, which Argo CD runs, written in Lua 5.4. */

/** Lua that turns numbers into text, and back, as gopher-lua does. The other parts of the library build on it. */
export const NUMBERS = `
local function truncate(n)
  return math.tointeger(n < 0 and math.ceil(n) or math.floor(n))
end

-- Whole numbers have no point, and others have the fewest digits that read back the same.
local function numberText(n)
  local whole = math.tointeger(n)
  if whole then return string.format("%d", whole) end
  if n ~= n then return "NaN" end
  if math.abs(n) == math.huge then return n > 0 and "+Inf" or "-Inf" end
  for decimals = 0, 16 do
    local scientific = string.format("%." .. decimals .. "e", n)
    if tonumber(scientific) == n then
      local exponent = tonumber(string.match(scientific, "e(.*)"))
      if exponent < -4 or exponent >= 6 then return scientific end
      return string.format("%." .. decimals - exponent .. "f", n)
    end
  end
end

local function asText(value)
  if type(value) == "number" then return numberText(value) end
  return value
end

local function asWhole(value)
  if type(value) == "number" then return truncate(value) or (value > 0 and math.maxinteger or math.mininteger) end
  return value
end

local function toText(value)
  return tostring(asText(value))
end

local function toNumber(value, base)
  if type(value) ~= "string" then return type(value) == "number" and value or nil end
  local isDecimal = string.find(value, ".", 1, true)
  -- Without a point only an integer is read, so "1e3" is not a number.
  if not isDecimal and not base and string.find(value, "^[^xX]*[eE]") then return nil end
  local n
  if base and not isDecimal then n = tonumber(value, base) else n = tonumber(value) end
  return n and n + 0.0
end

-- In a .. joiner .. b, the right pair goes first: it keeps b, and gives the joiner to a.
local joiner, kept = {}, nil
setmetatable(joiner, {
  __concat = function(left, right)
    if rawequal(left, joiner) then
      kept = right
      return joiner
    end
    local a, b = asText(left), asText(kept)
    if type(a) == "string" and type(b) == "string" then return a .. b end
    if type(b) == "table" and (getmetatable(b) or {}).__concat then return left .. b end
    error("cannot concatenate " .. type(left) .. " and " .. type(kept), 2)
  end,
})

-- A script's own __concat on the left operand is called before the joiner's.
local adapted = {}
local function setMetatable(target, meta)
  local concat = type(meta) == "table" and rawget(meta, "__concat")
  if concat and not adapted[meta] then
    adapted[meta] = true
    rawset(meta, "__concat", function(left, right)
      if rawequal(right, joiner) then return concat(left, kept) end
      return concat(left, right)
    end)
  end
  return setmetatable(target, meta)
end

local function mathLibrary()
  local library = {
    atan2 = math.atan,
    huge = 0x1.fffffffffffffp1023,
    mod = function(a, b) return (a + 0.0) % b end,
    pow = function(a, b) return a ^ b end,
    log10 = function(n) return math.log(n, 10) end,
    ldexp = function(n, exponent) return n * 2 ^ exponent end,
    floor = function(n) return math.floor(n) + 0.0 end,
    ceil = function(n) return math.ceil(n) + 0.0 end,
    cosh = function(n) return (math.exp(n) + math.exp(-n)) / 2 end,
    sinh = function(n) return (math.exp(n) - math.exp(-n)) / 2 end,
    tanh = function(n) return 1 - 2 / (math.exp(2 * n) + 1) end,
    frexp = function(n)
      if n == 0 then return 0, 0 end
      local exponent = math.floor(math.log(math.abs(n), 2)) + 1
      return n / 2 ^ exponent, exponent
    end,
  }
  local unchanged = "abs acos asin atan cos deg exp fmod log max min modf pi rad random randomseed sin sqrt tan"
  for name in string.gmatch(unchanged, "%a+") do library[name] = math[name] end
  return library
end
`;

/** Lua for gopher-lua's `string`, whose `format` is Go's. */
export const STRINGS = String.raw`
local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }

local function quote(text)
  local function escape(byte) return ESCAPES[byte] or string.format("\\x%02x", string.byte(byte)) end
  return '"' .. string.gsub(text, '[%c"\\]', escape) .. '"'
end

local function pad(flags, text)
  local width, precision = string.match(flags, "(%d*)%.?(%d*)$")
  if precision ~= "" then text = string.sub(text, 1, tonumber(precision)) end
  local filler = string.rep(string.find(flags, "^0") and "0" or " ", (tonumber(width) or 0) - #text)
  return string.find(flags, "-", 1, true) and text .. filler or filler .. text
end

local function formatValue(flags, verb, value)
  if type(value) == "number" then
    local whole = truncate(value)
    if whole and string.find("cdioxX", verb) then return string.format("%" .. flags .. verb, whole) end
    if verb == "g" and flags == "" then return numberText(value) end
    if string.find("eEfgG", verb) and value - value == 0 then return string.format("%" .. flags .. verb, value) end
  end
  return pad(flags, verb == "q" and quote(toText(value)) or toText(value))
end

local function format(template, ...)
  local values, used = table.pack(...), 0
  return (string.gsub(asText(template), "%%([-+ #0]*%d*%.?%d*)([%a%%])", function(flags, verb)
    if verb == "%" then return "%" end
    used = used + 1
    if used > values.n then return "%!" .. verb .. "(MISSING)" end
    return formatValue(flags, verb, values[used])
  end))
end

local function gsub(text, pattern, with, limit)
  local replacement
  if type(with) == "function" then
    replacement = function(...) return asText((with(...))) end
  elseif type(with) == "table" then
    replacement = function(key) return asText(with[key]) end
  elseif with ~= nil then
    -- A % that starts no capture stands for itself.
    replacement = string.gsub(asText(with), "%%(.?)", function(after)
      if not string.find(after, "[%d%%]") then return "%%" .. after end
    end)
  end
  return string.gsub(asText(text), asText(pattern), replacement, asWhole(limit))
end

local function stringLibrary()
  local library = { char = string.char, format = format, gsub = gsub }
  for name in string.gmatch("byte len lower rep reverse sub upper", "%a+") do
    library[name] = function(text, from, to) return string[name](asText(text), asWhole(from), asWhole(to)) end
  end
  for name in string.gmatch("find gmatch match", "%a+") do
    library[name] = function(text, pattern, from, plain)
      return string[name](asText(text), asText(pattern), asWhole(from), plain)
    end
  end
  library.gfind = library.gmatch
  return library
end
`;

/** Lua for gopher-lua's `table` and iterators, which forgive much that 5.4's refuse. */
export const TABLES = `
local function checked(name, use)
  return function(list, ...)
    if type(list) == "table" then return use(list, ...) end
    error("bad argument #1 to " .. name .. " (table expected, got " .. type(list) .. ")", 2)
  end
end

local function keyOrder(a, b)
  if type(a) ~= type(b) then return type(a) < type(b) end
  return (type(a) == "number" or type(a) == "string") and a < b
end

-- Sorted, so that the same object always gives the same message.
local function sortedPairs(map)
  local keys, at = {}, 0
  for key in next, map do keys[#keys + 1] = key end
  table.sort(keys, keyOrder)
  return function()
    repeat at = at + 1 until keys[at] == nil or rawget(map, keys[at]) ~= nil
    if keys[at] == nil then return nil end
    return keys[at], rawget(map, keys[at])
  end, map, nil
end

-- A merge sort: it keeps equal items in order, and takes a comparison such as <=.
local function sort(list, before, from, to)
  if from >= to then return end
  local middle = (from + to) // 2
  sort(list, before, from, middle)
  sort(list, before, middle + 1, to)
  local left, i, j = table.move(list, from, middle, 1, {}), 1, middle + 1
  for at = from, to do
    if left[i] == nil then return end
    if j <= to and before(list[j], left[i]) then
      list[at], j = list[j], j + 1
    else
      list[at], i = left[i], i + 1
    end
  end
end

local TABLE_FUNCTIONS = {
  getn = rawlen,
  maxn = function(list)
    local most = 0
    for key in next, list do
      if math.type(key) == "integer" and key > most then most = key end
    end
    return most
  end,
  concat = function(list, separator, from, to)
    local parts = {}
    for at = math.max(asWhole(from) or 1, 1), math.min(asWhole(to) or #list, #list) do
      local part = asText(list[at])
      if type(part) ~= "string" then error("cannot concatenate the " .. type(part) .. " at index " .. at, 0) end
      parts[#parts + 1] = part
    end
    return table.concat(parts, asText(separator))
  end,
  insert = function(list, ...)
    if select("#", ...) < 2 then return table.insert(list, ...) end
    local at, value = asWhole((...)), select(2, ...)
    if at < 1 or at > #list then list[at] = value else table.insert(list, at, value) end
  end,
  remove = function(list, at)
    at = asWhole(at) or #list
    if at > #list then return nil end
    return table.remove(list, at < 1 and #list or at)
  end,
  sort = function(list, before)
    sort(list, before or function(a, b) return a < b end, 1, #list)
  end,
}

local function tableLibrary()
  local library = {}
  for name, use in pairs(TABLE_FUNCTIONS) do library[name] = checked(name, use) end
  return library
end
`;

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
