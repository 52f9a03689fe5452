import type { ReactNode } from "react";
import { replaceQuery } from "../route.ts";
import { EmptyState, type ViewProps } from "../widgets.tsx";
import { Graph } from "./canvas.tsx";

const SEARCHABLE_FROM = 20;

/** An app's objects by stage. */
export function ObjectGraph({ detail: { nodes, links }, route }: ViewProps): ReactNode {
  if (nodes.length === 0) return <EmptyState title="It has no objects to show" />;
  return (
    <>
      <div className="filters">
        {nodes.length >= SEARCHABLE_FROM && (
          <input
            type="search"
            aria-label="Find an object"
            placeholder={`Find among ${nodes.length} objects`}
            value={route.query.find ?? ""}
            onChange={({ target }) => replaceQuery(route, { find: target.value })}
          />
        )}
        <p className="dim">Each stage starts when the one above is ready. An arrow leads to what an object needs.</p>
      </div>
      <Graph nodes={nodes} links={links} route={route} />
    </>
  );
}
