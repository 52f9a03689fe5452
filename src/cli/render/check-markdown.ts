import { type CheckReport, formatOrigin } from "../../index.ts";
import { type Chapter, chaptersOf, headlineOf, namesWith, outcomesOfSets, remediesIn } from "./check.ts";
import { escaped, folded } from "./markdown.ts";

const inline = (text: string): string =>
  text
    .split("\n")
    .map((line) => escaped({ text: line }))
    .join("<br>");
const bullets = (texts: readonly string[]): string => texts.map((text) => `- ${inline(text)}`).join("\n");

export function markdownOfCheck(report: CheckReport): string {
  const works = namesWith("works", report);
  const sets = outcomesOfSets(report);
  const blocks = [
    `### ${inline(headlineOf(report))}`,
    ...chaptersOf(report).toReversed().map(chapterOf),
    works.length > 0 && folded(`Work as is (${works.length})`, inline(works.join(", ")), false),
    sets.length > 0 && folded(`ApplicationSets (${sets.length})`, bullets(sets), false),
    folded("Assumed", bullets(report.assumptions), false),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

function chapterOf(chapter: Chapter): string {
  const { heading, mark, entries } = chapter;
  const rows = entries.map(({ names, finding: { message, origin } }) =>
    [names.join(", "), message, origin ? formatOrigin(origin) : ""].map(inline),
  );
  const table = [["Applications", "Finding", "Where"], ["---", "---", "---"], ...rows];
  const body = [table.map((cells) => `| ${cells.join(" | ")} |`).join("\n"), ...remediesIn(chapter)].join("\n\n");
  return folded(`${heading} (${entries.length})`, body, mark === "failed" || mark === "warning");
}
