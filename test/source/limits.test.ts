import { expect, test } from "vitest";
import { MAX_DEPTH, MAX_INPUT_BYTES } from "../../src/source/parse/context.ts";
import { parseManifests, parseYaml } from "../../src/source/parse/manifests.ts";
import { configMap, problemsOf } from "./samples.ts";

/** Stands for ten to the power of `levels` values. */
function nestedAliases(levels: number): string {
  const lines = Array.from({ length: levels }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(10).fill(`*a${n}`)}]`);
  return `a0: &a0 x\n${lines.join("\n")}\n`;
}

const brackets = (depth: number, inside = "1") => "[".repeat(depth) + inside + "]".repeat(depth);
const manyKeys = Array.from({ length: 1000 }, (_, n) => `k${n}: 1`);

test.each([
  ["nested aliases", nestedAliases(30), "f:1: aliases add more than 8 MiB"],
  ["aliases of long text", `a: &a ${"x".repeat(100_000)}\nb: [${Array(100).fill("*a")}]`, "aliases add more"],
  ["aliases spread over documents", Array(50).fill(nestedAliases(5)).join("---\n"), "aliases add more"],
  ["merges", `a: &a {${manyKeys}}\nb: [${Array(200).fill("{<<: *a}")}]`, "f:2: << merges more than 100,000 keys"],
  ["an alias inside its anchor", "a: &a [1, *a]", "an alias is inside its own anchor"],
  ["one level too many", brackets(MAX_DEPTH + 1), "f:1: nested more than 100 levels"],
  ["more levels than the stack has", brackets(100_000), "f:1: nested more than 100 levels"],
  ["depth through aliases", `a: &a ${brackets(60)}\nb: ${brackets(60, "*a")}`, "nested more than 100 levels"],
])("refuses %s", async (_name, text, message) => {
  expect(await problemsOf(() => parseYaml(text, "f"))).toContain(message);
});

test("refuses text over the size limit", async () => {
  const text = "#".repeat(MAX_INPUT_BYTES + 1);
  expect(await problemsOf(() => parseManifests(text, "f"))).toContain("f: the input is larger than 64 MiB");
});

test("takes what is within the limits", () => {
  expect(parseYaml(brackets(MAX_DEPTH), "f")).toEqual([JSON.parse(brackets(MAX_DEPTH))]);
  expect(parseYaml(nestedAliases(5), "f")).toHaveProperty("0.a5.9.9.9.9.9", "x");
});

test("reads ten thousand objects", () => {
  const text = Array.from({ length: 10_000 }, (_, n) => configMap(`c${n}`)).join("---\n");
  const manifests = parseManifests(text, "f");
  expect(manifests).toHaveLength(10_000);
  expect(manifests.at(-1)?.lineOf?.(["metadata", "name"])).toBe(49_999);
});
