/** Lays out an Application's diff, its history and its logs. */
import { type ApplicationDiff, type ApplicationLogLine, type ApplicationRevision, formatRef } from "../../../index.ts";
import { renderDiff } from "./diff.ts";
import {
  joinBlocks,
  type Line,
  renderParagraph,
  renderSection,
  renderTable,
  shortenCommits,
  toLines,
  toPrintable,
} from "./line.ts";

export function renderApplicationDiff({ namespace, differences, kept, refusals, unread }: ApplicationDiff): Line[] {
  const left = kept.map(({ ref, reason }) => `${formatRef(ref, namespace)}: ${reason}`);
  return joinBlocks([
    renderDiff(differences, namespace),
    renderSection("No longer declared, and a prune would keep them", toLines(left, { mark: "note" })),
    renderSection(
      "Not compared, as you may not read them",
      toLines(
        unread.map((ref) => formatRef(ref, namespace)),
        { mark: "warning" },
      ),
    ),
    renderSection(
      "A sync would be refused",
      refusals.flatMap(({ message }) => renderParagraph("failed", message)),
    ),
  ]);
}

function formatOutcome(failure: string | undefined, rollbackTo: number | undefined): string {
  if (failure === undefined) return rollbackTo === undefined ? "succeeded" : `rolled back to ${rollbackTo}`;
  return `failed${rollbackTo === undefined ? "" : ` to roll back to ${rollbackTo}`}: ${failure}`;
}

export function renderApplicationHistory(history: readonly ApplicationRevision[]): Line[] {
  if (history.length === 0) return [{ text: "No sync has ended yet." }];
  const rows = history.flatMap(({ id, deployedAt, initiatedBy = "", failure, rollbackTo, hasNewOptions, sources }) =>
    (sources.length > 0 ? sources : [{}]).map(({ repoURL, path, chart, targetRevision, revision = "" }, index) => {
      const [asked, got] = [targetRevision || "HEAD", shortenCommits(revision)];
      return [
        ...[String(id), deployedAt ?? "", initiatedBy].map((cell) => (index === 0 ? cell : "")),
        !got || asked === revision ? got || asked : `${asked} (${got})`,
        [repoURL, chart ?? path, index === 0 && hasNewOptions && "(options changed)"].filter(Boolean).join(" "),
        index === 0 ? formatOutcome(failure, rollbackTo) : "",
      ];
    }),
  );
  return renderTable([["ID", "DEPLOYED", "BY", "REVISION", "SOURCE", "RESULT"], ...rows]);
}

/** A line of a log, safe for a terminal. Tabs stay, as stack traces and tables have them. */
export function formatLogLine({ pod, container, text }: ApplicationLogLine, hasPrefix = false): string {
  return `${hasPrefix ? `[${pod}/${container}] ` : ""}${text.split("\t").map(toPrintable).join("\t")}`;
}
