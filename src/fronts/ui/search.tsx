/** The search on an app's page, which finds its objects and all other apps. */
import { type KeyboardEvent, type ReactNode, useMemo, useState } from "react";
import { formatRef } from "../../core/identity.ts";
import type { GraphNode } from "../../query/view/model.ts";
import { Dialog } from "./dialog.tsx";
import { ROWS } from "./list/rows.ts";
import { filterRows, rankRows, TYPE_NAMES } from "./ranking.ts";
import { type PageRoute, toHref, toHrefWith } from "./route.ts";
import { useReducedStream } from "./stream.ts";
import { Alert, Badge, useSearchKey } from "./widgets.tsx";

const MAX_FOUND = 6;

type SearchProps = { nodes: readonly GraphNode[]; route: PageRoute };

/** The up and down arrows go through the field and the results, and Enter in the field takes the first result. */
function moveFocus(event: KeyboardEvent<HTMLElement>): void {
  const stops = [...event.currentTarget.querySelectorAll<HTMLElement>("input, a")];
  const index = stops.indexOf(event.target as HTMLElement);
  if (event.key === "Enter" && index === 0) stops[1]?.click();
  else if (event.key === "ArrowDown") stops[index + 1]?.focus();
  else if (event.key === "ArrowUp") stops[index - 1]?.focus();
  else return;
  event.preventDefault();
}

function SearchDialog({ nodes, route, onClose }: SearchProps & { onClose(): void }): ReactNode {
  const [q, setQuery] = useState("");
  const { value, failure } = useReducedStream("apps", ROWS);
  const ranked = useMemo(() => rankRows(value?.rows.values() ?? []), [value]);
  const words = q.toLowerCase().split(/\s+/);
  const objects = nodes.filter(({ ref }) => q && words.every((word) => formatRef(ref).toLowerCase().includes(word)));
  const apps = filterRows(ranked, { q });
  const found = [
    ...objects.slice(0, MAX_FOUND).map(({ key, ref, state }) => ({
      href: toHrefWith(route, { object: key }),
      name: ref.name,
      about: `${ref.kind} of this app`,
      state,
    })),
    ...apps.slice(0, MAX_FOUND).map((row) => ({
      href: toHref({ target: row }),
      name: row.name,
      about: `${TYPE_NAMES[row.type]} in ${row.namespace}`,
      state: row.health,
    })),
  ];
  return (
    <Dialog title="Search" className="finder" onClose={onClose}>
      <search onKeyDown={moveFocus}>
        <input
          type="search"
          aria-label="Search"
          placeholder="This app's objects, and all apps"
          value={q}
          onChange={({ target }) => setQuery(target.value)}
        />
        {found.map(({ href, name, about, state }) => (
          <a key={href} className="found" href={href} onClick={onClose}>
            <span className="row-name">
              <strong>{name}</strong> <span className="dim">{about}</span>
            </span>
            <Badge state={state} />
          </a>
        ))}
        {apps.length > MAX_FOUND && (
          <a className="found" href={toHref({ query: { q } })} onClick={onClose}>
            List all {apps.length} apps
          </a>
        )}
      </search>
      {failure && <Alert>{failure.message}</Alert>}
      <div className="dialog-foot">
        <span className="dim" role="status">
          {found.length === 0 && value && "Nothing matches."}
          {objects.length > MAX_FOUND && `${objects.length - MAX_FOUND} more objects match.`}
        </span>
        <div className="buttons">
          <button type="button" onClick={onClose}>
            Close
          </button>
        </div>
      </div>
    </Dialog>
  );
}

export function SearchButton(props: SearchProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  useSearchKey(() => setOpen(true));
  return (
    <>
      <button type="button" className="search-button" aria-keyshortcuts="/" onClick={() => setOpen(true)}>
        Search <kbd>/</kbd>
      </button>
      {isOpen && <SearchDialog {...props} onClose={() => setOpen(false)} />}
    </>
  );
}
