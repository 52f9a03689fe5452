import { expect, test } from "vitest";
import { ownerOf, stamped } from "../../src/resource/app.ts";
import { formatDuration, parseDuration } from "../../src/resource/duration.ts";
import { redactorFor } from "../../src/resource/redact.ts";
import { formatSelector, selects } from "../../src/resource/selector.ts";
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
  expect([formatSelector(selector), selects(selector, { app: "web" }), selects(selector)]).toEqual([
    text,
    takesWeb,
    takesBare,
  ]);
});

test("a stamp that was copied to another object is not ownership", () => {
  const own = stamped(withMetadata({ namespace: "shop" }, configMap("a")), { name: "web", namespace: "shop" });
  expect(ownerOf(own)).toBe("shop/web");
  expect(ownerOf(withMetadata({ name: "b" }, own))).toBeUndefined();
});

test("a secret value is hidden as text, encoded, quoted or by the line", () => {
  const value = 'first "line"\nsecond line';
  const key = Buffer.from(value).toString("base64");
  const redact = redactorFor([object("v1", "Secret", "db", { data: { key } })]);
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
  expect(redactorFor([object("v1", "Secret", "login", { data }), configMap(name)])("pull postgres:17")).toBe(shown);
});
