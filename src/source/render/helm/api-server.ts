/**
 * A read-only stand-in for the API server, on loopback, against which Helm does its dry run. It decides which APIs and
 * which earlier revision Helm sees, and it hears every `lookup`. Helm never gets the user's credentials.
 */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { apiVersionOf } from "../../../resource/identity.ts";
import { type Fields, toUnsortedJson } from "../../../resource/json.ts";
import type { ReleaseRef } from "../../../resource/release.ts";
import type { ChartView } from "./chart.ts";
import { listGroups, listResources, type ServedKind } from "./discovery.ts";

export interface StubApiState extends Pick<ChartView, "apis" | "previousVersion" | "lookUp"> {
  readonly kinds: readonly ServedKind[];
  /** A lookup in an API that is not served finds nothing, where it would fail the render. */
  readonly toleratesUnknownApis?: boolean;
}

export interface StubApiServer {
  /** Its path is a secret, so that no other user of this machine can read through it. */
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

const found = (body: Fields): Reply => ({ status: 200, body });

function refuse(code: number, reason: string, message: string): Reply {
  return { status: code, body: { apiVersion: "v1", kind: "Status", status: "Failure", code, reason, message } };
}

const NOT_FOUND = refuse(404, "NotFound", "the server could not find the requested resource");

/** The least that makes Helm render an upgrade to the next revision. */
function listReleases({ name, namespace }: ReleaseRef, version: number | undefined): Fields {
  const info = { status: "deployed" };
  const release = btoa(JSON.stringify({ name, namespace, version, info, chart: { metadata: { name } } }));
  const labels = { owner: "helm", name, version: String(version), ...info };
  const secret = {
    metadata: { name: `sh.helm.release.v1.${name}.v${version}`, labels },
    data: { release: btoa(release) },
  };
  return { apiVersion: "v1", kind: "SecretList", items: version === undefined ? [] : [secret] };
}

function describeVersion(kubeVersion: string): Fields {
  const [major = "", minor = "0", ...patch] = kubeVersion.replace(/^v/, "").split(".");
  return { major, minor, gitVersion: `v${major}.${minor}.${patch.join(".") || "0"}` };
}

function describeGroups({ apis }: StubApiState, isCore: boolean, accept = ""): Reply {
  const version = accept.includes("v=v2;") ? "v2" : "v2beta1";
  const kind = "APIGroupDiscoveryList";
  return {
    ...found({ apiVersion: `apidiscovery.k8s.io/${version}`, kind, items: listGroups(apis.apiVersions, isCore) }),
    type: `application/json;g=apidiscovery.k8s.io;v=${version};as=${kind}`,
  };
}

export async function startStubApiServer(release: ReleaseRef, view: StubApiState): Promise<StubApiServer> {
  const prefix = `/${randomUUID()}`;
  const state = { failure: undefined as unknown, ownershipChecks: 0 };
  /** Each `lookup` first asks for its API's resources, and nothing else does. */
  let isLookingUp = false;

  const answerResource = async (path: string): Promise<Reply> => {
    const [, core, named, namespace, plural, name] = RESOURCE_PATH.exec(path) ?? [];
    const apiVersion = core ?? named ?? "";
    const kinds = view.kinds.filter((kind) => apiVersionOf(kind) === apiVersion);
    const isLookup = isLookingUp;
    isLookingUp = !isLookup && plural === undefined;
    if (isLookingUp)
      return kinds.length > 0 || view.toleratesUnknownApis ? found(listResources(kinds, apiVersion)) : NOT_FOUND;
    if (!isLookup) state.ownershipChecks++;
    const api = isLookup ? kinds.find((kind) => kind.plural === plural) : undefined;
    if (!api) return NOT_FOUND;
    const items = await view.lookUp({ api, namespace, name });
    if (name === undefined) return found({ apiVersion, kind: `${api.kind}List`, metadata: {}, items });
    return items[0] ? found(items[0]) : NOT_FOUND;
  };

  const answer = async ({ method, url = "", headers }: IncomingMessage): Promise<Reply> => {
    if (method !== "GET" || !url.startsWith(`${prefix}/`)) return NOT_FOUND;
    const [path = "", query = ""] = url.slice(prefix.length).split("?");
    if (path === "/version") return found(describeVersion(view.apis.kubeVersion));
    if (path === "/api" || path === "/apis") return describeGroups(view, path === "/api", headers.accept);
    if (query.includes("labelSelector=")) return found(listReleases(release, view.previousVersion));
    return answerResource(decodeURIComponent(path));
  };

  const server = createServer(async (request, response) => {
    const reply = await answer(request).catch((error: unknown) => {
      state.failure ??= error;
      return refuse(403, "Forbidden", "the lookup failed");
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
