import { hasStatus } from "../cluster/api-error.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { formatApp } from "../resource/app.ts";
import { formatDuration } from "../resource/duration.ts";
import { FairleadError } from "../resource/errors.ts";
import { withoutCredentials } from "../source/render/url.ts";
import type { Application } from "./application.ts";
import { CONTROLLER_TIMEOUT } from "./asking.ts";
import { compareAndSwap, type Edit } from "./editing.ts";
import { ANNOTATIONS, APPLICATIONS, isBookkeeping, isCascading, RESOURCES_FINALIZER } from "./names.ts";
import { addressOf, asApplication, follow, readApplication } from "./reading.ts";
import {
  ApplicationNotFoundError,
  type ApplyApplicationOptions,
  ControllerTimeoutError,
  type DeleteApplicationOptions,
} from "./requests.ts";
import { startClock, type Timed } from "./wait.ts";

/* What an Application's author does: making, changing and deleting it. */

const AUTHOR = "fairlead-author";

export function ifFound<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch((error) => (error instanceof ApplicationNotFoundError ? undefined : Promise.reject(error)));
}

function whyItStays({ metadata, status }: Application): string {
  const failure = status?.conditions?.find(({ type }) => type === "DeletionError")?.message;
  const progress = status?.health?.status === "Progressing" ? status.health.message : undefined;
  const advice = `Check that a controller runs for namespace ${metadata.namespace}.`;
  return withoutCredentials(
    failure ?? progress ?? `It has the finalizers ${metadata.finalizers?.join(", ")}. ${advice}`,
  );
}

async function awaitAbsence(
  cluster: Cluster,
  first: Application,
  options: DeleteApplicationOptions & Timed,
): Promise<void> {
  const { timeout, elapsed } = startClock(options, CONTROLLER_TIMEOUT);
  const check = (application: Application | undefined): true | undefined => {
    if (!application || application.metadata.uid !== first.metadata.uid) return true;
    if (timeout === 0 || elapsed() < timeout) return undefined;
    const sentence = `Application ${formatApp(first.metadata)} is still being deleted after ${formatDuration(timeout)}.`;
    throw new ControllerTimeoutError(`${sentence}\n${whyItStays(application)}`);
  };
  await follow(cluster, first, check, options.signal);
}

export async function applyApplication(
  cluster: Cluster,
  options: ApplyApplicationOptions & Timed,
): Promise<Application> {
  const { spec, labels = {}, signal } = options;
  const { name, namespace } = addressOf(options);
  // The spec may need a commit that the controller has yet to poll.
  const annotations = { ...options.annotations, [ANNOTATIONS.refresh]: "normal" };
  const found = await ifFound(readApplication(cluster, options));
  if (found && !found.metadata.deletionTimestamp) {
    const editsFor = ({ metadata }: Application): Edit[] => {
      const kept = Object.entries(metadata.annotations ?? {}).filter(([key]) => isBookkeeping(key));
      return [
        { op: "add", path: "/spec", value: spec },
        { op: "add", path: "/metadata/labels", value: labels },
        { op: "add", path: "/metadata/annotations", value: { ...Object.fromEntries(kept), ...annotations } },
      ];
    };
    return compareAndSwap(cluster, options, editsFor, AUTHOR);
  }
  if (found) await awaitAbsence(cluster, found, options);
  const { group, version, kind } = APPLICATIONS;
  const manifest = {
    apiVersion: `${group}/${version}`,
    kind,
    metadata: { name, namespace, labels, annotations },
    spec,
  };
  try {
    return asApplication(await cluster.create(APPLICATIONS, manifest, { signal, fieldManager: AUTHOR }));
  } catch (error) {
    // It was made meanwhile, perhaps by this very request, whose reply was lost.
    if (hasStatus(error, 409)) return applyApplication(cluster, options);
    if (!hasStatus(error, 404)) throw error;
    throw new FairleadError("failed", `There is no namespace ${namespace} for the Application ${name} to be in.`);
  }
}

export async function deleteApplication(cluster: Cluster, options: DeleteApplicationOptions & Timed): Promise<void> {
  const { cascade = true, wait, signal } = options;
  const editsFor = ({ metadata: { finalizers = [], deletionTimestamp } }: Application): Edit[] => {
    // The server takes no new finalizer once a deletion has begun.
    if (cascade === finalizers.some(isCascading) || (cascade && deletionTimestamp)) return [];
    const value = cascade ? [...finalizers, RESOURCES_FINALIZER] : finalizers.filter((each) => !isCascading(each));
    return [{ op: "add", path: "/metadata/finalizers", value }];
  };
  const application = await ifFound(compareAndSwap(cluster, options, editsFor));
  if (!application) return;
  const { uid, resourceVersion } = application.metadata;
  try {
    // A set or a parent app may put the finalizer back, and the objects would go after all.
    await cluster.delete(addressOf(options), { signal, uid, resourceVersion: cascade ? undefined : resourceVersion });
  } catch (error) {
    if (cascade || !hasStatus(error, 409)) throw error;
    return deleteApplication(cluster, options);
  }
  if (wait) await awaitAbsence(cluster, application, options);
}
