/** All that the page shows is in the address after the `#`, so a link leads a colleague to the same view. */
import { useMemo, useSyncExternalStore } from "react";
import type { AppTarget, GraphNode } from "../../query/view/model.ts";

export const TABS = ["graph", "related", "timeline", "history"] as const;

export interface PageRoute {
  /** The app that is shown. Undefined for the list. */
  readonly target?: AppTarget;
  readonly tab: (typeof TABS)[number];
  readonly query: Readonly<Record<string, string | undefined>>;
}

export function parseRoute(hash: string): PageRoute {
  const [path = "", search] = hash.replace(/^#\/?/, "").split("?");
  const [type, namespace, name, asked] = path.split("/");
  const isApp = type === "app" || type === "application" || type === "applicationset";
  return {
    target: isApp && namespace && name ? { type, namespace, name } : undefined,
    tab: TABS.find((each) => each === asked) ?? "graph",
    query: Object.fromEntries(new URLSearchParams(search)),
  };
}

export function toAppPath({ type, namespace, name }: AppTarget): string {
  return `${type}/${namespace}/${name}`;
}

export function toHref({ target, tab = "graph", query = {} }: Partial<PageRoute>): string {
  const search = new URLSearchParams(Object.entries(query).flatMap(([key, value]) => (value ? [[key, value]] : [])));
  const path = target ? `${toAppPath(target)}${tab === "graph" ? "" : `/${tab}`}` : "";
  return `#/${path}${search.size > 0 ? `?${search}` : ""}`;
}

export function toHrefWith(route: PageRoute, changes: PageRoute["query"]): string {
  return toHref({ ...route, query: { ...route.query, ...changes } });
}

/** Where a node leads: an app to its page, and an object to its panel, on the page of the app that it belongs to. */
export function toNodeHref({ key, ref, target }: GraphNode, route: PageRoute): string {
  if (!target) return toHrefWith(route, { object: key });
  const isApp = ref.group === "argoproj.io" && ref.name === target.name && ref.kind.startsWith("App");
  return toHref({ target, query: isApp ? {} : { object: key } });
}

const listeners = new Set<() => void>();

/** Changes the query with no new history entry. Listeners are told at once, or a text field would lose keys. */
export function replaceQuery(route: PageRoute, changes: PageRoute["query"]): void {
  history.replaceState(null, "", toHrefWith(route, changes));
  for (const listener of listeners) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  addEventListener("hashchange", listener);
  return () => {
    listeners.delete(listener);
    removeEventListener("hashchange", listener);
  };
}

export function useRoute(): PageRoute {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => parseRoute(hash), [hash]);
}
