import { expect, it } from "vitest";
import { renderDiff } from "../../../src/fronts/cli/render/diff.ts";
import { formatJson, paint } from "../../../src/fronts/cli/render/line.ts";
import type { Difference } from "../../../src/index.ts";
import { ref, textOf } from "./samples.ts";

const settings = (data: object) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings" }, data });
const shown = (...differences: Difference[]) => textOf(renderDiff(differences, "prod"));

function update(before: object, after: object): Difference {
  return { ref: ref("ConfigMap/settings"), action: "update", before: settings(before), after: settings(after) };
}

function changedLines(difference: Difference): string[] {
  return shown(difference)
    .split("\n")
    .filter((line) => /^[+-]/.test(line));
}

it("shows each object under a header, with three lines of context, and then a summary", () => {
  const data = { a: 1, b: 2, c: 3, d: 4, e: 5 };
  const small = { apiVersion: "v1", kind: "Pod", metadata: {} };
  const text = shown(
    { ...update(data, { ...data, e: 6 }), origin: { file: "app.yaml", line: 7 } },
    { ref: ref("Pod/new"), action: "create", origin: { file: "app.yaml" }, after: small },
    { ref: { ...ref("Pod/old"), namespace: "other" }, action: "prune", before: small },
  );
  expect(text).toBe(`update ConfigMap/settings (app.yaml:7)
@@ -4,7 +4,7 @@
   b: 2
   c: 3
   d: 4
-  e: 5
+  e: 6
 kind: ConfigMap
 metadata:
   name: settings

create Pod/new (app.yaml)
@@ -0,0 +1,3 @@
+apiVersion: v1
+kind: Pod
+metadata: {}

prune Pod/old in other
@@ -1,3 +0,0 @@
-apiVersion: v1
-kind: Pod
-metadata: {}

3 objects would change: 1 to update, 1 to create, 1 to prune`);
});

it("says when nothing differs", () => {
  expect(shown()).toBe("No differences.");
});

it.each<[string, object, object, string[]]>([
  ["nothing for the order of keys", { a: 1, b: 2, c: 1 }, { c: 2, b: 2, a: 1 }, ["-  c: 1", "+  c: 2"]],
  ["a change of type", { a: "1" }, { a: 1 }, ["-  a: '1'", "+  a: 1"]],
  ["a large integer exactly", { a: 1 }, { a: 2n ** 60n + 1n }, ["-  a: 1", "+  a: 1152921504606846977"]],
  ["one line of an embedded file", { a: "x {\n\ty\n}\n" }, { a: "x {\n\tz\r\n}\n" }, ["-    ␉y", "+    ␉z␍"]],
  ["a control sequence as text", { a: "x" }, { a: "\x1b[2J\x9b" }, ["-  a: x", '+  a: "\\e[2J\\x9B"']],
])("shows %s", (_, before, after, lines) => {
  expect(changedLines(update(before, after))).toEqual(lines);
});

it("colours the changes, and nothing that the cluster names", () => {
  const difference = { ...update({ a: 1 }, { a: 2 }), ref: ref("Role/x\x07\x1b[31m") };
  const lines = renderDiff([difference], "prod").map((line) => paint(line, true));
  expect(lines[0]).toBe("\x1b[1mupdate Role/x \x1b[22m");
  expect(lines).toEqual(expect.arrayContaining(["\x1b[31m-  a: 1\x1b[39m", "\x1b[32m+  a: 2\x1b[39m", " data:"]));
});

it("finds one change in a megabyte, and shows a rewrite in full", () => {
  const keys = Array.from({ length: 12_000 }, (_, index) => `k${index}`);
  const filled = (letter: string) => Object.fromEntries(keys.map((key) => [key, letter.repeat(80)]));
  expect(changedLines(update(filled("a"), { ...filled("a"), k6000: "b" }))).toHaveLength(2);
  const rewrite = changedLines(update(filled("a"), filled("b")));
  expect(rewrite.filter((line) => line.startsWith("+  k"))).toHaveLength(keys.length);
});

it("writes a large integer in JSON exactly", () => {
  expect(formatJson({ b: 2n ** 60n + 1n, a: undefined })).toBe('{\n  "b": 1152921504606846977\n}');
});
