import { useMemo, useSyncExternalStore } from "react";
import type { Target } from "../view/model.ts";

/* All that the page shows is in the address after the `#`, so that part can be given to anyone who runs their own. */

export const TABS = ["graph", "timeline", "history"] as const;
export type Tab = (typeof TABS)[number];

export interface Route {
  /** Undefined for the list. */
  readonly target?: Target;
  readonly tab: Tab;
  readonly query: Readonly<Record<string, string | undefined>>;
}

export function parseRoute(hash: string): Route {
  const [path = "", search] = hash.replace(/^#\/?/, "").split("?");
  const [type, namespace, name, asked] = path.split("/");
  const isApp = type === "app" || type === "application";
  return {
    target: isApp && namespace && name ? { type, namespace, name } : undefined,
    tab: TABS.find((each) => each === asked) ?? "graph",
    query: Object.fromEntries(new URLSearchParams(search)),
  };
}

export function pathOf({ type, namespace, name }: Target): string {
  return `${type}/${namespace}/${name}`;
}

export function hrefOf({ target, tab = "graph", query = {} }: Partial<Route>): string {
  const search = new URLSearchParams(Object.entries(query).flatMap(([key, value]) => (value ? [[key, value]] : [])));
  const path = target ? `${pathOf(target)}${tab === "graph" ? "" : `/${tab}`}` : "";
  return `#/${path}${search.size > 0 ? `?${search}` : ""}`;
}

export function hrefWith(route: Route, changes: Route["query"]): string {
  return hrefOf({ ...route, query: { ...route.query, ...changes } });
}

const listeners = new Set<() => void>();

/** For typing and filtering, which should not fill the history. It is told at once, or a text field would lose keys. */
export function replaceWith(href: string): void {
  history.replaceState(null, "", href);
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

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => parseRoute(hash), [hash]);
}
