import fc from "fast-check";
import { expect, test } from "vitest";
import { FairleadError } from "../../src/core/errors.ts";
import { createRedactor, createValueRedactor, redactError, redactMessages } from "../../src/core/redact.ts";
import { createSearch } from "../../src/core/text-search.ts";
import { redactDifference } from "../../src/plan/diff/difference.ts";
import { configMap, deployment, object, secret } from "../support/objects.ts";

const VALUE = "Hunter2 & S€kret/9";
const encode = (text: string) => Buffer.from(text).toString("base64");
const redact = createRedactor([secret("db", { password: VALUE })]);

test.each([
  ["data", object("v1", "Secret", "db", { data: { key: encode(VALUE) } })],
  ["data that is not base64", object("v1", "Secret", "db", { data: { key: VALUE } })],
  ["a mistaken group", object("apps/v1", "Secret", "db", { stringData: { key: VALUE } })],
  ["a mistaken version", object("V1", "Secret", "db", { data: { key: encode(VALUE) } })],
  ["a misspelt kind", object("v1", "Secert", "db", { stringData: { key: VALUE } })],
  ["a misspelt field", object("v1", "Secret", "db", { stringdata: { key: VALUE } })],
  ["data under spec", object("v1", "Secret", "db", { spec: { stringData: { key: VALUE } } })],
  ["a key that swallowed its value", secret("db", { [`key:${VALUE}`]: null })],
  ["a List", object("v1", "List", "", { items: [secret("db", { key: VALUE })] })],
])("a value is known from %s", (_, declared) => {
  expect(createRedactor([declared])(`got ${VALUE}.`)).toBe("got [redacted].");
});

test.each([encode(VALUE), encodeURIComponent(VALUE), new URLSearchParams({ p: VALUE }).toString().slice(2)])(
  "the form %s is hidden",
  (form) => expect(redact(`p=${form};`)).toBe("p=[redacted];"),
);

test.each(["a:", "ab:", "abc:"])("a value is hidden in the base64 of %s and itself", (user) => {
  expect(redact(encode(user + VALUE))).toMatch(/^.{0,8}\[redacted\].{0,4}$/);
});

test.each(["postgres://app:Hunter2xyz@db/shop", '{"auths":{"r":{"password":"Hunter2xyz"}}}'])(
  "the password in %s is hidden alone",
  (value) => expect(createValueRedactor([value])("login Hunter2xyz")).toBe("login [redacted]"),
);

test("the keys and plain words of a value that is a document stay", () => {
  const hide = createValueRedactor(['global:\n  receiver: "default"\n  password: "hunter"\n']);
  expect(hide("global: default hunter")).toBe("global: default [redacted]");
});

test("values that overlap leave no part, and a second pass changes nothing", () => {
  const hide = createValueRedactor(["abcdefgh", "efghijkl", "redacted"]);
  expect(hide(hide("1 abcdefghijkl 2"))).toBe("1 [redacted] 2");
});

test("an object keeps its name, which hiding would give away", () => {
  const hide = createRedactor([secret("db", { password: "postgres" }), deployment("postgres")]);
  expect(hide("Pod/postgres-1 refused postgres")).toBe("Pod/postgres-1 refused [redacted]");
});

test("the search covers what a search for each text would, and no more", () => {
  const word = (minLength: number, maxLength: number) =>
    fc.string({ unit: fc.constantFrom("a", "b"), minLength, maxLength, size: "max" });
  const covers = (words: string[], text: string) => {
    const spans = createSearch(words)(text);
    for (let index = 0; index < text.length; index++) {
      const isHit = words.some((each) =>
        text.slice(Math.max(0, index - each.length + 1), index + each.length).includes(each),
      );
      expect(spans.some(([start, end]) => start <= index && index < end)).toBe(isHit);
    }
  };
  fc.assert(fc.property(fc.array(word(5, 9)), word(0, 80), covers));
  fc.assert(
    fc.property(word(60, 300), (long) => {
      expect(createSearch([long])(`<${long}>`)).toEqual([[1, long.length + 1]]);
    }),
  );
});

test("sentences are redacted, and codes are not", () => {
  const hide = createValueRedactor(["failed"]);
  const event = { state: "failed", waitsOn: [{ message: "it failed", evidence: ["failed"] }] };
  expect(redactMessages(event, hide)).toEqual({
    state: "failed",
    waitsOn: [{ message: "it [redacted]", evidence: ["[redacted]"] }],
  });
});

test("an error keeps its class and code, and loses the value in its stack and its cause", () => {
  const error = new FairleadError("refused", `bad ${VALUE}`, { cause: new Error(VALUE) });
  expect(redactError(error, redact)).toBe(error);
  expect([error.code, error.message, error.cause.message]).toEqual(["refused", "bad [redacted]", "[redacted]"]);
  expect(error.stack + error.cause.stack).not.toContain(VALUE);
});

test("a diff still shows that a hidden value changes", () => {
  const [before, after] = ["old-password", "new-password"].map((url) => configMap("c", { url }));
  const shown = redactDifference({ before, after }, createValueRedactor(["old-password", "new-password"]));
  expect([shown.before.data, shown.after.data]).toEqual([
    { url: "[redacted] (before)" },
    { url: "[redacted] (after)" },
  ]);
});
