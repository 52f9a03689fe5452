import { type ReactNode, useRef } from "react";
import type { AppRow, Overview } from "../../query/view/model.ts";
import { usePolled } from "./api.ts";
import { filterAndRank, formatOperation, hasFailed, WORST_FIRST } from "./ranking.ts";
import { type PageRoute, replaceQuery, toAppPath, toHref } from "./route.ts";
import { Ago, Badge, EmptyState, getTone, Icon, Loaded, useKeyDown } from "./widgets.tsx";

const MAX_ROWS = 300;

const TYPE_NAMES = { app: "fairlead sync", application: "Application" };

function Search({ route }: { route: PageRoute }): ReactNode {
  const field = useRef<HTMLInputElement>(null);
  useKeyDown((event) => {
    if (event.key !== "/" || event.target === field.current) return;
    event.preventDefault();
    field.current?.focus();
  });
  return (
    <input
      ref={field}
      type="search"
      aria-label="Search"
      placeholder="Search names, sources and causes  ( / )"
      value={route.query.q ?? ""}
      onChange={({ target }) => replaceQuery(route, { q: target.value })}
    />
  );
}

function Filters({ rows, route }: { rows: readonly AppRow[]; route: PageRoute }): ReactNode {
  const chip = (filter: "health" | "sync", state: string): ReactNode => {
    const count = rows.filter((row) => row[filter] === state).length;
    const isOn = route.query[filter] === state;
    const toggle = (): void => replaceQuery(route, { [filter]: isOn ? undefined : state });
    return (
      (count > 0 || isOn) && (
        <button key={state} type="button" className="chip" aria-pressed={isOn} onClick={toggle}>
          <Icon tone={getTone(state)} /> {state} <span className="dim">{count}</span>
        </button>
      )
    );
  };
  return (
    <div className="filters">
      <Search route={route} />
      {WORST_FIRST.map((health) => chip("health", health))}
      {chip("sync", "OutOfSync")}
      <select
        aria-label="Type"
        value={route.query.type ?? ""}
        onChange={({ target }) => replaceQuery(route, { type: target.value })}
      >
        <option value="">All types</option>
        <option value="application">Applications</option>
        <option value="app">From fairlead sync</option>
      </select>
    </div>
  );
}

function AppListItem({ row }: { row: AppRow }): ReactNode {
  return (
    <li>
      <a className="row" href={toHref({ target: row })}>
        <span className="row-name">
          <strong>{row.name}</strong>
          <span className="dim">
            {row.namespace} · {TYPE_NAMES[row.type]}
          </span>
        </span>
        <Badge state={row.health} />
        <Badge state={row.sync} />
        <span className="row-cause" title={row.cause}>
          {hasFailed(row) && <strong className="bad">{formatOperation(row)}. </strong>}
          {row.cause}
        </span>
        <span className="row-revision dim">
          {row.revision && <code>{row.type === "app" ? `rev ${row.revision}` : row.revision}</code>}
          <Ago time={row.changedAt} />
        </span>
      </a>
    </li>
  );
}

function List({ rows, route }: { rows: readonly AppRow[]; route: PageRoute }): ReactNode {
  if (rows.length === 0) {
    return (
      <EmptyState title="No apps yet">
        <p>
          Deploy one with <code>fairlead sync PATH</code>, or create an Application. It shows here as it starts.
        </p>
      </EmptyState>
    );
  }
  const shown = filterAndRank(rows, route.query);
  if (shown.length === 0) {
    return (
      <EmptyState title="No app matches">
        <a href={toHref({})}>Clear the search and filters</a>
      </EmptyState>
    );
  }
  return (
    <>
      <ul className="rows card" aria-label="Apps, the worst first">
        {shown.slice(0, MAX_ROWS).map((row) => (
          <AppListItem key={toAppPath(row)} row={row} />
        ))}
      </ul>
      {shown.length > MAX_ROWS && <p className="dim">And {shown.length - MAX_ROWS} more. Search to find them.</p>}
    </>
  );
}

export function AppListPage({ route }: { route: PageRoute }): ReactNode {
  return (
    <Loaded live={usePolled<Overview>("apps")}>
      {({ rows, notes, server }) => (
        <>
          <header className="title">
            <h1>Apps</h1>
            <p className="dim">
              {rows.length} on {server}
            </p>
          </header>
          {notes.map((note) => (
            <p key={note} className="note">
              {note}
            </p>
          ))}
          {rows.length > 0 && <Filters rows={rows} route={route} />}
          <List rows={rows} route={route} />
        </>
      )}
    </Loaded>
  );
}
