import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { inject, onTestFinished, vi } from "vitest";
import type { KubeObject } from "../../src/core/object.ts";
import type { Cluster, Endpoint, WatchEvent } from "../../src/kube/cluster.ts";
import { type OpenClusterOptions, openCluster } from "../../src/kube/connect.ts";
import { loadRestConfig } from "../../src/kube/kubeconfig/resolve.ts";
import { type Fault, type Hook, type ProxyOptions, startProxy } from "../support/proxy.ts";

const core = (kind: string, plural: string): Endpoint => ({ group: "", version: "v1", kind, plural });
export const CONFIG_MAPS = core("ConfigMap", "configmaps");
export const NAMESPACES = core("Namespace", "namespaces");
export const ACCOUNTS = core("ServiceAccount", "serviceaccounts");
const SELF_REVIEWS = {
  group: "authentication.k8s.io",
  version: "v1",
  kind: "SelfSubjectReview",
  plural: "selfsubjectreviews",
};

/** Short pauses between tries, and patience with a busy test machine. */
export const TEST_TIMING = { firstPause: 5, longestPause: 50, firstConnect: 20_000 };

export function closedAfterTest<T extends { close(): unknown }>(resource: T): T {
  onTestFinished(async () => void (await resource.close()));
  return resource;
}

export async function open(kubeconfig = inject("kubeconfig"), options: OpenClusterOptions = {}): Promise<Cluster> {
  const timing = { ...TEST_TIMING, ...options.timing };
  return closedAfterTest(openCluster(await loadRestConfig({ kubeconfig }), { ...options, timing }));
}

export async function proxied(options: ProxyOptions & OpenClusterOptions = {}) {
  const proxy = closedAfterTest(await startProxy(inject("kubeconfig"), options));
  return { proxy, cluster: await open(proxy.kubeconfig, options) };
}

/** One fault for each of the next requests. */
export function inTurn(...faults: Fault[]): Hook {
  return () => faults.shift();
}

export async function newNamespace(cluster: Cluster): Promise<string> {
  const name = `client-${randomUUID().slice(0, 8)}`;
  await cluster.apply(NAMESPACES, { apiVersion: "v1", kind: "Namespace", metadata: { name } });
  return name;
}

/** Its label tells it from the ConfigMap that Kubernetes puts in every namespace. */
export function configMap(namespace: string, name: string, data: Record<string, string> = {}): KubeObject {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace, name, labels: { test: "yes" } }, data };
}

export function configMapsIn(namespace: string) {
  return { api: CONFIG_MAPS, namespace, labelSelector: "test=yes" };
}

export function namesOf(objects: readonly KubeObject[]) {
  return objects.map(({ metadata }) => metadata.name);
}

export async function whoAmI(cluster: Cluster): Promise<unknown> {
  const review = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview", metadata: {} };
  return ((await cluster.create(SELF_REVIEWS, review)).status as { userInfo: unknown }).userInfo;
}

export function eventually(check: () => unknown): Promise<unknown> {
  return vi.waitFor(check, { timeout: 20_000, interval: 10 });
}

/** Watches a namespace's test ConfigMaps, and logs events as `listed a,b` or `changed a`. */
export function follow(cluster: Cluster, namespace: string) {
  const seen: string[] = [];
  const controller = new AbortController();
  const log = (event: WatchEvent) => {
    const objects = event.type === "listing" ? [] : event.type === "listed" ? event.items : [event.object];
    seen.push(`${event.type} ${namesOf(objects)}`.trim());
  };
  const ended = cluster.watch(configMapsIn(namespace), log, controller.signal);
  return { seen, ended, stop: () => controller.abort() };
}

/** A temporary folder with these files in it. A value that is not text or bytes is written as JSON. */
export function folderWith(files: Readonly<Record<string, unknown>>): string {
  const folder = mkdtempSync(join(tmpdir(), "fairlead-client-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    const raw = typeof content === "string" || Buffer.isBuffer(content);
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), raw ? content : JSON.stringify(content), { mode: 0o700 });
  }
  return folder;
}

/** A kubeconfig whose one context, cluster and user are all called `name`. */
export function kubeconfigOf(cluster: object, user: object = {}, name = "test") {
  return {
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster }],
    users: [{ name, user }],
  };
}

export function base64(text = ""): string {
  return Buffer.from(text).toString("base64");
}
