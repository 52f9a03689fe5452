import { expect, test } from "vitest";
import { toFinding } from "../../src/health/finding.ts";
import { present } from "../../src/health/present.ts";
import { REASONS } from "../../src/health/reasons.ts";

const SECTIONS = [
  ["Certain", "The verdict is `failed`, and the sync ends at once.", ["failed"]],
  [
    "May clear",
    "The verdict is `stalled`, and `failed` when [the grace period](../concepts/health.md) runs out.",
    ["stalled"],
  ],
  ["Progressing", "These never fail a sync. They are named if it times out.", ["progressing"]],
  ["Deferred and suspended", "These are listed in the result.", ["deferred", "suspended"]],
  ["Unverified", "These open their wave, and are listed in the result.", ["unverified"]],
  ["Ready", "These open their wave.", ["ready"]],
] as const;

function section(title, intro, states) {
  const entries = Object.entries(REASONS).filter(([, { state }]) => states.includes(state));
  const hasRemedies = entries.some(([, { remedy }]) => remedy);
  const row = (...cells) => `| ${cells.slice(0, hasRemedies ? 3 : 2).join(" | ")} |`;
  const sentence = (text = "") => text && `${text[0].toUpperCase()}${text.slice(1).replace("--timeout", "`$&`")}.`;
  const rows = entries.map(([code, { meaning, remedy = "", syncAdvice = "" }]) =>
    row(`\`${code}\``, meaning, sentence(remedy + syncAdvice)),
  );
  return [`## ${title}`, "", intro, "", row("Code", "Meaning", "Remedy"), row("---", "---", "---"), ...rows, ""];
}

test("docs/reference/reasons.md lists every reason with its tier and remedy (`npm test -- test/health/reasons.test.ts -u` rewrites it)", async () => {
  const page = [
    "# Reason codes",
    "",
    "Every verdict has one of these codes. An object that waits on others has the code of its root cause.",
    "",
    ...SECTIONS.flatMap(([title, intro, states]) => section(title, intro, states)),
  ].join("\n");
  for (const code of Object.keys(REASONS)) expect(page).toContain(`| \`${code}\` |`);
  await expect(page).toMatchFileSnapshot("../../docs/reference/reasons.md");
});

test("every failure has a remedy", () => {
  const troubles = Object.entries(REASONS).filter(([, { state }]) => state === "failed" || state === "stalled");
  expect(troubles.filter(([, { remedy }]) => !remedy)).toEqual([]);
});

test("a remedy speaks of syncing again only to a reader who runs a sync", () => {
  const paused = toFinding("Paused", { group: "apps", kind: "Deployment", name: "web" }, "is paused");
  expect(present(paused).remedy).toBe("resume it, and sync again");
  expect(present(paused, { omitsSyncAdvice: true }).remedy).toBe("resume it");
});
