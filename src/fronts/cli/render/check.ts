/** Renders the report of `check`, as text or as Markdown. */

import { groupBy } from "../../../core/collections.ts";
import { formatCount } from "../../../core/wording.ts";
import { type Checked, type CheckReport, type Finding, formatOrigin } from "../../../index.ts";
import { escapeMarkdown, toDetailsBlock } from "../report.ts";
import { joinBlocks, type Line, type Mark, renderParagraph, renderSection, toLines, wrapList } from "./line.ts";

/** One kind of finding, with the app or set that each is about. */
interface FindingSection {
  readonly heading: string;
  readonly mark: Mark;
  /** Each finding, with all the apps or sets that have it. */
  readonly entries: readonly { readonly names: readonly string[]; readonly finding: Finding }[];
}

/** The report's sections. The worst comes last, where a terminal leaves it in view. */
const SECTIONS = [
  ["needs-network", "Not rendered without --fetch", "idle"],
  ["needs-plugin", "Not rendered without --plugin", "idle"],
  ["needs-secrets", "Not rendered without its secret values", "idle"],
  ["note", "Notes", "note"],
  ["hazard", "Hazards under Argo CD today", "warning"],
  ["broken", "Could not be read or rendered", "failed"],
  ["unsupported", "Unsupported", "failed"],
] as const;

const REMEDIES = {
  "claim-deadlock": "Fairlead lets a claim wait for its pod.",
  "late-prerequisite": "Fairlead creates a prerequisite early, or refuses the plan before it writes.",
  "lease-never-created": "Fairlead creates a declared Lease, unless argocd-cm excludes it.",
};

export function collectFindings({ findings, applications, applicationSets }: CheckReport): Finding[] {
  return [...findings, ...[...applicationSets, ...applications].flatMap((each) => each.findings)];
}

function collectNamedFindings({ findings, applications, applicationSets }: CheckReport, type: Finding["type"]) {
  const pick = (name: string | undefined, all: readonly Finding[]) =>
    all.filter((finding) => finding.type === type).map((finding) => ({ name, finding }));
  return [
    ...pick(undefined, findings),
    ...applicationSets.flatMap((set) => pick(`ApplicationSet ${set.name}`, set.findings)),
    ...applications.flatMap((app) => pick(app.name, app.findings)),
  ];
}

function groupIntoSections(report: CheckReport): FindingSection[] {
  return SECTIONS.map(([type, heading, mark]) => {
    // Half a repository may need one chart, or have one option. Where each app says so is then of no interest.
    const isMinor = type.startsWith("needs-") || type === "note";
    const toKey = ({ message, origin }: Finding): string => JSON.stringify([message, isMinor || origin]);
    const groups = [...groupBy(collectNamedFindings(report, type), ({ finding }) => toKey(finding)).values()];
    const entries = groups.flatMap(([first, ...others]) => {
      const names = [first, ...others].flatMap(({ name }) => name ?? []);
      const isPlaced = !isMinor || names.length === 0 || (type === "note" && others.length === 0);
      return { names, finding: isPlaced ? first.finding : { ...first.finding, origin: undefined } };
    });
    return { heading, mark, entries };
  }).filter(({ entries }) => entries.length > 0);
}

function collectRemedies({ entries }: FindingSection): string[] {
  return [...new Set(entries.flatMap(({ finding: { hazard } }) => (hazard ? REMEDIES[hazard] : [])))];
}

export function isFailure({ type }: Finding): boolean {
  return type === "unsupported" || type === "broken";
}

function getNamesByVerdict(verdict: Checked["verdict"], { applications }: CheckReport): string[] {
  return applications.filter((each) => each.verdict === verdict).map(({ name }) => name);
}

function formatHeadline(report: CheckReport): string {
  const { applications } = report;
  const generated = applications.filter(({ applicationSet }) => applicationSet !== undefined).length;
  const hazards = collectFindings(report).filter(({ type }) => type === "hazard").length;
  const problems = collectFindings({ ...report, applications: [] }).filter(isFailure).length;
  const others = problems > 0 ? `${formatCount(problems, "problem")} in sets, settings or files. ` : "";
  const origin = generated > 0 ? ` (${generated} generated)` : "";
  const [works, unsupported, unrendered] = (["works", "unsupported", "not-rendered"] as const).map(
    (verdict) => getNamesByVerdict(verdict, report).length,
  );
  const verdicts = `${works} ${works === 1 ? "works" : "work"} as is, ${unsupported} unsupported, ${unrendered} not rendered`;
  return `${formatCount(applications.length, "Application")}${origin}: ${verdicts}. ${others}${formatCount(hazards, "hazard")} under Argo CD.`;
}

function describeSets({ applicationSets }: CheckReport): string[] {
  return applicationSets.map(({ name, origin, applications }) => {
    const outcome =
      applications === undefined ? "was not expanded" : `gives ${formatCount(applications, "Application")}`;
    return `${name} ${outcome} (${formatOrigin(origin)})`;
  });
}

export function renderCheck(report: CheckReport): Line[] {
  return joinBlocks([
    renderSection("Assumed", toLines(report.assumptions)),
    renderSection("ApplicationSets", toLines(describeSets(report))),
    renderSection("Work as is", toLines(wrapList(getNamesByVerdict("works", report)))),
    ...groupIntoSections(report).map((section) =>
      renderSection(section.heading, [
        ...section.entries.flatMap((entry) => renderEntry(entry, section.mark)),
        ...toLines(collectRemedies(section)),
      ]),
    ),
    [{ text: formatHeadline(report), style: "bold" }],
  ]);
}

function renderEntry({ names, finding: { message, origin } }: FindingSection["entries"][number], mark: Mark): Line[] {
  const place = origin && !message.startsWith(`${origin.file}:`) ? `${formatOrigin(origin)}: ` : "";
  if (names.length === 0) return renderParagraph(mark, place + message);
  const reported = toLines(`${place}${message}`.split("\n"), { depth: 2 });
  return [...renderParagraph(mark, wrapList(names).join("\n")), ...reported];
}

const toInlineMarkdown = (text: string): string =>
  text
    .split("\n")
    .map((line) => escapeMarkdown({ text: line }))
    .join("<br>");
const toBullets = (texts: readonly string[]): string => texts.map((text) => `- ${toInlineMarkdown(text)}`).join("\n");

export function formatCheckMarkdown(report: CheckReport): string {
  const works = getNamesByVerdict("works", report);
  const sets = describeSets(report);
  const blocks = [
    `### ${toInlineMarkdown(formatHeadline(report))}`,
    ...groupIntoSections(report).toReversed().map(formatSectionMarkdown),
    works.length > 0 && toDetailsBlock(`Work as is (${works.length})`, toInlineMarkdown(works.join(", ")), false),
    sets.length > 0 && toDetailsBlock(`ApplicationSets (${sets.length})`, toBullets(sets), false),
    toDetailsBlock("Assumed", toBullets(report.assumptions), false),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

function formatSectionMarkdown(section: FindingSection): string {
  const { heading, mark, entries } = section;
  const rows = entries.map(({ names, finding: { message, origin } }) =>
    [names.join(", "), message, origin ? formatOrigin(origin) : ""].map(toInlineMarkdown),
  );
  const table = [["Applications", "Finding", "Where"], ["---", "---", "---"], ...rows];
  const body = [table.map((cells) => `| ${cells.join(" | ")} |`).join("\n"), ...collectRemedies(section)].join("\n\n");
  return toDetailsBlock(`${heading} (${entries.length})`, body, mark === "failed" || mark === "warning");
}
