import fc from "fast-check";
import { dump } from "js-yaml";
import { expect, test } from "vitest";
import { FairleadError } from "../../src/core/errors.ts";
import { toJson } from "../../src/core/json.ts";
import { parseManifests, parseYaml } from "../../src/source/parse/manifests.ts";
import { configMap, configMapObject } from "./samples.ts";

const RUNS = { seed: 1, numRuns: 300 };
const lineEnds = fc.constantFrom("\n", "\r\n");

// Long integers are read as bigint, and have a property of their own.
const hasLongInteger = (value: unknown) => /\d{16}/.test(JSON.stringify(value));
const values = fc.jsonValue({ stringUnit: "binary", maxDepth: 3 }).filter((value) => !hasLongInteger(value));

test("a stream of JSON objects reads as JSON.parse reads each", () => {
  const layouts = fc.tuple(fc.constantFrom("", "  ", "\t"), fc.constantFrom("", " ", "\n", "\r\n", "\n---\n"));
  fc.assert(
    fc.property(fc.array(values, { maxLength: 4 }), layouts, (list, [indent, between]) => {
      const texts = list.map((value) => JSON.stringify({ value }, undefined, indent));
      expect(toJson(parseYaml(texts.join(between), "f"))).toBe(toJson(texts.map((text) => JSON.parse(text))));
    }),
    RUNS,
  );
});

test("every 64-bit integer is exact", () => {
  fc.assert(
    fc.property(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), (integer) => {
      expect(toJson(parseYaml(`x: ${integer}`, "f"))).toBe(`[{"x":${integer}}]`);
    }),
    RUNS,
  );
});

test("a field's line is found whatever comes before it", () => {
  fc.assert(
    fc.property(
      fc.array(values, { minLength: 1, maxLength: 4 }),
      lineEnds,
      fc.integer({ min: -1, max: 3 }),
      (list, end, flow) => {
        const objects = list.map((value, n) => ({
          ...configMapObject(`c${n}`),
          spec: [{ value }, { [`mark${n}`]: 1 }],
        }));
        const documents = objects.map((object) => dump(object, { flowLevel: flow, forceQuotes: true }));
        const lines = documents.join("---\n").split("\n");
        const found = parseManifests(lines.join(end), "f").map(({ lineOf }, n) => lineOf?.(["spec", 1, `mark${n}`]));
        expect(found).toEqual(list.map((_, n) => lines.findIndex((line) => line.includes(`mark${n}`)) + 1));
      },
    ),
    RUNS,
  );
});

test("a damaged file is read, or refused with a line that it has and no value", () => {
  const whole = `${configMap("a")}data: &d\n  a: hunter2\n  b: [1, {c: 2}]\nx:\n  <<: *d\n---\n${configMap("b")}`;
  const damage = fc.tuple(fc.nat(whole.length), fc.nat(3), fc.constantFrom(...":-?[]{}&*!|>'\"%#,\t\n\0 ", "---", ""));
  fc.assert(
    fc.property(fc.array(damage, { minLength: 1, maxLength: 4 }), (edits) => {
      const text = edits.reduce((sofar, [at, cut, added]) => sofar.slice(0, at) + added + sofar.slice(at + cut), whole);
      try {
        for (const { object } of parseManifests(text, "f")) expect(object.metadata.name).toBeTypeOf("string");
      } catch (error) {
        if (!(error instanceof FairleadError)) throw error;
        expect(Number(/^f:(\d+): /.exec(error.message)?.[1])).toBeLessThanOrEqual(text.split("\n").length);
        expect(error.message).not.toContain("hunter2");
      }
    }),
    { ...RUNS, numRuns: 2000 },
  );
});
