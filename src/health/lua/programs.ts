/** The Lua programs that check and run a health script, which is in gopher-lua: Lua 5.1 with `goto`, as in Argo CD. */
import { NUMBERS, STRINGS, TABLES, TIME } from "./library.ts";

const TOKEN = new RegExp(
  [
    /(?:--)?\[(?<level>=*)\[[\s\S]*?(?:\]\k<level>\]|$)/,
    /--[^\r\n]*/,
    /"(?:[^"\\\r\n]|\\\r\n|\\[\s\S])*"?/,
    /'(?:[^'\\\r\n]|\\\r\n|\\[\s\S])*'?/,
    /[A-Za-z_]\w*/,
    /\.\.\.?/,
    /0[xX][\da-fA-F]+/,
    /(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);

const KNOWN_ESCAPE = /[abfnrtv\\"'\r\n\d]/;

/** The script as a Lua 5.4 chunk with the same line numbers. Its one argument is the `joiner` of `NUMBERS`. */
export function translate(script: string): string {
  return `local __joiner = ...; ${script.replace(TOKEN, translateToken)}`;
}

function translateToken(token: string): string {
  // 5.4 would join 2.0 as "2.0". With a table between the operands, a metamethod does the joining.
  if (token === "..") return " .. __joiner .. ";
  // 5.1 has no integers, so nothing wraps around, and 1 % 0 is no error.
  if (/^\d+$/.test(token)) return `${token}.0 `;
  if (/^0x/i.test(token)) return `${token}p0 `;
  if (!/^["']/.test(token)) return token;
  return token.replace(/\\([\s\S])/g, (whole, escaped: string) => (KNOWN_ESCAPE.test(escaped) ? whole : escaped));
}

/** The program that takes a translated script, and returns its syntax error if it has one. */
export const CHECK_SYNTAX = `
local chunk, problem = load(..., "=script", "t")
if not chunk then return problem end
`;

/** Lua that makes a script's globals: a table of its own, which holds only what is named here. */
const GLOBALS = `
local function globalsFor(object, useOpenLibs, now)
  local globals = {
    _VERSION = "Lua 5.1", obj = object, print = function() end,
    tonumber = toNumber, tostring = toText, setmetatable = setMetatable,
    ipairs = checked("ipairs", ipairs), pairs = checked("pairs", sortedPairs), unpack = checked("unpack", table.unpack),
  }
  local unchanged = "assert collectgarbage error getmetatable next pcall rawequal rawget rawset select type xpcall"
  for name in string.gmatch(unchanged, "%a+") do globals[name] = _G[name] end

  local modules = { _G = globals, os = osLibrary(now), table = tableLibrary() }
  if useOpenLibs then modules.string, modules.math, modules.coroutine = stringLibrary(), mathLibrary(), coroutine end
  for name, module in pairs(modules) do globals[name] = module end
  getmetatable("").__index = modules.string

  function globals.require(name)
    return modules[name] or error("there is no module " .. toText(name), 2)
  end
  function globals.loadstring(text)
    return load(text, "=string", "t", globals)
  end
  return globals
end
`;

/**
 * The program that runs a health script. It takes a translated script, the object, `useOpenLibs` and the time in
 * seconds. It returns nothing for an empty result, a status and a message, or one text that says what is wrong with the
 * result.
 */
export const RUN_SCRIPT = `
${NUMBERS}${STRINGS}${TABLES}${TIME}${GLOBALS}
local script, object, useOpenLibs, now = ...
local chunk = assert(load(script, "=script", "t", globalsFor(object, useOpenLibs, now)))
local ended = table.pack(pcall(chunk, joiner))
if not ended[1] then error(toText(ended[2]), 0) end

-- Argo CD takes the last value that is returned, and reads its keys in any case.
local result = ended[math.max(ended.n, 2)]
if result == nil then return end
if type(result) ~= "table" then return "a " .. type(result) .. ", not a table" end
if next(result) == nil then return end
local fields = { status = "", message = "" }
for key, value in sortedPairs(result) do fields[string.lower(toText(key))] = value end
for _, name in ipairs({ "status", "message" }) do
  if type(fields[name]) ~= "string" then return "a " .. type(fields[name]) .. " as its " .. name .. ", not a string" end
end
return fields.status, fields.message
`;
