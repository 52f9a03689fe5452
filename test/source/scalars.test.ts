import { describe, expect, test } from "vitest";
import { toJson } from "../../src/core/json.ts";
import { parseYaml } from "../../src/source/parse/manifests.ts";

// The expected values are what kubectl 1.34 prints.
describe("a value", () => {
  test.each<[string, unknown]>([
    ["0644", 420],
    ["0o644", 420],
    ["089", 89],
    ["0x1F", 31],
    ["-0b101", -5],
    ["+12", 12],
    ["-0", 0],
    ["-0.0", 0],
    ["1_000", 1000],
    ["1e3", 1000],
    ["1.10", 1.1],
    ["1.", 1],
    [".5", 0.5],
    [".5_0", 0.5],
    ["9007199254740991", 9007199254740991],
    ["9007199254740993", 9007199254740993n],
    ["-9223372036854775808", -9223372036854775808n],
    ["18446744073709551615", 2 ** 64],
    ["100000000000000000000", 1e20],
    ["~", null],
    ["", null],
    ["Null", null],
    ['"yes"', "yes"],
    ["!!str 12", "12"],
    ['!!int "12"', 12],
    ["!!binary aGk=", "hi"],
    ["!!timestamp 2001-01-01", "2001-01-01"],
    ["!other 12", "12"],
    ["!other {a: 1}", { a: 1 }],
    ["|\r\n  a\r\n  b\r\n", "a\nb\n"],
    ["|+\n  a\n\n---\n", "a\n\n"],
    ["[a: 1, b]", [{ a: 1 }, "b"]],
    ["{a, b: 1}", { a: null, b: 1 }],
  ])("%j is %s", (text, value) => {
    expect(parseYaml(`x: ${text}`, "f")).toEqual([{ x: value }]);
  });

  test.each(["y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "TRUE"])("%s is true", (word) => {
    expect(parseYaml(word, "f")).toEqual([true]);
  });

  test.each(["n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False"])("%s is false", (word) => {
    expect(parseYaml(word, "f")).toEqual([false]);
  });

  test.each(
    "2024-01-01 2024-01-01T10:00:00Z 12:30:45 = << yEs 1.2.3 1e999 0x _1 ._5 .5_ 0x1ffffffffffffffff".split(" "),
  )("%s stays text", (word) => {
    expect(parseYaml(`x: ${word}`, "f")).toEqual([{ x: word }]);
  });
});

describe("a key", () => {
  test.each([
    ["on", "true"],
    ["n", "false"],
    ["0x10", "16"],
    ["1.0", "1"],
    ["3.14159265358979", "3.1415927"],
    ["1000000.0", "1e+06"],
    ["0.00001", "1e-05"],
    [".inf", ".inf"],
    ["9007199254740993", "9007199254740993"],
    ["'<<'", "<<"],
  ])("%s is named %s", (text, name) => {
    expect(parseYaml(`${text}: v`, "f")).toEqual([{ [name]: "v" }]);
  });

  test.each([
    ["{a: 1, a: 2}", { a: 2 }],
    ["{<<: *d, a: 2}", { a: 2, b: 1 }],
    ["{a: 2, <<: *d}", { a: 1, b: 1 }],
    ["{<<: [*d, {a: 2, c: 2}]}", { a: 1, b: 1, c: 2 }],
    ["\n  <<: *d\n  # comment\n  c:\n  ? e\n", { a: 1, b: 1, c: null, e: null }],
  ])("that is written or merged later wins: %j", (text, x) => {
    expect(parseYaml(`d: &d {a: 1, b: 1}\nx: ${text}`, "f")).toEqual([{ d: { a: 1, b: 1 }, x }]);
  });

  test.each(["__proto__: {a: 1}", '{"__proto__": {"a": 1}}', "<<: {__proto__: {a: 1}}"])("stays data in %s", (text) => {
    const [document] = parseYaml(text, "f");
    expect(toJson(document)).toBe('{"__proto__":{"a":1}}');
    expect(Object.getPrototypeOf(document)).toBe(Object.prototype);
  });
});
