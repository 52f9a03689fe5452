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
