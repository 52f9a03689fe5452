/** API discovery: which kinds a server serves, and under which names. */

import { sleep } from "../core/abort.ts";
import { groupBy } from "../core/collections.ts";
import { FairleadError, getMessage } from "../core/errors.ts";
import { type ApiCatalog, type ApiKind, toApiNames, toApiVersion, toKindKey } from "../core/identity.ts";
import { getIn, getList, getText, getTexts } from "../core/json.ts";
import type { ClusterApis } from "../core/release.ts";
import { SECOND } from "../core/units.ts";
import type { CallOptions, Cluster } from "./cluster.ts";
import { toGroupVersionPath } from "./paths.ts";
import type { RestClient } from "./rest-client.ts";
import { getRetryDelay } from "./retry.ts";

/** A kind with the other names that people may call it by. */
interface DiscoveredKind {
  readonly api: ApiKind;
  readonly singular: string;
  readonly shortNames: readonly string[];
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

/** How long a long-lived reader takes what a cluster serves to stay the same. */
export const DISCOVERY_HOLDS_FOR = 10 * SECOND;

const AGGREGATED_OR_LEGACY = [
  "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList",
  "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList",
  "application/json",
].join(",");

/** The limits on reading one group. A dead one holds up the whole catalog, so they are far below those of other calls. */
const LEGACY_TRIES = 3;
const LEGACY_TIMEOUT = 3 * SECOND;

type GroupVersion = Pick<ApiKind, "group" | "version">;

interface ServedVersion extends GroupVersion {
  readonly kinds: readonly DiscoveredKind[];
  readonly failure?: string;
}

/** Makes a function that keeps the catalog, and shares reads of it among callers. */
export function createCatalogReader(client: RestClient): (refresh?: boolean, maxAge?: number) => Promise<ApiCatalog> {
  let cached: { readonly catalog: ApiCatalog; readonly at: number } | undefined;
  let latest: Promise<ApiCatalog> | undefined;
  let latestHasStarted = false;

  const readAfter = async (previous: Promise<unknown> | undefined): Promise<ApiCatalog> => {
    await previous?.catch(() => {});
    latestHasStarted = true;
    cached = { catalog: await discover(client), at: performance.now() };
    return cached.catalog;
  };

  return async (refresh = false, maxAge = Number.POSITIVE_INFINITY): Promise<ApiCatalog> => {
    if (cached && !refresh && performance.now() - cached.at < maxAge) return cached.catalog;
    // A read that is already under way may have missed the CRD that a refresh is looking for.
    if (latest && !(refresh && latestHasStarted)) return latest;
    latestHasStarted = false;
    const reading = readAfter(latest).finally(() => {
      if (latest === reading) latest = undefined;
    });
    latest = reading;
    return reading;
  };
}

async function discover(client: RestClient): Promise<ApiCatalog> {
  const served = (await Promise.all([readRoot(client, "/api"), readRoot(client, "/apis")])).flat();
  const unavailable = new Map<string, string>();
  for (const { group, failure } of served) if (failure) unavailable.set(group, failure);
  // These are in the server's order of preference, which settles a name that several groups use.
  const discovered = served.flatMap(({ kinds }) => kinds);
  const kinds = discovered.map(({ api }) => api);
  const versionsByKind = groupBy(kinds, toKindKey);
  return {
    kinds,
    unavailable,
    find: (kind, version) => versionsByKind.get(toKindKey(kind))?.find((api) => !version || api.version === version),
    findByName: (name) => resolveName(discovered, name.toLowerCase()),
  };
}

async function readRoot(client: RestClient, path: string): Promise<ServedVersion[]> {
  const { body } = await client.fetchJson({ method: "GET", path, accept: AGGREGATED_OR_LEGACY });
  const kind = getText(body, "kind");
  if (kind === "APIGroupDiscoveryList") return getList(body, "items").flatMap(parseAggregatedGroup);
  const readEach = (versions: GroupVersion[]) => Promise.all(versions.map((each) => readLegacy(client, each)));
  if (kind === "APIVersions") return readEach(getTexts(body, "versions").map((version) => ({ group: "", version })));
  if (kind === "APIGroupList") return readEach(getList(body, "groups").flatMap(parseLegacyVersions));
  throw new FairleadError("unreachable", `The answer to ${path} is not that of a Kubernetes API server.`);
}

function parseAggregatedGroup(entry: unknown): ServedVersion[] {
  const group = getText(entry, "metadata", "name") ?? "";
  return getList(entry, "versions").map((served) => {
    const where = { group, version: getText(served, "version") ?? "" };
    if (getIn(served, "freshness") === "Stale") {
      return { ...where, kinds: [], failure: `the service behind ${toApiVersion(where)} does not answer` };
    }
    // An entry with no kind only holds subresources.
    const resources = getList(served, "resources").filter((resource) => getText(resource, "responseKind", "kind"));
    return { ...where, kinds: resources.map((resource) => parseAggregatedKind(where, resource)) };
  });
}

function parseAggregatedKind(where: GroupVersion, resource: unknown): DiscoveredKind {
  return {
    api: {
      ...where,
      kind: getText(resource, "responseKind", "kind") ?? "",
      plural: getText(resource, "resource") ?? "",
      namespaced: getIn(resource, "scope") === "Namespaced",
      hasStatus: getList(resource, "subresources").some((each) => getIn(each, "subresource") === "status"),
      verbs: getTexts(resource, "verbs"),
    },
    singular: getText(resource, "singularResource") ?? "",
    shortNames: getTexts(resource, "shortNames"),
  };
}

function parseLegacyVersions(entry: unknown): GroupVersion[] {
  const group = getText(entry, "name") ?? "";
  const preferredFirst = [getIn(entry, "preferredVersion"), ...getList(entry, "versions")];
  const versions = new Set(preferredFirst.flatMap((each) => getText(each, "version") ?? []));
  return [...versions].map((version) => ({ group, version }));
}

async function readLegacy(client: RestClient, where: GroupVersion): Promise<ServedVersion> {
  const call = { method: "GET", path: toGroupVersionPath(where), retry: "never", timeout: LEGACY_TIMEOUT } as const;
  for (let tries = 1; ; tries++) {
    try {
      return { ...where, kinds: parseLegacyKinds(where, getList((await client.fetchJson(call)).body, "resources")) };
    } catch (error) {
      if (tries === LEGACY_TRIES)
        return { ...where, kinds: [], failure: `${toApiVersion(where)}: ${getMessage(error)}` };
      await sleep(getRetryDelay(tries + 1, client.timing), client.closed);
    }
  }
}

function parseLegacyKinds(where: GroupVersion, resources: readonly unknown[]): DiscoveredKind[] {
  const names = new Set(resources.map((resource) => getText(resource, "name")));
  return resources.flatMap((resource) => {
    const plural = getText(resource, "name") ?? "";
    if (plural.includes("/")) return [];
    return {
      api: {
        ...where,
        kind: getText(resource, "kind") ?? "",
        plural,
        namespaced: getIn(resource, "namespaced") === true,
        hasStatus: names.has(`${plural}/status`),
        verbs: getTexts(resource, "verbs"),
      },
      singular: getText(resource, "singularName") ?? "",
      shortNames: getTexts(resource, "shortNames"),
    };
  });
}

/** The cluster's version and APIs as Helm names them: each API both as `apps/v1` and as `apps/v1/Deployment`. */
export async function fetchCapabilities(cluster: Cluster, { signal }: CallOptions = {}): Promise<ClusterApis> {
  // A client may be older than the CRD that a chart asks about.
  const [kubeVersion, { kinds }] = await Promise.all([
    cluster.readVersion({ signal }),
    cluster.readCatalog({ signal, refresh: true }),
  ]);
  return { kubeVersion, apiVersions: [...new Set(kinds.flatMap(toApiNames))].sort() };
}
