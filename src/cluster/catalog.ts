import type { ApiKind, Catalog } from "../resource/api-kind.ts";
import { kindKey } from "../resource/identity.ts";

/** A kind with the other names that people may call it by. */
export interface DiscoveredKind {
  readonly api: ApiKind;
  readonly singular: string;
  readonly shortNames: readonly string[];
}

/** `discovered` is in the server's order of preference, which settles a name that several groups use. */
export function catalogOf(discovered: readonly DiscoveredKind[], unavailable: ReadonlyMap<string, string>): Catalog {
  const kinds = discovered.map(({ api }) => api);
  const versionsOf = new Map<string, ApiKind[]>();
  for (const api of kinds) versionsOf.set(kindKey(api), [...(versionsOf.get(kindKey(api)) ?? []), api]);
  return {
    kinds,
    unavailable,
    find: (kind, version) => versionsOf.get(kindKey(kind))?.find((api) => !version || api.version === version),
    named: (name) => resolveName(discovered, name.toLowerCase()),
  };
}

function resolveName(discovered: readonly DiscoveredKind[], text: string): ApiKind | undefined {
  const [name = "", ...rest] = text.split(".");
  const qualifier = rest.join(".");
  // A full name beats another kind's short name.
  const candidates = [
    ...discovered.filter(({ api, singular }) => [api.plural, singular, api.kind.toLowerCase()].includes(name)),
    ...discovered.filter(({ shortNames }) => shortNames.includes(name)),
  ].map(({ api }) => api);
  if (qualifier === "") return candidates[0];
  return (
    candidates.find(({ group, version }) => qualifier === `${version}.${group}`) ??
    candidates.find(({ group }) => qualifier === group) ??
    candidates.find(({ group }) => group.startsWith(qualifier))
  );
}
