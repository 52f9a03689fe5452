import type { ReactNode } from "react";
import type { AppRow } from "../../../query/view/model.ts";
import { formatOperation, formatRequest, hasFailed } from "../ranking.ts";
import { toHref } from "../route.ts";
import { Ago, Badge } from "../widgets.tsx";

const TYPE_TAGS = { app: "fairlead sync", application: undefined, applicationset: "set" };

/** A row of the list. In a group it leaves out its cause, which the group has shown. */
export function AppListItem({ row, isGrouped }: { row: AppRow; isGrouped?: boolean }): ReactNode {
  const tag = TYPE_TAGS[row.type];
  const cause = isGrouped ? undefined : row.cause;
  const place = [row.namespace, row.project, row.cluster].filter(Boolean).join(" · ");
  return (
    <li>
      <a className="row" href={toHref({ target: row })}>
        <span className="row-name">
          <span>
            <strong>{row.name}</strong> {tag && <span className="tag">{tag}</span>}
          </span>
          <span className="dim" title={place}>
            {place}
          </span>
        </span>
        <Badge state={row.health} />
        <Badge state={row.sync} />
        <span className="row-cause" title={row.cause}>
          {row.request && <strong className="later">{formatRequest(row.request)} </strong>}
          {hasFailed(row) && <strong className="bad">{formatOperation(row)}. </strong>}
          {cause}
        </span>
        <span className="row-revision dim">
          {row.revision && <code>{row.type === "app" ? `rev ${row.revision}` : row.revision}</code>}
          {row.failedRevision && (
            <span className="latest apart">
              failed <code>{row.failedRevision}</code>
            </span>
          )}
          {row.latestRevision && (
            <span className="latest apart">
              latest <code>{row.latestRevision}</code>
            </span>
          )}
          <Ago time={row.changedAt} />
        </span>
      </a>
    </li>
  );
}
