/** The life of a resource that is one object in the cluster, such as an AppProject or a repository's Secret. */
import { randomUUID } from "node:crypto";
import { ANNOTATIONS } from "../../argo/api/names.ts";
import type { Endpoint, ObjectCalls } from "../../client/objects.ts";
import { sleep } from "../../core/abort.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { toApiVersion } from "../../core/identity.ts";
import { type Fields, getNumber } from "../../core/json.ts";
import type { KubeObject, ObjectMeta } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { type ProviderContext, warnIfTakenOver } from "./lifecycle.ts";
import { type DeclaredMetadata, mergeMetadata } from "./metadata.ts";

export { APPLICATION_SETS, PROJECTS } from "../../argo/api/names.ts";
export type { Endpoint } from "../../client/objects.ts";

const POLL_INTERVAL = SECOND / 2;

/** Where a resource's object is, or is to be. */
export interface ObjectLocator {
  readonly api: Endpoint;
  /** How messages name it. It holds no credential. */
  readonly title: string;
  /** The metadata that a new one starts with. */
  readonly metadata: ObjectMeta & { readonly name: string; readonly namespace: string };
  find(objects: ObjectCalls, signal: AbortSignal | undefined): Promise<KubeObject | undefined>;
}

export interface DesiredObject extends DeclaredMetadata {
  /** The labels and annotations that the state had. */
  readonly previous?: DeclaredMetadata;
  /** Gives the fields beside `metadata`, merged over those of the live object. */
  merge(live: KubeObject | undefined): Fields;
}

export function locateObject(api: Endpoint, name: string, namespace: string): ObjectLocator {
  return {
    api,
    title: `${api.kind} ${namespace}/${name}`,
    metadata: { name, namespace },
    find: (objects, signal) => objects.get({ api, name, namespace }, { signal }),
  };
}

/** The mark that a resource's create put on the object. */
export function getInstance({ metadata }: { readonly metadata: DeclaredMetadata }): string | undefined {
  return metadata.annotations?.[ANNOTATIONS.instance];
}

/** Waits until `findObstacle` has nothing to say. A timeout or an interruption reports the last thing that it said. */
export async function waitUntilClear(
  findObstacle: () => Promise<string | undefined>,
  signal: AbortSignal = new AbortController().signal,
): Promise<void> {
  let obstacle = await findObstacle();
  try {
    while (obstacle) {
      await sleep(POLL_INTERVAL, signal);
      obstacle = await findObstacle();
    }
  } catch (error) {
    throw signal.aborted ? new FairleadError("failed", `${getMessage(signal.reason)}\n${obstacle}`) : error;
  }
}

/** Reads the object. One that is being deleted counts as gone, since nothing can keep it. */
export async function readObject(locator: ObjectLocator, call: ProviderContext): Promise<KubeObject | undefined> {
  const found = await locator.find((await call.connect()).objects, call.signal);
  return found?.metadata.deletionTimestamp ? undefined : found;
}

function buildObject(locator: ObjectLocator, live: KubeObject | undefined, desired: DesiredObject): KubeObject {
  const base = live ?? { apiVersion: toApiVersion(locator.api), kind: locator.api.kind, metadata: locator.metadata };
  const metadata = { ...base.metadata, ...mergeMetadata(base.metadata, desired.previous, desired) };
  return { ...base, ...desired.merge(live), metadata };
}

async function writeObject(
  locator: ObjectLocator,
  decide: (live: KubeObject | undefined) => KubeObject,
  { connect, signal }: ProviderContext,
): Promise<KubeObject> {
  const { objects } = await connect();
  const { api, title, metadata } = locator;
  const read = async (): Promise<KubeObject | undefined> => {
    let live: KubeObject | undefined;
    await waitUntilClear(async () => {
      live = await locator.find(objects, signal);
      const { deletionTimestamp, finalizers = [] } = live?.metadata ?? {};
      return deletionTimestamp && `${title} is still being deleted. It has the finalizers ${finalizers.join(", ")}.`;
    }, signal);
    return live;
  };
  try {
    // `decide` always gives an object, so there is one.
    return (await objects.compareAndSwap({ api, read, decide, signal })) as KubeObject;
  } catch (error) {
    const status = getNumber(error, "status");
    if (status === undefined) throw error;
    const advice = status === 404 ? `\nCheck that Fairlead or Argo CD is installed in ${metadata.namespace}.` : "";
    throw new FairleadError("failed", `${title} cannot be written.\n${getMessage(error)}${advice}`);
  }
}

function withInstance(desired: DesiredObject, instance: string | undefined): DesiredObject {
  return instance ? { ...desired, annotations: { ...desired.annotations, [ANNOTATIONS.instance]: instance } } : desired;
}

/**
 * Creates the object, and is safe to repeat. `findConflict` says why one that exists is not this resource's. With no
 * conflict it is taken over, since it may be what a killed run has left.
 */
export async function createObject(
  locator: ObjectLocator,
  desired: DesiredObject,
  findConflict: (found: KubeObject) => string | undefined,
  call: ProviderContext,
): Promise<KubeObject> {
  const instance = randomUUID();
  const decide = (live: KubeObject | undefined): KubeObject => {
    if (live && getInstance(live) !== instance) {
      const conflict = findConflict(live);
      if (conflict) throw new FairleadError("refused", conflict);
      call.onWarning(`${locator.title} was already there as it is declared, and this resource has taken it over.`);
    }
    return buildObject(locator, live, withInstance(desired, instance));
  };
  return writeObject(locator, decide, call);
}

/** Writes the desired fields over the latest version. It makes the object again if that has gone. */
export function updateObject(
  locator: ObjectLocator,
  desired: DesiredObject,
  instance: string | undefined,
  call: ProviderContext,
): Promise<KubeObject> {
  const decide = (live: KubeObject | undefined) =>
    buildObject(locator, live, live ? desired : withInstance(desired, instance));
  return writeObject(locator, decide, call);
}

export interface ObjectDeletion {
  readonly instance: string | undefined;
  /** Rejects if the object must stay. */
  check?(): Promise<void>;
  /** What is to be left in its place, if anything. */
  leave?(live: KubeObject): KubeObject | undefined;
}

/** Deletes the object unless another resource has taken it over. It does not wait for finalizers. */
export async function destroyObject(
  locator: ObjectLocator,
  { instance, check, leave }: ObjectDeletion,
  call: ProviderContext,
): Promise<void> {
  const read = async (): Promise<KubeObject | undefined> => {
    const live = await readObject(locator, call);
    // A state from terraform-provider-argocd has no mark, so any mark is another resource's.
    if (!live || warnIfTakenOver(locator.title, instance ?? "none", getInstance(live), call)) return undefined;
    await check?.();
    return live;
  };
  const { objects } = await call.connect();
  await objects.compareAndSwap({
    api: locator.api,
    read,
    decide: (live) => live && leave?.(live),
    signal: call.signal,
  });
}
