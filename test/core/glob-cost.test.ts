import fc from "fast-check";
import { expect, test } from "vitest";
import { compileGlob } from "../../src/core/glob.ts";
import { compileWithoutBacktracking } from "../../src/core/pattern-matcher.ts";
import { compilePathGlob } from "../../src/source/path-glob.ts";

const STARS = `${"*a".repeat(30)}b`;

test.each([{}, { strict: true }, { strict: true, inPath: true }])("a glob of many stars ends, with %j", (options) => {
  const matches = compileGlob(STARS, options);
  expect([matches("a".repeat(200)), matches(`${"a".repeat(200)}b`)]).toEqual([false, true]);
});

test("matching without backtracking agrees with a regular expression", () => {
  const part = fc.constantFrom(
    "a",
    "\\/",
    "\\*",
    "\\|",
    ".",
    ".*",
    "[^/]*",
    "[^/]",
    "[a\\]]",
    "(?:a|)",
    "(?:b|(?:a|.*b))",
  );
  const text = fc.string({ unit: fc.constantFrom(..."aab/*|]"), maxLength: 5 });
  const agrees = (parts: string[], given: string) =>
    compileWithoutBacktracking(parts.join(""), "s")(given) === new RegExp(`^${parts.join("")}$`, "s").test(given);
  fc.assert(fc.property(fc.array(part, { maxLength: 5 }), text, agrees), { seed: 1, numRuns: 3000 });
});

test("a glob of paths that takes too long is refused by name", () => {
  expect(compilePathGlob("**/*/*/*.{yaml,yml}", {})("a/b/c/d.yml")).toBe(true);
  expect(() => compilePathGlob(STARS, {})("a".repeat(200))).toThrow(`"${STARS}" takes too long to match`);
});
