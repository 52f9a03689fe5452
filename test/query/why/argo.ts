import { installCrds } from "../../../src/controller/install/crds.ts";
import type { Application, KubeObject } from "../../../src/index.ts";
import { byFairlead } from "../../client/applications/samples.ts";
import type { TestApp } from "../../support/app.ts";
import { object } from "../../support/objects.ts";

export async function createIfAbsent(app: TestApp, shared: KubeObject) {
  await app.create(shared).catch((error) => {
    if (error.reason !== "AlreadyExists") throw error;
  });
}

/** An object of the source, and how far Argo CD has come with it. */
export interface Item {
  readonly object: KubeObject;
  /** The operation's result. With one, the object is live unless it was refused. */
  readonly result?: { readonly hookPhase: string; readonly status?: string; readonly message?: string };
  /** More fields of its entry in `status.resources`. */
  readonly entry?: object;
}

export const awaited = (target: KubeObject): Item => ({ object: target, result: { hookPhase: "Running" } });
export const done = (target: KubeObject): Item => ({ object: target, result: { hookPhase: "Succeeded" } });
export const pending = (target: KubeObject, entry?: object): Item => ({ object: target, entry });
export const refused = (target: KubeObject, message: string): Item => ({
  object: target,
  result: { hookPhase: "Failed", status: "SyncFailed", message },
});

const isApplied = ({ result }: Item) => result !== undefined && result.status !== "SyncFailed";
const hookOf = ({ object: { metadata } }: Item) => metadata.annotations?.["argocd.argoproj.io/hook"];

function identityOf({ object: { apiVersion, kind, metadata } }: Item) {
  const [version, group] = apiVersion.split("/").reverse();
  return { group, version, kind, name: metadata.name };
}

function statusOf(items: readonly Item[], namespace: string, operation: object) {
  const resources = items
    .filter((item) => !hookOf(item) || isApplied(item))
    .map((item) => ({
      ...identityOf(item),
      ...(!/Class$|Configuration$/.test(item.object.kind) && { namespace }),
      ...(hookOf(item) ? { hook: true } : { status: isApplied(item) ? "Synced" : "OutOfSync" }),
      syncWave: Number(item.object.metadata.annotations?.["argocd.argoproj.io/sync-wave"]) || undefined,
      ...item.entry,
    }));
  const results = items
    .filter(({ result }) => result)
    .map((item) => ({
      group: "",
      ...JSON.parse(JSON.stringify(identityOf(item))),
      namespace,
      hookType: hookOf(item),
      syncPhase: hookOf(item) ?? "Sync",
      ...(!hookOf(item) && { status: "Synced" }),
      ...item.result,
    }));
  const first = results.find(({ hookPhase }) => hookPhase === "Running");
  const reason = first?.hookType ? "completion of hook" : "healthy state of";
  const operationState = {
    operation: { sync: { revision: "4f2a9c1" } },
    phase: "Running",
    message: first && `waiting for ${reason} ${first.group}/${first.kind}/${first.name}`,
    startedAt: new Date().toISOString(),
    syncResult: { revision: "4f2a9c1", resources: results },
    ...operation,
  };
  return { sync: { status: "OutOfSync" }, health: { status: "Progressing" }, resources, operationState };
}

interface Variation {
  readonly metadata?: object;
  readonly operation?: object;
  readonly conditions?: readonly object[];
  readonly destination?: object;
  /** Marks the status as written by Fairlead's controller instead. */
  readonly asFairlead?: boolean;
}

/** Leaves the cluster and the Application `shop` as Argo CD would, part of the way through a sync. */
export async function syncAsArgo(app: TestApp, items: readonly Item[], variation: Variation = {}) {
  const {
    metadata,
    operation = {},
    conditions,
    destination = { server: "https://kubernetes.default.svc" },
  } = variation;
  await installCrds(app.admin);
  await app.create(...items.filter(isApplied).map((item) => item.object));
  const source = { repoURL: "https://git.example.com/shop.git", path: "k8s" };
  const spec = { project: "default", source, destination: { ...destination, namespace: app.namespace } };
  const status = { ...statusOf(items, app.namespace, operation), conditions };
  const fields = { metadata: { name: "shop", ...metadata }, spec, status };
  const application = object("argoproj.io/v1alpha1", "Application", "shop", fields);
  await app.create(variation.asFairlead ? byFairlead(application as Application) : application);
}
