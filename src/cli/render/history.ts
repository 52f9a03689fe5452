import type { Revision } from "../../index.ts";
import { ageOf } from "./age.ts";
import type { Line } from "./line.ts";
import { table } from "./table.ts";

const HEADINGS = ["REVISION", "OUTCOME", "OBJECTS", "AGE", "BY", "SOURCE", "NOTE"];

export function renderHistory(revisions: readonly Revision[], now: number): Line[] {
  const rows = revisions.map((revision) => [
    String(revision.revision),
    revision.outcome,
    String(revision.size),
    ageOf(revision.finishedAt ?? revision.startedAt, now),
    revision.by,
    revision.source ?? "",
    noteOn(revision),
  ]);
  return table([HEADINGS, ...rows]);
}

function noteOn({ rollbackOf, message }: Revision): string {
  const rollback = rollbackOf === undefined ? "" : `Rollback to ${rollbackOf}.`;
  return `${rollback} ${message?.split("\n")[0] ?? ""}`.trim();
}
