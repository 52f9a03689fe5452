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
