import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { formatPreviewMarkdown } from "../../src/fronts/cli/render/preview/markdown.ts";
import { fairlead, folderWith } from "../fronts/cli/program.ts";
import { PATH } from "../source/render/setup.ts";
import { configMap, deployment } from "../support/objects.ts";
import { app, branchWith, chartOf } from "./branch.ts";

const NAMES = ["east", "north", "west"];
const BASE = {
  "apps.yaml": NAMES.map((name) =>
    app(name, { path: "web" }, { destination: { name: "in-cluster", namespace: name } }),
  ),
  "web/web.yaml": deployment("web"),
};

async function run(change: object, ...args: string[]) {
  return fairlead(["preview", ...args], { cwd: (await branchWith(BASE, change)).folder });
}

test.each([
  [0, "no change", { "README.md": "Hello" }, [], "No Application changes."],
  [1, "changes", { "web/a.yaml": configMap("a") }, [], "3 Applications: 3 changed."],
  [2, "an unknown base", {}, ["--base", "mian"], "no branch, tag or commit mian"],
  [
    3,
    "a predicted failure",
    { "web/web.yaml": "kind: Deployment\napiVersion: apps/v1\n" },
    [],
    "3 Applications will fail.",
  ],
])("exits with %d for %s", async (code, _, change, args, text) => {
  const ended = await run(change, ...args);
  expect([ended.code, ended.stdout + ended.stderr]).toEqual([code, expect.stringContaining(text)]);
});

test("refuses a folder outside Git, and a repository with no Application", async () => {
  const outside = await fairlead(["preview"], { cwd: folderWith({ "a.yaml": "a: 1" }) });
  const empty = await fairlead(["preview"], {
    cwd: (await branchWith({ "a.yaml": "a: 1" }, { "a.yaml": "a: 2" })).folder,
  });
  expect([outside, empty]).toMatchObject([
    { code: 2, stderr: expect.stringContaining("not a Git repository") },
    { code: 2, stderr: expect.stringContaining("holds no Application") },
  ]);
});

test("a change that is the same in many apps shows once, with their names", async () => {
  const { stdout } = await run({ "web/web.yaml": deployment("web", { tag: "v2" }), "web/a.yaml": configMap("a") });
  expect(stdout).toContain(`update Deployment/web in 3 apps\n    east, north, west\n`);
  expect(
    [stdout.match(/\+ +sandbox.invalid\/web:v2/g), stdout.match(/kind: ConfigMap/g)].map((all) => all?.length),
  ).toEqual([1, 1]);
});

describe("Markdown", () => {
  const reportOf = (texts: string[]) => ({
    version: 1,
    base: { ref: "main", commit: "a".repeat(40) },
    findings: [],
    assumptions: [],
    applications: texts.map((text, index) => ({
      ...{
        name: `app-${index}`,
        change: "changed",
        origin: { file: text },
        destination: { cluster: "a", namespace: "a" },
      },
      ...{ fields: [], hooks: [], files: [], encryptedFiles: [] },
      objects: [
        {
          ref: { group: "", kind: "ConfigMap", name: text },
          action: "update",
          fields: [{ path: "data.a", before: `${index}`, after: text }],
        },
      ],
      findings: [{ type: "render-failed", severity: "failure", message: text }],
    })),
  });

  test("fits its limit, starts with the failures, and says what it left out", () => {
    const markdown = formatPreviewMarkdown(reportOf(Array.from({ length: 3000 }, (_, index) => `Prüfung ${index}`)));
    expect(Buffer.byteLength(markdown)).toBeLessThanOrEqual(65_536);
    expect(markdown).toMatch(
      /^### 3000 Applications will fail.*#### Will fail.*more lines left out.*Left out to fit a comment: \d+ diffs/s,
    );
  });

  test("has a repository's text only in code, whatever that text is", () => {
    const piece = fc.constantFrom(
      "```",
      "````",
      "\n",
      "\r",
      "</details>",
      "</code>",
      "@everyone",
      "\n/merge",
      "[a](b)",
      "<!--",
      "é",
      " ",
    );
    const text = fc.array(piece, { maxLength: 12 }).map((pieces) => `EVIL${pieces.join("EVIL")}`);
    const property = fc.property(
      fc.array(text, { minLength: 1, maxLength: 20 }),
      fc.integer({ min: 600, max: 6000 }),
      (texts, limit) => {
        const markdown = formatPreviewMarkdown(reportOf(texts), limit);
        const outside = markdown.replace(/^(`{3,})diff\n[\s\S]*?\n\1$/gm, "").replace(/<code>[^<`\n]*<\/code>/g, "");
        expect(outside).not.toContain("EVIL");
        expect(Buffer.byteLength(markdown)).toBeLessThanOrEqual(limit);
      },
    );
    fc.assert(property, { seed: 17 });
  });
});

test("what differs only by the app's name shows once too", async () => {
  const chart = (host: string) =>
    chartOf("web", { "a.yaml": configMap("{{ .Release.Name }}-settings", { host: `{{ .Release.Name }}.${host}` }) });
  const { folder: cwd } = await branchWith({ ...BASE, ...chart("old") }, chart("new"));
  const { stdout } = await fairlead(["preview"], { cwd, env: { PATH } });
  expect(stdout).toMatch(/update ConfigMap\/<app>-settings in 3 apps.*- +<app>.old\n +\+ +<app>.new\n/s);
});
