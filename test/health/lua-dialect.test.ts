import { describe, expect, it } from "vitest";
import { checkOf, saying, WIDGET } from "./lua-scripts.ts";

/** Each text is what gopher-lua gives. */
const CASES = [
  ['10 / 2 .. " of " .. 2 ^ 3', "5 of 8"],
  ["1 / 3", "0.3333333333333333"],
  ['0.1 + 0.2 .. ""', "0.30000000000000004"],
  ["1234567.5", "1.2345675e+06"],
  ["123456.5", "123456.5"],
  ["0.00001", "1e-05"],
  ["1e15", "1000000000000000"],
  ["4611686018427387904 * 4", "1.8446744073709552e+19"],
  ['1 / 0 .. " " .. 1 % 0', "+Inf NaN"],
  ["0xff + 1", "256"],
  ["math.huge", "1.7976931348623157e+308"],
  ["math.floor(7 / 2) .. math.pow(2, 3) .. math.max(1, 2)", "382"],
  ['"10" + 5', "15"],
  ['tostring(tonumber("1e3")) .. tonumber(" 12 ") .. tonumber("ff", 16) .. tostring(tonumber(nil))', "nil12255nil"],
  ['"a" .. 1 + 2 .. "b" == "a3b"', "true"],
  ["table.getn({ 1, 2, 3 }) .. table.maxn({ 1, 2 })", "32"],
  ['table.concat({ unpack({ 1, 4 / 2, "c" }) }, ",")', "1,2,c"],
  ['table.concat({ "a", "b" }, ",", 1, 5)', "a,b"],
  ['t = { 1 } table.insert(t, 1, 0) table.insert(t, 9) table.remove(t, 7) => table.concat(t, " ")', "0 1 9"],
  ["t = { 3, 1, 2, 2, 2, 1 } table.sort(t, function(a, b) return a >= b end) => table.concat(t)", "322211"],
  ['t = { "b", "c", "a" } table.sort(t) => table.concat(t)', "abc"],
  ['string.format("%d/%d %d%%", 1.5, "2", -2.7)', "1/2 -2%"],
  ['string.format("%s %s %v %v", 4 / 2, nil, true, 1.5)', "2 nil true 1.5"],
  ['string.format("%5.2f|%-4s|%03d|%x|%q", 1 / 3, "a", 7, 255, "a\\nb")', ' 0.33|a   |007|ff|"a\\nb"'],
  ['string.format("%s and %s", "a")', "a and %!s(MISSING)"],
  ['("abcde"):sub(1, 5 / 2) .. string.len(100) .. ("x"):rep(2):upper()', "ab3XX"],
  ['(string.gsub("a1", "%d", function(n) return n * 2 end))', "a2"],
  ['(string.gsub("a-b", "(a)-", "%1%."))', "a%.b"],
  ['string.match("v1.22", "(%d+)$") .. string.find("a.b", ".", 1, true)', "222"],
  [String.raw`"a\.b\-\x41\z\65\\.\""`, String.raw`a.b-x41zA\."`],
  [String.raw`[==[1..2 \. ]] ]==] .. '3..4' --[[ " ]] .. "é"`, String.raw`1..2 \. ]] 3..4é`],
  ["-- it's 1..2\nlocal v1 = 2 => v1", "2"],
  ['function f(...) return select("#", ...) end => f(1, nil)', "2"],
  ["s = '' for i = 1, 3 do if i == 2 then goto continue end s = s .. i ::continue:: end => s", "13"],
  ['t = setmetatable({}, { __concat = function(a, b) return type(a) .. type(b) end }) => t .. "a"', "tablestring"],
  ['t = setmetatable({}, { __concat = function(a, b) return type(a) .. type(b) end }) => "a" .. t', "stringtable"],
  ['loadstring("return 6 / 2")()', "3"],
  ["coroutine.wrap(function() coroutine.yield(1) end)()", "1"],
  ["os.time({ year = 2024, month = 2, day = 29, hour = 1, min = 2, sec = 3 })", "1709168523"],
  ['require("os").time({ year = "2023", month = "14", day = "01" })', "1706788800"],
  ['os.date("!%Y-%m-%dT%H:%M:%SZ", 1709168523)', "2024-02-29T01:02:03Z"],
  [
    'os.date("%c|%A %B|%I%p|%F %X|%w %%", 946684799)',
    "31 Dec 99 23:59 UTC|Friday December|11PM|1999-12-31 23:59:59|5 %",
  ],
  ['d = os.date("*t", 0) => d.year .. d.month .. d.day .. d.wday', "1970115"],
];

describe("a script behaves as in gopher-lua", () => {
  it.each(CASES)("%s", (code, message) => {
    expect(checkOf(saying(code))(WIDGET)).toEqual({ status: "Healthy", message });
  });
});

it("tells the present time", () => {
  const before = Math.floor(Date.now() / 1000);
  const told = Number(checkOf(saying('require("os").time()'), false)(WIDGET)?.message);
  expect(told).toBeGreaterThanOrEqual(before);
  expect(told).toBeLessThanOrEqual(Date.now() / 1000);
});

it("gives the object as Argo CD does", () => {
  const spec = { big: 2n ** 60n, list: ["a", null, "b"], none: null, on: false, text: "a\0é" };
  const code = "s = obj.spec => s.big .. table.concat(s.list) .. tostring(s.none) .. tostring(s.on) .. s.text";
  expect(checkOf(saying(code))({ ...WIDGET, spec })?.message).toBe("1152921504606846976abnilfalsea\0é");
});

it("walks a map in the order of its keys", () => {
  const check = checkOf(saying('s = "" for key, value in pairs(obj.spec) do s = s .. key .. value end => s'));
  expect(check({ ...WIDGET, spec: { c: 3, a: 1, d: 4, b: 2 } })?.message).toBe("a1b2c3d4");
});
