import type { ReactNode } from "react";
import type { Picture } from "../view/model.ts";
import { Badge } from "./marks.tsx";
import { Blank } from "./states.tsx";
import { Ago, lengthOf } from "./time.tsx";

export function History({ picture: { history, row } }: { picture: Picture }): ReactNode {
  if (history.length === 0) return <Blank title="It has not been synced yet" />;
  return (
    <ol className="rows card" aria-label="Syncs, the newest first">
      {history.map(({ revision, outcome, message, by, startedAt = "", finishedAt = "" }) => {
        const length = Date.parse(finishedAt) - Date.parse(startedAt);
        return (
          <li key={`${revision} ${startedAt}`} className="row past">
            <span className="row-name">
              <strong>{row.type === "app" ? `Revision ${revision}` : <code>{revision}</code>}</strong>
              <span className="dim">{by}</span>
            </span>
            <Badge state={outcome} />
            <span className="row-cause">{message}</span>
            <span className="row-revision dim">
              <Ago time={startedAt || finishedAt} />
              {length > 0 && <span>took {lengthOf(length)}</span>}
            </span>
          </li>
        );
      })}
    </ol>
  );
}
