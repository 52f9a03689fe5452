import { describe, expect, it } from "vitest";
import { checkOf, saying, WIDGET } from "./lua-scripts.ts";

const unknown = (message: string) => ({ status: "Unknown", message: expect.stringContaining(message) });

describe("a script's result", () => {
  it.each([
    ['return { status = "Degraded", message = "no" }', { status: "Degraded", message: "no" }],
    ['return { Status = "Suspended" }', { status: "Suspended", message: "" }],
    ['return 1, { status = "Missing" }', { status: "Missing", message: "" }],
    ["return {}", { status: "", message: "" }],
    ["local a", { status: "", message: "" }],
    ['return { status = "Fine" }', unknown('my.lua returned the status "Fine". It must give one of Healthy,')],
    ['return { message = "a" }', unknown("returned no status")],
    ['return { status = "Healthy", message = 1 }', unknown("returned a number as its message")],
    ['return "Healthy"', unknown("returned a string, not a table")],
    ["\nreturn obj.status.phase", unknown("my.lua failed: line 2: attempt to index a nil value (field 'status')")],
    ['\n\nlocal a = "a" .. obj.spec', unknown("line 3: cannot concatenate string and nil")],
    ["for _ in ipairs(obj.spec) do end", unknown("line 1: bad argument #1 to ipairs (table expected, got nil)")],
    ['error("no", 0)', unknown("my.lua failed: no")],
  ])("%s", (script, health) => {
    expect(checkOf(script)(WIDGET)).toEqual(health);
  });
});

it.each(['string.len("a")', '("a"):len()', "math.abs(-1)"])("has %s only with useOpenLibs", (code) => {
  expect(checkOf(saying(code), true)(WIDGET)?.message).toBe("1");
  expect(checkOf(saying(code), false)(WIDGET)).toEqual(unknown("need useOpenLibs"));
});

describe("limits", () => {
  it.each([
    ["a loop", "while true do end", "ran for more than 1s"],
    ["a loop that catches errors", "while true do pcall(function() while true do end end) end", "ran for more"],
    ["a pattern that backtracks", 'string.find(("a"):rep(60), ("a*"):rep(30) .. "b")', "ran for more"],
    ["a finalizer", "setmetatable({}, { __gc = function() while true do end end })", "ran for more"],
    ["a string that grows", 'local s = "a" while true do s = s .. s end', "needs more than 64 MiB"],
    ["one large string", 'local s = ("a"):rep(2 ^ 30)', "needs more than 64 MiB"],
    ["recursion", 'local function f() string.gsub("a", "a", f) end f()', "stack overflow"],
  ])("stop %s, and the next run is sound", (_, code, message) => {
    const check = checkOf(`if obj.spec then ${code} end ${saying("obj.kind")}`);
    expect(check({ ...WIDGET, spec: {} })).toEqual(unknown(message));
    expect(check(WIDGET)).toEqual({ status: "Healthy", message: "Widget" });
  });

  it.each(["io", "debug", "package", "dofile", "loadfile", "os.execute", "os.getenv", "os.exit", "string.dump"])(
    "leave out %s",
    (name) => {
      expect(checkOf(saying(`type(${name}) .. type(loadstring("return ${name}")())`))(WIDGET)?.message).toBe("nilnil");
    },
  );

  it("let require find no other module", () => {
    expect(checkOf('require("io")')(WIDGET)).toEqual(unknown("there is no module io"));
  });

  it("carry nothing from one run to the next", () => {
    const counts = "n = (n or 0) + 1 string.n = (string.n or 0) + 1 obj.n = (obj.n or 0) + 1 => n .. string.n .. obj.n";
    const check = checkOf(saying(counts));
    expect([check(WIDGET)?.message, check(WIDGET)?.message]).toEqual(["111", "111"]);
  });
});

describe("a message about a Secret", () => {
  const secret = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "login", annotations: { "kubectl.kubernetes.io/last-applied-configuration": "swordfish" } },
    data: { password: btoa("swordfish") },
    stringData: { pin: "731" },
  };
  const withheld = expect.stringContaining("withheld");

  it.each([
    ['obj.metadata.name .. " is there"', "login is there"],
    ['obj.stringData.pin == "731" and "is right" or "is wrong"', "is right"],
    ['"has " .. obj.data.password .. " and " .. obj.stringData.pin', "has [redacted] and [redacted]"],
    ["select(2, next(obj.metadata.annotations))", "[redacted]"],
    ["obj.data.password:reverse()", withheld],
    ["error(obj.data.password:sub(2))", withheld],
  ])("%s", (code, message) => {
    expect(checkOf(saying(code))(secret)?.message).toEqual(message);
  });

  it("keeps the status that the real values give", () => {
    const check = checkOf(
      'return { status = obj.stringData.pin == "731" and "Healthy" or "Degraded", message = obj.kind }',
    );
    expect(check(secret)).toEqual({ status: "Healthy", message: "Secret" });
  });
});
