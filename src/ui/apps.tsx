import { type ReactNode, useEffect, useRef } from "react";
import type { Overview, Row } from "../view/model.ts";
import { useLive } from "./api.ts";
import { Badge, Icon, toneOf } from "./marks.tsx";
import { hasFailed, operationOf, ranked, WORST_FIRST } from "./ranking.ts";
import { hrefOf, hrefWith, pathOf, type Route, replaceWith } from "./route.ts";
import { Blank, Loaded } from "./states.tsx";
import { Ago } from "./time.tsx";

const MOST_SHOWN = 300;

export const TYPE_NAMES = { app: "fairlead sync", application: "Application" };

function Search({ route }: { route: Route }): ReactNode {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      if (event.key !== "/" || event.target === field.current) return;
      event.preventDefault();
      field.current?.focus();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <input
      ref={field}
      type="search"
      aria-label="Search"
      placeholder="Search names, sources and causes  ( / )"
      value={route.query.q ?? ""}
      onChange={({ target }) => replaceWith(hrefWith(route, { q: target.value }))}
    />
  );
}

function Filters({ rows, route }: { rows: readonly Row[]; route: Route }): ReactNode {
  const chip = (filter: "health" | "sync", state: string): ReactNode => {
    const count = rows.filter((row) => row[filter] === state).length;
    const isOn = route.query[filter] === state;
    const toggle = (): void => replaceWith(hrefWith(route, { [filter]: isOn ? undefined : state }));
    return (
      (count > 0 || isOn) && (
        <button key={state} type="button" className="chip" aria-pressed={isOn} onClick={toggle}>
          <Icon tone={toneOf(state)} /> {state} <span className="dim">{count}</span>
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
        onChange={({ target }) => replaceWith(hrefWith(route, { type: target.value }))}
      >
        <option value="">All types</option>
        <option value="application">Applications</option>
        <option value="app">From fairlead sync</option>
      </select>
    </div>
  );
}

function Line({ row }: { row: Row }): ReactNode {
  return (
    <li>
      <a className="row" href={hrefOf({ target: row })}>
        <span className="row-name">
          <strong>{row.name}</strong>
          <span className="dim">
            {row.namespace} · {TYPE_NAMES[row.type]}
          </span>
        </span>
        <Badge state={row.health} />
        <Badge state={row.sync} />
        <span className="row-cause" title={row.cause}>
          {hasFailed(row) && <strong className="bad">{operationOf(row)}. </strong>}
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

function List({ rows, route }: { rows: readonly Row[]; route: Route }): ReactNode {
  const shown = ranked(rows, route.query);
  if (shown.length === 0) {
    return (
      <Blank title="No app matches">
        <a href={hrefOf({})}>Clear the search and filters</a>
      </Blank>
    );
  }
  return (
    <>
      <ul className="rows card" aria-label="Apps, the worst first">
        {shown.slice(0, MOST_SHOWN).map((row) => (
          <Line key={pathOf(row)} row={row} />
        ))}
      </ul>
      {shown.length > MOST_SHOWN && <p className="dim">And {shown.length - MOST_SHOWN} more. Search to find them.</p>}
    </>
  );
}

export function Apps({ route }: { route: Route }): ReactNode {
  return (
    <Loaded live={useLive<Overview>("apps")}>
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
          {rows.length === 0 ? (
            <Blank title="No apps yet">
              <p>
                Deploy one with <code>fairlead sync PATH</code>, or create an Application. It shows here as it starts.
              </p>
            </Blank>
          ) : (
            <>
              <Filters rows={rows} route={route} />
              <List rows={rows} route={route} />
            </>
          )}
        </>
      )}
    </Loaded>
  );
}
