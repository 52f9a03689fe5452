import { type ReactNode, useMemo } from "react";
import { formatCount } from "../../../core/wording.ts";
import type { AppRow } from "../../../query/view/model.ts";
import { type PageRoute, toAppPath } from "../route.ts";
import { EmptyState, type ViewProps } from "../widgets.tsx";
import { Graph } from "./canvas.tsx";
import { buildRelations } from "./relations.ts";

/** The stages and dependencies among these apps. */
export function AppGraph({ rows, route }: { rows: readonly AppRow[]; route: PageRoute }): ReactNode {
  const { nodes, links, unrelated, omitted } = useMemo(() => buildRelations(rows), [rows]);
  if (nodes.length === 0) {
    return (
      <EmptyState title="No related apps">
        <p>This graph shows the apps that have a parent, children or dependencies.</p>
      </EmptyState>
    );
  }
  return (
    <>
      <p className="dim legend">
        A step or wave waits for the one above it. An arrow leads to what an app waits for.
        {unrelated > 0 && ` It leaves out ${formatCount(unrelated, "app")} with no relative.`}
        {omitted > 0 && ` It has no room for ${omitted} more: narrow the filters to see them.`}
      </p>
      <Graph nodes={nodes} links={links} route={route} selected={route.target && toAppPath(route.target)} />
    </>
  );
}

export function RelativesGraph({ detail: { row, relatives }, route }: ViewProps): ReactNode {
  const rows = useMemo(() => [row, ...relatives], [row, relatives]);
  return <AppGraph rows={rows} route={route} />;
}
