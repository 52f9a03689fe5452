import { expect, test } from "vitest";
import { getOwnerApp, withStamp } from "../../src/core/app.ts";
import { createRedactor } from "../../src/core/redact.ts";
import { formatDuration, parseDuration } from "../../src/core/units.ts";
import { formatSelector, matchesSelector } from "../../src/core/view.ts";
import { configMap, object, withMetadata } from "../support/objects.ts";

test.each([
  ["90s", 90_000, "1m30s"],
  ["1h5m", 3_900_000, "1h5m"],
  ["1.5s", 1500, "1.5s"],
  ["0", 0, "0s"],
])("the duration %s", (text, milliseconds, formatted) => {
  expect(parseDuration(text)).toBe(milliseconds);
  expect(formatDuration(milliseconds)).toBe(formatted);
});

test.each(["", "30", "-1s", "1d", "s"])("%j is no duration", (text) => {
  expect(parseDuration(text)).toBeUndefined();
});

test.each([
  ["In", ["web"], "app in (web)", true, false],
  ["NotIn", ["web"], "app notin (web)", false, true],
  ["Exists", [], "app", true, false],
  ["DoesNotExist", [], "!app", false, true],
])("a selector with %s", (operator, values, text, takesWeb, takesBare) => {
  const selector = { matchExpressions: [{ key: "app", operator, values }] };
  expect([formatSelector(selector), matchesSelector(selector, { app: "web" }), matchesSelector(selector)]).toEqual([
    text,
    takesWeb,
    takesBare,
  ]);
});

test("a stamp that was copied to another object is not ownership", () => {
  const own = withStamp(withMetadata({ namespace: "shop" }, configMap("a")), { name: "web", namespace: "shop" });
  expect(getOwnerApp(own)).toBe("shop/web");
  expect(getOwnerApp(withMetadata({ name: "b" }, own))).toBeUndefined();
});

test("a secret value is hidden as text, encoded, quoted or by the line", () => {
  const value = 'first "line"\nsecond line';
  const key = Buffer.from(value).toString("base64");
  const redact = createRedactor([object("v1", "Secret", "db", { data: { key } })]);
  for (const form of [value, key, JSON.stringify(value).slice(1, -1), "second line"]) {
    expect(redact(`got ${form}!`)).toBe("got [redacted]!");
  }
});

test.each([
  [{ username: "postgres" }, "postgres", "pull postgres:17"],
  [{ POSTGRES_DB: "postgres" }, "postgres", "pull postgres:17"],
  [{ username: "postgres" }, "other", "pull [redacted]:17"],
  [{ username: "postgres", password: "postgres" }, "postgres", "pull [redacted]:17"],
])("of %j, only a name that an object has too is left: %s", (values, name, shown) => {
  const data = Object.fromEntries(Object.entries(values).map(([key, value]) => [key, btoa(value)]));
  expect(createRedactor([object("v1", "Secret", "login", { data }), configMap(name)])("pull postgres:17")).toBe(shown);
});
