/** The search and the filters of the list. Each is kept in the address. */
import { type ReactNode, useMemo, useRef } from "react";
import type { AppRow } from "../../../query/view/model.ts";
import { filterRows, WORST_FIRST } from "../ranking.ts";
import { type PageRoute, replaceQuery } from "../route.ts";
import { getTone, Icon, useSearchKey } from "../widgets.tsx";

/** The most labels that the field for them suggests. */
const MAX_SUGGESTIONS = 200;

const TYPES = [
  ["application", "Applications"],
  ["applicationset", "Sets"],
  ["app", "From fairlead sync"],
] as const;

function listDistinct(values: readonly (string | undefined)[]): string[] {
  return [...new Set(values)].filter((value) => value !== undefined).sort();
}

function listChoices(rows: readonly AppRow[]) {
  const labels = rows.flatMap((row) => Object.entries(row.labels ?? {}).map(([key, value]) => `${key}=${value}`));
  return {
    projects: listDistinct(rows.map(({ project }) => project)),
    clusters: listDistinct(rows.map(({ cluster }) => cluster)),
    labels: listDistinct(labels).slice(0, MAX_SUGGESTIONS),
  };
}

export function Filters({ rows, route }: { rows: readonly AppRow[]; route: PageRoute }): ReactNode {
  const { query } = route;
  const field = useRef<HTMLInputElement>(null);
  useSearchKey(() => field.current?.select());
  const { projects, clusters, labels } = useMemo(() => listChoices(rows), [rows]);
  const counted = filterRows(rows, { ...query, health: undefined, sync: undefined, request: undefined });
  const setFilter = (name: string, value?: string): void => replaceQuery(route, { [name]: value, page: undefined });

  const toChip = (name: string, state: string): ReactNode => {
    const count = filterRows(counted, { [name]: state }).length;
    const isOn = query[name] === state;
    return (
      (count > 0 || isOn) && (
        <button
          key={state}
          type="button"
          className="chip"
          aria-pressed={isOn}
          onClick={() => setFilter(name, isOn ? undefined : state)}
        >
          <Icon tone={getTone(state)} /> {state} <span className="dim">{count}</span>
        </button>
      )
    );
  };
  const toSelect = (label: string, choices: readonly (readonly [value: string, text: string])[]): ReactNode => {
    const name = label.toLowerCase();
    const chosen = query[name] ?? "";
    return (
      (choices.length > 0 || chosen) && (
        <select aria-label={label} value={chosen} onChange={({ target }) => setFilter(name, target.value)}>
          <option value="">All {name}s</option>
          {chosen && !choices.some(([value]) => value === chosen) && <option>{chosen}</option>}
          {choices.map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      )
    );
  };
  return (
    <search>
      <div className="filters">
        <input
          ref={field}
          type="search"
          aria-label="Search"
          aria-keyshortcuts="/"
          placeholder="Search names, sources and causes  ( / )"
          value={query.q ?? ""}
          onChange={({ target }) => setFilter("q", target.value)}
        />
        {toSelect(
          "Project",
          projects.map((each) => [each, each]),
        )}
        {toSelect(
          "Cluster",
          clusters.map((each) => [each, each]),
        )}
        {toSelect("Type", TYPES)}
        <input
          type="text"
          list="labels"
          aria-label="Labels"
          placeholder="label=value"
          autoCapitalize="none"
          value={query.label ?? ""}
          onChange={({ target }) => setFilter("label", target.value)}
        />
        <datalist id="labels">
          {labels.map((label) => (
            <option key={label} value={label} />
          ))}
        </datalist>
      </div>
      <div className="filters chips">
        {WORST_FIRST.map((health) => toChip("health", health))}
        {toChip("sync", "OutOfSync")}
        {toChip("request", "Requested")}
        {query.cause && (
          <button type="button" className="chip" aria-pressed onClick={() => setFilter("cause")}>
            One cause only
          </button>
        )}
      </div>
    </search>
  );
}
