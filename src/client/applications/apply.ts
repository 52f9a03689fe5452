import type { Application } from "../../argo/api/application.ts";
import { ANNOTATIONS, APPLICATIONS, isBookkeeping, isCascading, RESOURCES_FINALIZER } from "../../argo/api/names.ts";
import { formatApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import { formatDuration } from "../../core/units.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import {
  ApplicationNotFoundError,
  readApplication,
  toApplication,
  toApplicationAddress,
  watchApplicationUntil,
} from "../../query/applications.ts";
import { withoutCredentials } from "../../source/url.ts";
import { type ApplicationEdit, CONTROLLER_TIMEOUT, compareAndSwap } from "./operations.ts";
import { type ApplyApplicationOptions, ControllerTimeoutError, type DeleteApplicationOptions } from "./options.ts";
import { type DeadlineOptions, startClock } from "./wait.ts";

/* What an Application's author does: making, changing and deleting it. */

const AUTHOR_MANAGER = "fairlead-author";

export function ignoreNotFound<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch((error) => (error instanceof ApplicationNotFoundError ? undefined : Promise.reject(error)));
}

function explainPendingDeletion({ metadata, status }: Application): string {
  const failure = status?.conditions?.find(({ type }) => type === "DeletionError")?.message;
  const progress = status?.health?.status === "Progressing" ? status.health.message : undefined;
  const advice = `Check that a controller runs for namespace ${metadata.namespace}.`;
  return withoutCredentials(
    failure ?? progress ?? `It has the finalizers ${metadata.finalizers?.join(", ")}. ${advice}`,
  );
}

async function waitUntilDeleted(
  cluster: Cluster,
  first: Application,
  options: DeleteApplicationOptions & DeadlineOptions,
): Promise<void> {
  const { timeout, elapsed } = startClock(options, CONTROLLER_TIMEOUT);
  const check = (application: Application | undefined): true | undefined => {
    if (!application || application.metadata.uid !== first.metadata.uid) return true;
    if (timeout === 0 || elapsed() < timeout) return undefined;
    const sentence = `Application ${formatApp(first.metadata)} is still being deleted after ${formatDuration(timeout)}.`;
    throw new ControllerTimeoutError(`${sentence}\n${explainPendingDeletion(application)}`);
  };
  await watchApplicationUntil(cluster, first, check, options.signal);
}

export async function applyApplication(
  cluster: Cluster,
  options: ApplyApplicationOptions & DeadlineOptions,
): Promise<Application> {
  const { spec, labels = {}, signal } = options;
  const { name, namespace } = toApplicationAddress(options);
  // The spec may need a commit that the controller has yet to poll.
  const annotations = { ...options.annotations, [ANNOTATIONS.refresh]: "normal" };
  const found = await ignoreNotFound(readApplication(cluster, options));
  if (found && !found.metadata.deletionTimestamp) {
    const planEdits = ({ metadata }: Application): ApplicationEdit[] => {
      const kept = Object.entries(metadata.annotations ?? {}).filter(([key]) => isBookkeeping(key));
      return [
        { op: "add", path: "/spec", value: spec },
        { op: "add", path: "/metadata/labels", value: labels },
        { op: "add", path: "/metadata/annotations", value: { ...Object.fromEntries(kept), ...annotations } },
      ];
    };
    return compareAndSwap(cluster, options, planEdits, AUTHOR_MANAGER);
  }
  if (found) await waitUntilDeleted(cluster, found, options);
  const { group, version, kind } = APPLICATIONS;
  const manifest = {
    apiVersion: `${group}/${version}`,
    kind,
    metadata: { name, namespace, labels, annotations },
    spec,
  };
  try {
    return toApplication(await cluster.create(APPLICATIONS, manifest, { signal, fieldManager: AUTHOR_MANAGER }));
  } catch (error) {
    // It was made meanwhile, perhaps by this very request, whose reply was lost.
    if (hasStatus(error, 409)) return applyApplication(cluster, options);
    if (!hasStatus(error, 404)) throw error;
    throw new FairleadError("failed", `There is no namespace ${namespace} for the Application ${name} to be in.`);
  }
}

export async function deleteApplication(
  cluster: Cluster,
  options: DeleteApplicationOptions & DeadlineOptions,
): Promise<void> {
  const { cascade = true, wait, signal } = options;
  const planEdits = ({ metadata: { finalizers = [], deletionTimestamp } }: Application): ApplicationEdit[] => {
    // The server takes no new finalizer once a deletion has begun.
    if (cascade === finalizers.some(isCascading) || (cascade && deletionTimestamp)) return [];
    const value = cascade ? [...finalizers, RESOURCES_FINALIZER] : finalizers.filter((each) => !isCascading(each));
    return [{ op: "add", path: "/metadata/finalizers", value }];
  };
  const application = await ignoreNotFound(compareAndSwap(cluster, options, planEdits));
  if (!application) return;
  const { uid, resourceVersion } = application.metadata;
  try {
    // A set or a parent app may put the finalizer back, and the objects would go after all.
    await cluster.delete(toApplicationAddress(options), {
      signal,
      uid,
      resourceVersion: cascade ? undefined : resourceVersion,
    });
  } catch (error) {
    if (cascade || !hasStatus(error, 409)) throw error;
    return deleteApplication(cluster, options);
  }
  if (wait) await waitUntilDeleted(cluster, application, options);
}
