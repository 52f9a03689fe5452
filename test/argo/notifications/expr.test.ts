import fc from "fast-check";
import { expect, test } from "vitest";
import { renderField } from "../../../src/argo/notifications/templates.ts";
import { evaluateCondition, parseTrigger } from "../../../src/argo/notifications/triggers.ts";
import { buildVariables } from "../../../src/argo/notifications/variables.ts";
import { FairleadError } from "../../../src/core/errors.ts";
import { NOW } from "./apps.ts";
import { APP, EXPRESSIONS, FAILS, TEMPLATES } from "./expressions.ts";

const scope = { variables: buildVariables({ application: APP, context: {}, now: NOW }), now: NOW };
const run = (condition: object) => evaluateCondition(parseTrigger([condition], "t")[0], scope);

test.for(EXPRESSIONS)("%s", ([source, value]) => {
  if (value === FAILS) expect(run({ when: source })).toMatchObject({ holds: false, error: expect.any(String) });
  else expect(run({ when: true, oncePer: source }).oncePer).toBe(value);
});

test.for(TEMPLATES)("the template %s", ([source, text]) => {
  expect(renderField(source, { ...scope, trusted: [] })).toBe(text);
});

test("a result that is no boolean is false, and the key is Argo CD's", () => {
  expect(run({ when: "app.metadata.name" }).holds).toBe(false);
  expect(run({ when: true }).key).toBe("[0].X_5TO4MPCKAyY0ipFgr6_IraRNs");
});

test.for([
  ["app.status.images | len()", "| is not supported where it stands"],
  ["let x = 1; x == 1", "the name let is not supported"],
  ["1 in 1..3", ".. is not supported"],
  ["sortBy(app.status.images, #) != nil", "the function sortBy is not supported"],
  ["repo.GetCommitMetadata('a').Author == 'x'", "the function GetCommitMetadata is not supported"],
  ["secrets.token == 'x'", "the name secrets is not supported"],
  ["ap.metadata.name == 'x'", "the name ap is not supported"],
  ["app.metadata.name == 'x", "' is not supported"],
  ["app.metadata.name ==", "it ends too early"],
  [`${"(".repeat(500)}1${")".repeat(500)}`, "nested too deeply"],
])("%s is refused by name", ([when, message]) => {
  expect(() => run({ when })).toThrow(message);
});

test("an expression reaches nothing of JavaScript's", () => {
  for (const key of ["constructor", "__proto__", "toString"])
    expect(run({ when: `app['${key}'] == nil` }).holds).toBe(true);
});

test("any run of tokens is refused or evaluated, and throws nothing else", () => {
  const tokens =
    "app . ?. status images metadata [ ] ( ) , 0 'a' nil true not in + - * ?? ? : # any len time Parse Add Minute matches <".split(
      " ",
    );
  const property = fc.property(fc.array(fc.constantFrom(...tokens), { maxLength: 9 }), (words) => {
    try {
      expect(run({ when: words.join(" ") }).holds).toBeTypeOf("boolean");
    } catch (error) {
      expect(error).toBeInstanceOf(FairleadError);
    }
  });
  fc.assert(property, { seed: 20, numRuns: 3000 });
});
