import fc from "fast-check";
import { expect, test } from "vitest";
import { toJson } from "../../src/core/json.ts";
import { diffFields, normalize } from "../../src/preview/fields.ts";
import { object, widgetDefinition } from "../support/objects.ts";

const named = (...names: string[]) => names.map((name) => ({ name }));

test.each([
  ["a key with dots", { a: { "b.c/d": 1 } }, { a: { "b.c/d": 2 } }, [{ path: 'a["b.c/d"]', before: 1, after: 2 }]],
  ["a whole branch", { a: 1 }, { a: 1, b: { c: 1 } }, [{ path: "b", after: { c: 1 } }]],
  [
    "an item that comes first",
    { env: named("b") },
    { env: named("a", "b") },
    [{ path: "env[a]", after: { name: "a" } }],
  ],
  [
    "another order",
    { env: named("a", "b") },
    { env: named("b", "a") },
    [{ path: "env (order)", before: ["a", "b"], after: ["b", "a"] }],
  ],
  ["a list of words", { args: ["a"] }, { args: ["a", "b"] }, [{ path: "args", before: ["a"], after: ["a", "b"] }]],
  [
    "items with no name",
    { rules: [{ a: 1 }, { b: 1 }] },
    { rules: [{ c: 1 }, { a: 1 }, { b: 2 }] },
    [
      { path: "rules[0]", after: { c: 1 } },
      { path: "rules[2].b", before: 1, after: 2 },
    ],
  ],
  ["a number for a text", { a: "1" }, { a: 1 }, [{ path: "a", before: "1", after: 1 }]],
])("%s", (_, before, after, expected) => {
  expect(diffFields(before, after)).toEqual(expected);
});

test("two values have a difference just when they are not the same", () => {
  const key = fc.constantFrom("name", "a", "b");
  const value = fc.anything({ key, maxDepth: 3, maxKeys: 3, values: [fc.constantFrom("x", "y", 1, true)] });
  const property = fc.property(value, value, (before, after) => {
    expect(diffFields(before, after).length > 0).toBe(toJson(before) !== toJson(after));
    expect(diffFields(before, structuredClone(before))).toEqual([]);
  });
  fc.assert(property, { seed: 17, numRuns: 2000 });
});

test("an empty status is a change in a CRD's versions, and none at the root or in a claim template", () => {
  const [before, after] = [{ status: {} }, {}].map((subresources) =>
    normalize(widgetDefinition("a.test", { subresources })),
  );
  expect(diffFields(before, after)).toEqual([{ path: "spec.versions[v1].subresources.status", before: {} }]);
  const set = (more: object) =>
    normalize(
      object("apps/v1", "StatefulSet", "db", { spec: { volumeClaimTemplates: [{ spec: {}, ...more }] }, ...more }),
    );
  expect(set({ status: {} })).toEqual(set({}));
});
