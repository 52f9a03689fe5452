import { type Checked, type CheckReport, type Finding, formatOrigin } from "../../index.ts";
import { indented, type Line, type Mark, paragraph, section, spaced } from "./line.ts";
import { count, groupBy, wrapList } from "./words.ts";

/** One kind of finding, with the app or set that each is about. */
export interface Chapter {
  readonly heading: string;
  readonly mark: Mark;
  /** Those that have the same finding come together. */
  readonly entries: readonly { readonly names: readonly string[]; readonly finding: Finding }[];
}

/** The worst comes last, where a terminal leaves it in view. */
const CHAPTERS = [
  ["needs-network", "Not rendered without --fetch", "idle"],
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

export function findingsIn({ findings, applications, applicationSets }: CheckReport): Finding[] {
  return [...findings, ...[...applicationSets, ...applications].flatMap((each) => each.findings)];
}

function namedFindings({ findings, applications, applicationSets }: CheckReport, type: Finding["type"]) {
  const of = (name: string | undefined, all: readonly Finding[]) =>
    all.filter((finding) => finding.type === type).map((finding) => ({ name, finding }));
  return [
    ...of(undefined, findings),
    ...applicationSets.flatMap((set) => of(`ApplicationSet ${set.name}`, set.findings)),
    ...applications.flatMap((app) => of(app.name, app.findings)),
  ];
}

export function chaptersOf(report: CheckReport): Chapter[] {
  return CHAPTERS.map(([type, heading, mark]) => {
    // Half a repository may need one chart, or have one option. Where each app says so is then of no interest.
    const isMinor = type === "needs-network" || type === "note";
    const keyOf = ({ message, origin }: Finding): string => JSON.stringify([message, isMinor || origin]);
    const groups = [...groupBy(namedFindings(report, type), ({ finding }) => keyOf(finding)).values()];
    const entries = groups.flatMap(([first, ...others]) => {
      if (!first) return [];
      const names = [first, ...others].flatMap(({ name }) => name ?? []);
      const isPlaced = !isMinor || names.length === 0 || (type === "note" && others.length === 0);
      return { names, finding: isPlaced ? first.finding : { ...first.finding, origin: undefined } };
    });
    return { heading, mark, entries };
  }).filter(({ entries }) => entries.length > 0);
}

export function remediesIn({ entries }: Chapter): string[] {
  return [...new Set(entries.flatMap(({ finding: { hazard } }) => (hazard ? REMEDIES[hazard] : [])))];
}

export function isFailure({ type }: Finding): boolean {
  return type === "unsupported" || type === "broken";
}

export function namesWith(verdict: Checked["verdict"], { applications }: CheckReport): string[] {
  return applications.filter((each) => each.verdict === verdict).map(({ name }) => name);
}

export function headlineOf(report: CheckReport): string {
  const { applications } = report;
  const generated = applications.filter(({ applicationSet }) => applicationSet !== undefined).length;
  const hazards = findingsIn(report).filter(({ type }) => type === "hazard").length;
  const problems = findingsIn({ ...report, applications: [] }).filter(isFailure).length;
  const others = problems > 0 ? `${count(problems, "problem")} in sets, settings or files. ` : "";
  const origin = generated > 0 ? ` (${generated} generated)` : "";
  const [works, unsupported, unrendered] = (["works", "unsupported", "not-rendered"] as const).map(
    (verdict) => namesWith(verdict, report).length,
  );
  const verdicts = `${works} ${works === 1 ? "works" : "work"} as is, ${unsupported} unsupported, ${unrendered} not rendered`;
  return `${count(applications.length, "Application")}${origin}: ${verdicts}. ${others}${count(hazards, "hazard")} under Argo CD.`;
}

export function outcomesOfSets({ applicationSets }: CheckReport): string[] {
  return applicationSets.map(({ name, origin, applications }) => {
    const outcome = applications === undefined ? "was not expanded" : `gives ${count(applications, "Application")}`;
    return `${name} ${outcome} (${formatOrigin(origin)})`;
  });
}

export function renderCheck(report: CheckReport): Line[] {
  const plain = (texts: readonly string[]): Line[] => texts.map((text) => ({ text }));
  return spaced([
    section("Assumed", plain(report.assumptions)),
    section("ApplicationSets", plain(outcomesOfSets(report))),
    section("Work as is", plain(wrapList(namesWith("works", report)))),
    ...chaptersOf(report).map((chapter) =>
      section(chapter.heading, [
        ...chapter.entries.flatMap((entry) => entryLines(entry, chapter.mark)),
        ...plain(remediesIn(chapter)),
      ]),
    ),
    [{ text: headlineOf(report), style: "bold" }],
  ]);
}

function entryLines({ names, finding: { message, origin } }: Chapter["entries"][number], mark: Mark): Line[] {
  const place = origin && !message.startsWith(`${origin.file}:`) ? `${formatOrigin(origin)}: ` : "";
  if (names.length === 0) return paragraph(mark, place + message);
  const told = `${place}${message}`.split("\n").map((text) => ({ text }));
  return [...paragraph(mark, wrapList(names).join("\n")), ...indented(indented(told))];
}
