/**
 * A read-only stand-in for the API server, on loopback, against which Helm does its dry run. It decides which APIs and
 * which earlier revision Helm sees, and it hears every `lookup`. Helm never gets the user's credentials.
 */

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { groupBy } from "../../../core/collections.ts";
import { type ApiKind, getKindKey, splitApiVersion, toApiVersion } from "../../../core/identity.ts";
import { type Fields, getIn, getList, getText, toUnsortedJson } from "../../../core/json.ts";
import { CRD } from "../../../core/kinds.ts";
import type { KubeObject } from "../../../core/object.ts";
import type { LookupQuery, ReleaseRef } from "../../../core/release.ts";
import type { ChartView } from "./chart.ts";

export type ServedKind = LookupQuery["api"];

const VERBS: ApiKind["verbs"] = ["get", "list"];

/** The kinds that a CRD adds. Any other object adds none. */
export function getDefinedKinds(object: KubeObject): ServedKind[] {
  if (getKindKey(object) !== CRD) return [];
  const text = (...path: string[]): string => getText(object, "spec", ...path) ?? "";
  const served = getList(object, "spec", "versions").filter((version) => getIn(version, "served") !== false);
  return served.map((version) => ({
    group: text("group"),
    version: getText(version, "name") ?? "",
    kind: text("names", "kind"),
    plural: text("names", "plural"),
    namespaced: text("scope") !== "Cluster",
  }));
}

/** The aggregated discovery of `/api` or `/apis`, from which Helm's capabilities come out as exactly `apiVersions`. */
function buildGroupList(apiVersions: readonly string[], isCore: boolean): Fields[] {
  const entries = apiVersions.map((name) => {
    const [, apiVersion = name, kind] = /^(.+)\/([A-Z][^/]*)$/.exec(name) ?? [];
    return { ...splitApiVersion(apiVersion), kind };
  });
  const wanted = entries.filter(({ group }) => (group === "") === isCore);
  return [...groupBy(wanted, ({ group }) => `/${group}`)].map(([name, ofGroup]) => ({
    metadata: { name: name.slice(1) },
    versions: [...groupBy(ofGroup, ({ version }) => version)].map(([version, ofVersion]) => ({
      version,
      // Helm uses the plural and the scope only to ask who owns an object, and is always told that there is none.
      resources: ofVersion.flatMap(({ group, kind }) =>
        kind
          ? { resource: kind.toLowerCase(), responseKind: { group, version, kind }, scope: "Namespaced", verbs: VERBS }
          : [],
      ),
    })),
  }));
}

/** What the stub API server serves. */
export interface StubApiState extends Pick<ChartView, "apis" | "previousVersion" | "lookUp"> {
  readonly kinds: readonly ServedKind[];
  /** Whether a lookup in an API that is not served finds nothing, where it would fail the render. */
  readonly toleratesUnknownApis?: boolean;
}

export interface StubApiServer {
  /** The server's URL. Its path is a secret, so that no other user of this machine can read through it. */
  readonly url: string;
  /** What the first lookup that failed was rejected with. */
  readonly failure: unknown;
  /** How many objects Helm has asked for in order to learn who owns them. */
  readonly ownershipChecks: number;
  close(): void;
}

interface Reply {
  readonly status: number;
  readonly body: Fields;
  readonly type?: string;
}

const RESOURCE_PATH =
  /^\/(?:api\/([^/]+)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+)(?=\/))?(?:\/([^/]+))?(?:\/(.+))?$/;

const replyWith = (body: Fields): Reply => ({ status: 200, body });

function replyWithError(code: number, reason: string, message: string): Reply {
  return { status: code, body: { apiVersion: "v1", kind: "Status", status: "Failure", code, reason, message } };
}

const NOT_FOUND = replyWithError(404, "NotFound", "the server could not find the requested resource");

