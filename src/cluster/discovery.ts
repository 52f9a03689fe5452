import type { Catalog } from "../resource/api-kind.ts";
import { SECOND } from "../resource/duration.ts";
import { FairleadError, messageOf } from "../resource/errors.ts";
import { apiVersionOf } from "../resource/identity.ts";
import { at, listAt, textAt, textsAt } from "../resource/json.ts";
import { sleep } from "./abort.ts";
import type { Caller } from "./caller.ts";
import { catalogOf, type DiscoveredKind } from "./catalog.ts";
import { groupVersionPath } from "./paths.ts";
import { pauseAfter } from "./retry.ts";

const AGGREGATED_OR_LEGACY = [
  "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList",
  "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList",
  "application/json",
].join(",");

/** A dead group holds up the whole catalog, so it gets far less patience than other calls. */
const LEGACY_TRIES = 3;
const LEGACY_TIMEOUT = 3 * SECOND;

interface GroupVersion {
  readonly group: string;
  readonly version: string;
}

interface Served extends GroupVersion {
  readonly kinds: readonly DiscoveredKind[];
  readonly failure?: string;
}

/** Keeps the catalog, and shares reads of it among callers. */
export class Discovery {
  readonly #caller: Caller;
  #kept: Catalog | undefined;
  #keptAt = 0;
  #latest: Promise<Catalog> | undefined;
  #latestHasStarted = false;

  constructor(caller: Caller) {
    this.#caller = caller;
  }

  async catalog(refresh = false, maxAge = Number.POSITIVE_INFINITY): Promise<Catalog> {
    if (this.#kept && !refresh && performance.now() - this.#keptAt < maxAge) return this.#kept;
    // A read that is already under way may have missed the CRD that a refresh is looking for.
    if (this.#latest && !(refresh && this.#latestHasStarted)) return this.#latest;
    this.#latestHasStarted = false;
    const reading = this.#readAfter(this.#latest).finally(() => {
      if (this.#latest === reading) this.#latest = undefined;
    });
    this.#latest = reading;
    return reading;
  }

  async #readAfter(previous: Promise<unknown> | undefined): Promise<Catalog> {
    await previous?.catch(() => {});
    this.#latestHasStarted = true;
    this.#kept = await discover(this.#caller);
    this.#keptAt = performance.now();
    return this.#kept;
  }
}

async function discover(caller: Caller): Promise<Catalog> {
  const served = (await Promise.all([readRoot(caller, "/api"), readRoot(caller, "/apis")])).flat();
  const unavailable = new Map<string, string>();
  for (const { group, failure } of served) if (failure) unavailable.set(group, failure);
  const kinds = served.flatMap((groupVersion) => groupVersion.kinds);
  return catalogOf(kinds, unavailable);
}

async function readRoot(caller: Caller, path: string): Promise<Served[]> {
  const { body } = await caller.json({ method: "GET", path, accept: AGGREGATED_OR_LEGACY });
  switch (textAt(body, "kind")) {
    case "APIGroupDiscoveryList":
      return listAt(body, "items").flatMap(aggregatedGroup);
    case "APIVersions":
      return Promise.all(textsAt(body, "versions").map((version) => readLegacy(caller, { group: "", version })));
    case "APIGroupList":
      return Promise.all(
        listAt(body, "groups")
          .flatMap(legacyVersions)
          .map((each) => readLegacy(caller, each)),
      );
    default:
      throw new FairleadError("unreachable", `The answer to ${path} is not that of a Kubernetes API server.`);
  }
}

function aggregatedGroup(entry: unknown): Served[] {
  const group = textAt(entry, "metadata", "name") ?? "";
  return listAt(entry, "versions").map((served) => {
    const where = { group, version: textAt(served, "version") ?? "" };
    if (at(served, "freshness") === "Stale") {
      return { ...where, kinds: [], failure: `the service behind ${apiVersionOf(where)} does not answer` };
    }
    // An entry with no kind only holds subresources.
    const resources = listAt(served, "resources").filter((resource) => textAt(resource, "responseKind", "kind"));
    return { ...where, kinds: resources.map((resource) => aggregatedKind(where, resource)) };
  });
}

function aggregatedKind(where: GroupVersion, resource: unknown): DiscoveredKind {
  return {
    api: {
      ...where,
      kind: textAt(resource, "responseKind", "kind") ?? "",
      plural: textAt(resource, "resource") ?? "",
      namespaced: at(resource, "scope") === "Namespaced",
      hasStatus: listAt(resource, "subresources").some((each) => at(each, "subresource") === "status"),
      verbs: textsAt(resource, "verbs"),
    },
    singular: textAt(resource, "singularResource") ?? "",
    shortNames: textsAt(resource, "shortNames"),
  };
}

function legacyVersions(entry: unknown): GroupVersion[] {
  const group = textAt(entry, "name") ?? "";
  const preferredFirst = [at(entry, "preferredVersion"), ...listAt(entry, "versions")];
  const versions = new Set(preferredFirst.flatMap((each) => textAt(each, "version") ?? []));
  return [...versions].map((version) => ({ group, version }));
}

async function readLegacy(caller: Caller, where: GroupVersion): Promise<Served> {
  const call = { method: "GET", path: groupVersionPath(where), retry: "never", timeout: LEGACY_TIMEOUT } as const;
  for (let tries = 1; ; tries++) {
    try {
      return { ...where, kinds: legacyKinds(where, listAt((await caller.json(call)).body, "resources")) };
    } catch (error) {
      if (tries === LEGACY_TRIES)
        return { ...where, kinds: [], failure: `${apiVersionOf(where)}: ${messageOf(error)}` };
      await sleep(pauseAfter(tries + 1, caller.timing), caller.closed);
    }
  }
}

function legacyKinds(where: GroupVersion, resources: readonly unknown[]): DiscoveredKind[] {
  const names = new Set(resources.map((resource) => textAt(resource, "name")));
  return resources.flatMap((resource) => {
    const plural = textAt(resource, "name") ?? "";
    if (plural.includes("/")) return [];
    return {
      api: {
        ...where,
        kind: textAt(resource, "kind") ?? "",
        plural,
        namespaced: at(resource, "namespaced") === true,
        hasStatus: names.has(`${plural}/status`),
        verbs: textsAt(resource, "verbs"),
      },
      singular: textAt(resource, "singularName") ?? "",
      shortNames: textsAt(resource, "shortNames"),
    };
  });
}
