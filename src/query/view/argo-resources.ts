/** An Application's objects in the shapes of Argo CD's API, with no Secret's value in them. */
import type { Application, HealthStatus } from "../../argo/api/application.ts";
import { toResourceKey } from "../../argo/status/results.ts";
import { splitApiVersion, toKey, toRef } from "../../core/identity.ts";
import { type Fields, getFields, getText, parseJson, toUnsortedJson } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { inspect } from "../../engine/watch/inspect.ts";
import { toHealthStatus } from "../../health/rollup.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import { EVENTS } from "../../kube/endpoints.ts";
import { uniteEntries } from "../../plan/apply/managed-fields.ts";
import { MANAGER } from "../../plan/apply/migration.ts";
import type { Difference } from "../../plan/diff/difference.ts";
import { maskCredentials } from "../../source/url.ts";
import { listRoots } from "../inspect/logs/pods.ts";
import { maskObjects } from "../inspect/manifests.ts";
import type { RenderedSources } from "./access.ts";
import { type AppSnapshot, readLiveObjects, toSyncTarget } from "./app-detail.ts";
import { loadRedactor } from "./display.ts";
import { maskHelmChanges, maskHelmSecrets } from "./helm-values.ts";
import type { QueryScope } from "./live-query.ts";
import { reviewSources } from "./preview.ts";

/** The kinds that controllers make for an app's objects, each after those that may own it. */
const MADE_KINDS = [
  { group: "apps", kind: "ReplicaSet" },
  { group: "apps", kind: "ControllerRevision" },
  { group: "batch", kind: "Job" },
  { group: "", kind: "Pod" },
  { group: "discovery.k8s.io", kind: "EndpointSlice" },
];

/** The Application's live objects, and those that have been made for them. */
async function readTreeObjects({ stored }: AppSnapshot, scope: QueryScope) {
  if (!stored?.application || !stored.destination) return undefined;
  const [target, { signal }] = [toSyncTarget(stored, scope), scope];
  const catalog = await target.cluster.readCatalog({ signal });
  const refs = listRoots(stored.application).map((ref) =>
    catalog.find(ref)?.namespaced === false ? { ...ref, namespace: undefined } : ref,
  );
  const roots = await readLiveObjects(
    target,
    refs.filter((ref) => !target.forbids?.(ref)),
    signal,
  );
  const namespaces = [...new Set(roots.flatMap(({ metadata }) => metadata.namespace ?? []))];
  const lists = MADE_KINDS.flatMap((kind) => catalog.find(kind) ?? []).flatMap((api) =>
    namespaces.map((namespace) => ignoreForbidden(target.cluster.list({ api, namespace }, { signal }))),
  );
  const uids = new Set(roots.map(({ metadata }) => metadata.uid));
  const made = (await Promise.all(lists))
    .flatMap((list) => list?.items ?? [])
    .filter(
      ({ metadata }) =>
        !uids.has(metadata.uid) && metadata.ownerReferences?.some(({ uid }) => uids.has(uid)) && uids.add(metadata.uid),
    );
  return { application: stored.application, target, roots, made };
}

function toResourceNode(object: KubeObject, health: { status?: HealthStatus; message?: string } | undefined) {
  const { namespace, uid, resourceVersion, creationTimestamp, ownerReferences } = object.metadata;
  const parentRefs = ownerReferences?.map(({ apiVersion, kind, name, uid }) => ({
    ...splitApiVersion(apiVersion),
    kind,
    namespace,
    name,
    uid,
  }));
  const { version } = splitApiVersion(object.apiVersion);
  return { ...toRef(object), version, uid, parentRefs, resourceVersion, createdAt: creationTimestamp, health };
}

export async function readResourceTree(snapshot: AppSnapshot, scope: QueryScope) {
  const found = await readTreeObjects(snapshot, scope);
  if (!found) return [];
  const { application, target, roots, made } = found;
  const pods = made.filter(({ kind }) => kind === "Pod").map(toRef);
  const [inspections, redact] = await Promise.all([
    inspect(target.cluster, pods, { labelSelector: "", judgeSkipped: true, signal: scope.signal }),
    loadRedactor(snapshot, target, [], scope.signal),
  ]);
  const healths = new Map([
    ...(application.status?.resources ?? []).map((each) => [toResourceKey(each), each.health] as const),
    ...inspections.map(({ ref, verdict: { state, message } }) => {
      const status = toHealthStatus(state, { hasGrace: false });
      return [toKey(ref), { status, message: status === "Healthy" ? undefined : redact(message) }] as const;
    }),
  ]);
  return [...roots, ...made].map((object) => toResourceNode(object, healths.get(toKey(toRef(object)))));
}

/** The events of the Application itself, or of the object in its tree that `isWanted` picks. Undefined if there is none such. */
export async function readEvents(
  snapshot: AppSnapshot,
  isWanted: ((object: KubeObject) => boolean) | undefined,
  scope: QueryScope,
) {
  const { stored } = snapshot;
  const tree = isWanted && (await readTreeObjects(snapshot, scope));
  const about = isWanted ? [tree?.roots, tree?.made].flatMap((each) => each ?? []).find(isWanted) : stored?.application;
  if (!stored || !about) return undefined;
  const { namespace = "default", uid } = about.metadata;
  const collection = { api: EVENTS, namespace, fieldSelector: `involvedObject.uid=${uid}` };
  const [{ items }, redact] = await Promise.all([
    (tree?.target.cluster ?? scope.watch(stored.home)).list(collection, { signal: scope.signal }),
    tree ? loadRedactor(snapshot, tree.target, [about], scope.signal) : maskCredentials,
  ]);
  return items.map(({ metadata: { managedFields: _, ...metadata }, ...event }) => ({
    ...event,
    metadata,
    message: redact(getText(event, "message") ?? ""),
  }));
}

/** An object as it is declared and as it is live, with the two sides of its diff. */
export interface ManagedResource extends Pick<Difference, "ref" | "before" | "after"> {
  readonly target?: KubeObject;
  readonly live?: KubeObject;
  readonly isHook: boolean;
  readonly isModified: boolean;
  /** The fields that Fairlead has applied, as `managedFields` has them. */
  readonly appliedFields: Fields;
}

export async function readManagedResources(
  sources: RenderedSources,
  application: Application,
  signal: AbortSignal,
): Promise<ManagedResource[]> {
  const { differences, kept, state, redact } = await reviewSources(sources, application, signal);
  const byKey = new Map(differences.map((each) => [toKey(each.ref), each]));
  const declared = new Map(state.manifests.map((each) => [each.key, each]));
  const refs = new Map([...state.manifests, ...differences, ...kept].map(({ ref }) => [toKey(ref), ref]));
  const show = (object: KubeObject | undefined) => object && maskObjects([object], [], redact)[0];
  return [...refs].map(([key, ref]) => {
    const [difference, manifest, live] = [byKey.get(key), declared.get(key), show(state.live.get(key))];
    const { before, after } = maskHelmChanges(difference ?? { before: live, after: live });
    const states = { ...maskHelmSecrets({ target: show(manifest?.object), live }), before, after };
    const entries = state.live.get(key)?.metadata.managedFields?.filter(({ manager }) => manager === MANAGER) ?? [];
    const appliedFields = getFields(parseJson(redact(toUnsortedJson(uniteEntries(entries)))));
    return {
      ref,
      ...states,
      appliedFields,
      isHook: Boolean(manifest?.placement.hook),
      isModified: difference !== undefined,
    };
  });
}
