/** Which pods are an Application's, and which of their containers have a log. */
import type { Application } from "../../../argo/api/application.ts";
import { parseApplicationStatus } from "../../../argo/api/schema.ts";
import { isListBehind } from "../../../argo/hazards/resources.ts";
import { listResources } from "../../../argo/ownership.ts";
import { type ObjectRef, splitApiVersion, toKey, toRef } from "../../../core/identity.ts";
import { getIn, getList, getNumber, getText } from "../../../core/json.ts";
import type { KubeObject } from "../../../core/object.ts";
import { ignoreForbidden } from "../../../kube/cache/snapshot.ts";
import type { LiveScope } from "../live-objects.ts";
import type { ApplicationLogOptions } from "../options.ts";

/** Longer than any real chain of owners, which may also be a cycle. */
const MAX_OWNERS = 8;

/** One run of one container. */
export interface ContainerRun {
  readonly id: string;
  readonly namespace: string;
  readonly pod: string;
  readonly container: string;
  readonly isRunning: boolean;
}

/** The objects that the status lists, and the hooks of the last sync or all that a running one deploys. */
export function listRoots(application: Application): ObjectRef[] {
  const results = parseApplicationStatus(application.status).operationState?.syncResult?.resources ?? [];
  const isBehind = isListBehind(application);
  const more = results.flatMap(({ hookType, group = "", kind, namespace, name }) =>
    hookType || isBehind ? { group, kind, namespace: namespace || undefined, name } : [],
  );
  return [...listResources(application), ...more];
}

export function matchesResource(ref: ObjectRef, { group, kind, namespace, name }: Partial<ObjectRef> = {}): boolean {
  const isKind = !kind || kind.toLowerCase() === ref.kind.toLowerCase();
  return (
    isKind &&
    (!group || group === ref.group) &&
    (!namespace || namespace === ref.namespace) &&
    (!name || name === ref.name)
  );
}

/** Builds the test of whether a pod belongs to one of the roots, through any chain of owners, and to `resource`. */
export function createPodTest(
  { cluster, signal }: Pick<LiveScope, "cluster" | "signal">,
  resource: ApplicationLogOptions["resource"],
) {
  const owners = new Map<string, Promise<KubeObject | undefined>>();
  const listOwners = async (object: KubeObject, roots: ReadonlySet<string>, depth: number): Promise<ObjectRef[]> => {
    const references = object.metadata.ownerReferences ?? [];
    const owner = references.find(({ controller }) => controller) ?? references[0];
    if (!owner || depth === MAX_OWNERS) return [];
    const { group } = splitApiVersion(owner.apiVersion);
    const api = (await cluster.readCatalog({ signal })).find({ group, kind: owner.kind });
    const namespace = api?.namespaced === false ? undefined : object.metadata.namespace;
    const ref = { group, kind: owner.kind, namespace, name: owner.name };
    if (!api || roots.has(toKey(ref))) return [ref];
    const reading = owners.get(owner.uid) ?? ignoreForbidden(cluster.get({ ...ref, api }, { signal }));
    owners.set(owner.uid, reading);
    const found = await reading;
    return [ref, ...(found ? await listOwners(found, roots, depth + 1) : guessDeployment(object, ref))];
  };
  return async (pod: KubeObject, roots: ReadonlySet<string>): Promise<boolean> => {
    const chain = [toRef(pod), ...(await listOwners(pod, roots, 0))];
    return chain.some((ref) => roots.has(toKey(ref))) && chain.some((ref) => matchesResource(ref, resource));
  };
}

/** The Deployment of a ReplicaSet that may not be read, whose name is the Deployment's and the pod's hash. */
function guessDeployment(pod: KubeObject, owner: ObjectRef): ObjectRef[] {
  const suffix = `-${pod.metadata.labels?.["pod-template-hash"]}`;
  if (owner.kind !== "ReplicaSet" || !owner.name.endsWith(suffix)) return [];
  return [{ ...owner, kind: "Deployment", name: owner.name.slice(0, -suffix.length) }];
}

export function listContainerNames(pod: KubeObject): string[] {
  const all = ["initContainers", "containers", "ephemeralContainers"].flatMap((list) => getList(pod, "spec", list));
  return all.flatMap((each) => getText(each, "name") ?? []);
}

/** The runs of a pod's containers that have a log. One that waits to restart still has that of its last run. */
export function listRuns(
  pod: KubeObject,
  wanted: Pick<ApplicationLogOptions, "container" | "previous">,
): ContainerRun[] {
  const { namespace = "", name = "", uid } = pod.metadata;
  const lists = ["initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"];
  return lists
    .flatMap((list) => getList(pod, "status", list))
    .flatMap((status) => {
      const container = getText(status, "name") ?? "";
      const isRunning = getIn(status, "state", "running") !== undefined;
      const hasPrevious = getIn(status, "lastState", "terminated") !== undefined;
      const hasLog = hasPrevious || (!wanted.previous && (isRunning || getIn(status, "state", "terminated")));
      if (!hasLog || (wanted.container && wanted.container !== container)) return [];
      const id = `${uid} ${container} ${getNumber(status, "restartCount") ?? 0}`;
      return { id, namespace, pod: name, container, isRunning };
    });
}