/** The least that makes Helm render an upgrade to the next revision. */
function buildReleaseList({ name, namespace }: ReleaseRef, version: number | undefined): Fields {
  const info = { status: "deployed" };
  const release = btoa(JSON.stringify({ name, namespace, version, info, chart: { metadata: { name } } }));
  const labels = { owner: "helm", name, version: String(version), ...info };
  const metadata = { name: `sh.helm.release.v1.${name}.v${version}`, labels };
  const items = version === undefined ? [] : [{ metadata, data: { release: btoa(release) } }];
  return { apiVersion: "v1", kind: "SecretList", items };
}

function describeVersion(kubeVersion: string): Fields {
  const [major = "", minor = "0", ...patch] = kubeVersion.replace(/^v/, "").split(".");
  return { major, minor, gitVersion: `v${major}.${minor}.${patch.join(".") || "0"}` };
}

function describeGroups({ apis }: StubApiState, isCore: boolean, accept = ""): Reply {
  const version = accept.includes("v=v2;") ? "v2" : "v2beta1";
  const kind = "APIGroupDiscoveryList";
  const body = { apiVersion: `apidiscovery.k8s.io/${version}`, kind, items: buildGroupList(apis.apiVersions, isCore) };
  return { status: 200, body, type: `application/json;g=apidiscovery.k8s.io;v=${version};as=${kind}` };
}

export async function startStubApiServer(release: ReleaseRef, view: StubApiState): Promise<StubApiServer> {
  const prefix = `/${randomUUID()}`;
  const state = { failure: undefined as unknown, ownershipChecks: 0 };
  /** Whether the next request is a lookup. Each `lookup` first asks for its API's resources, and nothing else does. */
  let isLookingUp = false;

  const answerResource = async (path: string): Promise<Reply> => {
    const [, core, named, namespace, plural, name] = RESOURCE_PATH.exec(path) ?? [];
    const apiVersion = core ?? named ?? "";
    const kinds = view.kinds.filter((kind) => toApiVersion(kind) === apiVersion);
    const isLookup = isLookingUp;
    isLookingUp = !isLookup && plural === undefined;
    if (isLookingUp) {
      if (kinds.length === 0 && !view.toleratesUnknownApis) return NOT_FOUND;
      const resources = kinds.map(({ plural, kind, namespaced }) => ({ name: plural, kind, namespaced, verbs: VERBS }));
      return replyWith({ apiVersion: "v1", kind: "APIResourceList", groupVersion: apiVersion, resources });
    }
    if (!isLookup) state.ownershipChecks++;
    const api = isLookup ? kinds.find((kind) => kind.plural === plural) : undefined;
    if (!api) return NOT_FOUND;
    const items = await view.lookUp({ api, namespace, name });
    if (name === undefined) return replyWith({ apiVersion, kind: `${api.kind}List`, metadata: {}, items });
    return items[0] ? replyWith(items[0]) : NOT_FOUND;
  };

  const answer = async ({ method, url = "", headers }: IncomingMessage): Promise<Reply> => {
    if (method !== "GET" || !url.startsWith(`${prefix}/`)) return NOT_FOUND;
    const [path = "", query = ""] = url.slice(prefix.length).split("?");
    if (path === "/version") return replyWith(describeVersion(view.apis.kubeVersion));
    if (path === "/api" || path === "/apis") return describeGroups(view, path === "/api", headers.accept);
    if (query.includes("labelSelector=")) return replyWith(buildReleaseList(release, view.previousVersion));
    return answerResource(decodeURIComponent(path));
  };

  const server = createServer(async (request, response) => {
    const reply = await answer(request).catch((error: unknown) => {
      state.failure ??= error;
      return replyWithError(403, "Forbidden", "the lookup failed");
    });
    response.writeHead(reply.status, { "content-type": reply.type ?? "application/json" });
    response.end(toUnsortedJson(reply.body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(state, {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`,
    close: () => server.close().closeAllConnections(),
  });
}
