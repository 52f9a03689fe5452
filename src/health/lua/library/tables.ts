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
