/** The list of all apps, a page at a time. */
import { type ReactNode, useMemo } from "react";
import type { AppRow } from "../../../query/view/model.ts";
import { AppGraph } from "../graph/app-graph.tsx";
import {
  filterRows,
  formatSharedCause,
  groupByCause,
  noteFailingChildren,
  type RowGroup,
  rankRows,
} from "../ranking.ts";
import { type PageRoute, toAppPath, toHref, toHrefWith } from "../route.ts";
import { useReducedStream } from "../stream.ts";
import { EmptyState, getTone, Icon, Loaded } from "../widgets.tsx";
import { Filters } from "./filters.tsx";
import { AppListItem } from "./row.tsx";
import { ROWS, type RowSet } from "./rows.ts";

const PAGE_SIZE = 50;
/** The most rows that a group shows. A link leads to the rest. */
const MAX_IN_GROUP = 5;

type ListProps = { rows: readonly AppRow[]; route: PageRoute };

function CauseGroup({ rows, route }: { rows: RowGroup; route: PageRoute }): ReactNode {
  const [{ causeKey, health }] = rows;
  const tone = health === "Healthy" ? "warn" : getTone(health);
  return (
    <li className={`group ${tone}`}>
      <div className="group-head">
        <p className="eyebrow">
          <Icon tone={tone} /> {rows.length} apps, one cause
        </p>
        <h2>{formatSharedCause(rows)}</h2>
      </div>
      <ul className="rows">
        {rows.slice(0, MAX_IN_GROUP).map((row) => (
          <AppListItem key={toAppPath(row)} row={row} isGrouped />
        ))}
      </ul>
      {rows.length > MAX_IN_GROUP && (
        <a className="group-rest" href={toHrefWith(route, { cause: causeKey, page: undefined })}>
          List all {rows.length}
        </a>
      )}
    </li>
  );
}

function List({ rows, route }: ListProps): ReactNode {
  const groups = route.query.cause ? rows.map((row): RowGroup => [row]) : groupByCause(rows);
  const pages = Math.ceil(groups.length / PAGE_SIZE);
  const page = Math.min(Math.max(Math.floor(Number(route.query.page)) || 1, 1), pages);
  const linkTo = (number: number, text: string): ReactNode =>
    number >= 1 &&
    number <= pages && (
      <a className="button" href={toHrefWith(route, { page: String(number) })}>
        {text}
      </a>
    );
  return (
    <>
      <ul className="rows card" aria-label="Apps, the worst first">
        {groups
          .slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE)
          .map((group) =>
            group.length > 1 ? (
              <CauseGroup key={group[0].causeKey} rows={group} route={route} />
            ) : (
              <AppListItem key={toAppPath(group[0])} row={group[0]} />
            ),
          )}
      </ul>
      {pages > 1 && (
        <nav className="pages" aria-label="Pages">
          {linkTo(page - 1, "Previous")}
          <span className="dim">
            Page {page} of {pages}
          </span>
          {linkTo(page + 1, "Next")}
        </nav>
      )}
    </>
  );
}

function Matches({ rows, route }: ListProps): ReactNode {
  if (rows.length > 0)
    return route.query.view === "graph" ? <AppGraph rows={rows} route={route} /> : <List rows={rows} route={route} />;
  return (
    <EmptyState title="No app matches">
      <a href={toHref({})}>Clear the search and filters</a>
    </EmptyState>
  );
}

function Overview({ rowSet: { rows, notes, server }, route }: { rowSet: RowSet; route: PageRoute }): ReactNode {
  const ranked = useMemo(() => rankRows(noteFailingChildren([...rows.values()])), [rows]);
  const shown = useMemo(() => filterRows(ranked, route.query), [ranked, route]);
  const isGraph = route.query.view === "graph";
  return (
    <>
      <header className="title">
        <h1>Apps</h1>
        <p className="dim" role="status">
          {shown.length < rows.size && `${shown.length} of `}
          {rows.size} {server && `on ${server}`}
        </p>
        <nav className="switch" aria-label="Views">
          <a href={toHrefWith(route, { view: undefined })} aria-current={isGraph ? undefined : "page"}>
            List
          </a>
          <a href={toHrefWith(route, { view: "graph" })} aria-current={isGraph ? "page" : undefined}>
            Graph
          </a>
        </nav>
      </header>
      {notes.map((note) => (
        <p key={note} className="note">
          {note}
        </p>
      ))}
      <Filters rows={ranked} route={route} />
      {rows.size > 0 ? (
        <Matches rows={shown} route={route} />
      ) : (
        <EmptyState title="No apps yet">
          <p>There is none that you may see. An app shows here as soon as it is created.</p>
        </EmptyState>
      )}
    </>
  );
}

export function AppListPage({ route }: { route: PageRoute }): ReactNode {
  return (
    <Loaded live={useReducedStream("apps", ROWS)}>{(rowSet) => <Overview rowSet={rowSet} route={route} />}</Loaded>
  );
}
