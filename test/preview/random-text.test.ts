import { expect, test } from "vitest";
import { differsBeyondChance, maskRandomRuns } from "../../src/preview/random-text.ts";

const draw = (template: string, ...values: string[]) => values.map((value) => template.replace("*", value));
const base = (template: string) => draw(template, "aB3x", "Qr7k");
const head = (template: string) => draw(template, "zZ9p", "m4Nc");
const pem = (...bodies: string[]) => draw("-----BEGIN KEY-----\n*\n-----END KEY-----\n", ...bodies);

// biome-ignore format: A table.
test.for<[string, string[], string[], boolean]>([
  ["only chance", base("db://app:*@db-1/app"), head("db://app:*@db-1/app"), false],
  ["a digit", base("db://app:*@db-1/app"), head("db://app:*@db-2/app"), true],
  ["a sign", base("id=*;a"), head("id=*,a"), true],
  ["a path beside it", base("cache/0/*"), head("cache/3/*"), true],
  ["a prefix of its word", base("v1*"), head("v2*"), true],
  ["a line", base("id=*\n"), head("id=*\na=1\n"), true],
  ["its length", base("*"), draw("*", "aaaabbbb", "ccccdddd"), true],
  ["a value that was fixed", ["id=a", "id=a"], head("id=*"), true],
  ["base64", draw("k=*;a", "ab+d", "efgh"), draw("k=*;a", "ijkl", "mnop"), false],
  ["base64 whose signs come in one order", draw("*", "a+cde", "fg+ij"), draw("*", "k/mno", "pqr/t"), false],
  ["text beside base64", draw("k=*;1", "ab+d", "efgh"), draw("k=*;2", "ijkl", "m/op"), true],
  ["any characters", draw("k=* 1", "a!#d", "e f%"), draw("k=* 1", "(jk)", "m~o;"), false],
  ["text beside any characters", draw("k=* 1", "a!#d", "e f%"), draw("k=* 2", "(jk)", "m~o;"), true],
  ["the clock", ["10:59.123", "11:00.456"], ["11:00.12", "11:00.78"], false],
  ["a key", pem("aa\nb", "cc\nd"), pem("ee\nff\ng", "hh\nii\nj"), false],
])("%s", ([, before, after, expected]) => {
  expect(differsBeyondChance(before, after)).toBe(expected);
});

test("random runs are masked, with their lengths if only those change", () => {
  const show = (before: string[], after: string[]) => maskRandomRuns(before, after).map(([, shown]) => shown);
  expect(show(base("id=*\na=1"), head("id=*\na=2"))).toEqual(["id=<random>\na=1", "id=<random>\na=2"]);
  expect(show(base("*"), ["ab", "cd"])).toEqual(["<4 random>", "<2 random>"]);
});
