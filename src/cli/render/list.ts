import type { AppSummary } from "../../index.ts";
import { ageOf } from "./age.ts";
import type { Line } from "./line.ts";
import { table } from "./table.ts";

const HEADINGS = ["NAMESPACE", "NAME", "REVISION", "OBJECTS", "OPERATION", "OUTCOME", "AGE", "SOURCE"];

export function renderList(apps: readonly AppSummary[], withNamespaces: boolean, now: number): Line[] {
  const rows = apps.map(({ app, revision, size, operation, outcome, startedAt, finishedAt, source = "" }) => [
    app.namespace,
    app.name,
    String(revision),
    String(size),
    operation,
    outcome,
    ageOf(finishedAt ?? startedAt, now),
    source,
  ]);
  return table([HEADINGS, ...rows].map((row) => row.slice(withNamespaces ? 0 : 1)));
}
