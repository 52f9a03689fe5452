/** The page of one app: its title, its actions, its history and its tabs. */
import { type FormEvent, type ReactNode, useRef, useState } from "react";
import type { AppDetail, AppTarget } from "../../query/view/model.ts";
import { fetchApi, usePolled } from "./api.ts";
import { Causes } from "./cause.tsx";
import { Graph } from "./graph/graph.tsx";
import { ObjectPanel } from "./object.tsx";
import { formatOperation } from "./ranking.ts";
import { type PageRoute, TABS, toAppPath, toHref } from "./route.ts";
import { Timeline } from "./timeline.tsx";
import { Ago, Badge, EmptyState, Facts, formatLength, Icon, Loaded } from "./widgets.tsx";

const ACTIONS = {
  refresh: {
    label: "Refresh",
    effect: "The controller compares it with its source again. If it is automated, that may start a sync.",
  },
  sync: { label: "Sync", effect: "The controller applies its source to the cluster, and runs its hooks." },
};

function Action({ target, action }: { target: AppTarget; action: keyof typeof ACTIONS }): ReactNode {
  const { label, effect } = ACTIONS[action];
  const dialog = useRef<HTMLDialogElement>(null);
  const [progress, setProgress] = useState<"asking" | Error>();
  const open = (): void => dialog.current?.showModal();
  const close = (): void => dialog.current?.close();
  const confirm = async (event: FormEvent<HTMLFormElement>): Promise<void> => {
    event.preventDefault();
    const prune = new FormData(event.currentTarget).has("prune");
    setProgress("asking");
    await fetchApi(`${toAppPath(target)}/${action}?prune=${prune}`, { method: "POST" }).then(close, setProgress);
  };
  const reset = (): void => {
    dialog.current?.querySelector("form")?.reset();
    setProgress(undefined);
  };
  return (
    <>
      <button type="button" className={action === "sync" ? "primary" : undefined} onClick={open}>
        {label}…
      </button>
      <dialog ref={dialog} className="card" aria-label={label} onClose={reset}>
        <form onSubmit={confirm}>
          <h2>
            {label} {target.namespace}/{target.name}?
          </h2>
          <p>{effect}</p>
          {action === "sync" && (
            <label>
              <input type="checkbox" name="prune" /> Also delete the objects that are no longer in the source
            </label>
          )}
          {progress instanceof Error && (
            <p className="note warn" role="alert">
              <Icon tone="warn" /> {progress.message}
            </p>
          )}
          <div className="buttons">
            <button type="button" onClick={close}>
              Cancel
            </button>
            <button type="submit" className="primary" disabled={progress === "asking"}>
              {progress === "asking" ? "Asking…" : label}
            </button>
          </div>
        </form>
      </dialog>
    </>
  );
}

function Actions({ target }: { target: AppTarget }): ReactNode {
  if (target.type !== "application" || document.getElementById("root")?.dataset.actions !== "true") return null;
  return (
    <div className="buttons">
      <Action target={target} action="refresh" />
      <Action target={target} action="sync" />
    </div>
  );
}

function History({ detail: { history, row } }: { detail: AppDetail }): ReactNode {
  if (history.length === 0) return <EmptyState title="It has not been synced yet" />;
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
              {length > 0 && <span>took {formatLength(length)}</span>}
            </span>
          </li>
        );
      })}
    </ol>
  );
}

const VIEWS = { graph: Graph, timeline: Timeline, history: History };

function Title({ detail: { row, destination } }: { detail: AppDetail }): ReactNode {
  const facts = {
    [row.type === "app" ? "App in" : "Application in"]: row.namespace,
    Revision: row.revision,
    "Deploys to": destination && [destination.namespace, destination.cluster].filter(Boolean).join(" on "),
    Source: row.source,
  };
  return (
    <header className="title">
      <h1>{row.name}</h1>
      <Badge state={row.health} />
      <Badge state={row.sync} />
      {row.phase && (
        <span className="dim">
          {formatOperation(row)} <Ago time={row.changedAt} />
        </span>
      )}
      <Actions target={row} />
      <Facts facts={facts} />
    </header>
  );
}

export function AppPage({ target, route }: { target: AppTarget; route: PageRoute }): ReactNode {
  const View = VIEWS[route.tab];
  const { object } = route.query;
  return (
    <Loaded live={usePolled<AppDetail>(toAppPath(target))}>
      {(detail) => (
        <div className={object ? "beside-panel" : undefined}>
          <Title detail={detail} />
          <Causes detail={detail} route={route} />
          <nav className="tabs" aria-label="Views">
            {TABS.map((tab) => (
              <a key={tab} href={toHref({ target, tab })} aria-current={tab === route.tab ? "page" : undefined}>
                {tab}
              </a>
            ))}
          </nav>
          <View detail={detail} route={route} />
          {object && <ObjectPanel key={object} target={target} route={route} />}
        </div>
      )}
    </Loaded>
  );
}
