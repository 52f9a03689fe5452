import type { ReactNode } from "react";
import { DeployButton } from "./actions/deploy.tsx";
import { Ago, Badge, EmptyState, formatLength, type ViewProps } from "./widgets.tsx";

export function History({ detail }: ViewProps): ReactNode {
  const { history, row, may } = detail;
  if (history.length === 0) return <EmptyState title="It has not been synced yet" />;
  return (
    <ol className="rows card" aria-label="Syncs, the newest first">
      {history.map(({ id, isCurrent, revision, outcome, message, by, startedAt = "", finishedAt = "" }) => {
        const length = Date.parse(finishedAt) - Date.parse(startedAt);
        return (
          <li key={`${id} ${revision} ${startedAt}`} className="row past">
            <span className="row-name">
              <strong>{row.type === "app" ? `Revision ${revision}` : <code>{revision}</code>}</strong>
              <span className="dim">{by}</span>
            </span>
            <Badge state={outcome} />
            <span className="row-cause">{message}</span>
            <span className="row-revision dim">
              <Ago time={startedAt || finishedAt} />
              {length > 0 && <span>took {formatLength(length)}</span>}
            </span>
            <div className="row-action">
              {isCurrent && <span className="tag">runs now</span>}
              {may.rollback && !isCurrent && id !== undefined && <DeployButton view={detail} historyId={id} />}
            </div>
          </li>
        );
      })}
    </ol>
  );
}
