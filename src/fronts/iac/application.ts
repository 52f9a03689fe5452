import { randomUUID } from "node:crypto";
import { isEquivalent } from "../../argo/api/application.ts";
import { ANNOTATIONS, APPLICATIONS } from "../../argo/api/names.ts";
import { isAutomated } from "../../argo/api/operation.ts";
import { assessWaitState } from "../../argo/status/wait-state.ts";
import { ignoreNotFound } from "../../client/applications/writes.ts";
import { type App, formatApp } from "../../core/app.ts";
import { getMessage } from "../../core/errors.ts";
import { MINUTE } from "../../core/units.ts";
import { type Application, type ApplyApplicationOptions, type Client, FairleadError } from "../../index.ts";
import {
  type ApplyResult,
  hasTimedOut,
  isUnfinished,
  type ProviderContext,
  protectPreexisting,
  warnIfTakenOver,
} from "./lifecycle.ts";
import { type DeclaredMetadata, mergeMetadata } from "./metadata.ts";
import { refuseIfMoved } from "./moved.ts";
import { getInstance } from "./object.ts";

export { DEFAULT_NAMESPACE } from "../../argo/api/names.ts";

export const DEFAULT_TIMEOUT = 5 * MINUTE;

export interface DesiredApplication extends Omit<ApplyApplicationOptions, "signal" | "merge"> {
  readonly namespace: string;
  readonly timeout: number;
  readonly wait?: boolean;
  /** Ask for a sync after each write. */
  readonly sync?: boolean;
  readonly failedPhaseRetryLimit?: number;
  /** The mark that the create put on the Application, if there was one. */
  readonly instance?: string;
  /** The labels and annotations that the state had. */
  readonly previous?: DeclaredMetadata;
  /** Gives the spec to write over a live one, where `spec` cannot express every field. */
  mergeSpec?(live: Application["spec"]): Application["spec"];
}

export interface ObservedApplication {
  readonly application: Application;
  /** The outcome of the last wait, or `applied` if there was none. */
  readonly outcome?: string;
}

type Applied = ApplyResult<ObservedApplication>;

/** Whether an Application has this spec. Argo CD drops what is false or empty, but an empty `automated` counts. */
export function hasSpec(found: Application, spec: Application["spec"]): boolean {
  return isEquivalent(spec, found.spec) && isAutomated({ ...found, spec }) === isAutomated(found);
}

async function readIfPresent({ name, namespace }: App, { connect, signal }: ProviderContext) {
  return ignoreNotFound((await connect()).getApplication({ name, namespace, signal }));
}

async function requestSync(client: Client, desired: DesiredApplication, signal?: AbortSignal): Promise<string> {
  const { automated, syncOptions } = desired.spec.syncPolicy ?? {};
  const prune = automated?.prune || syncOptions?.includes("Prune=true");
  const request = { name: desired.name, namespace: desired.namespace, prune, supersede: true, signal };
  return (await client.syncApplication(request)).operationId;
}

/** Writes the Application, and then syncs and waits if it is asked to. It rejects only if nothing was written. */
export async function updateApplication(desired: DesiredApplication, call: ProviderContext): Promise<Applied> {
  const { name, namespace, timeout, failedPhaseRetryLimit, instance } = desired;
  const { signal, onWarning } = call;
  const client = await call.connect();
  let application: Application | undefined;
  try {
    const annotations = { ...desired.annotations, ...(instance && { [ANNOTATIONS.instance]: instance }) };
    const merge = (live: Application) => ({
      ...mergeMetadata(live.metadata, desired.previous, { labels: desired.labels, annotations }),
      spec: desired.mergeSpec?.(live.spec) ?? desired.spec,
    });
    application = await client.applyApplication({ ...desired, annotations, merge, signal });
    const operationId = desired.sync ? await requestSync(client, desired, signal) : undefined;
    if (!desired.wait) return { observed: { application, outcome: "applied" } };
    const waiting = { name, namespace, timeout, failedPhaseRetryLimit, operationId, signal };
    const { message, ...observed } = await client.waitForApplication(waiting);
    if (observed.outcome === "suspended") onWarning(message);
    return { observed, problem: isUnfinished(observed.outcome) ? message : undefined };
  } catch (error) {
    if (hasTimedOut(error) && application)
      return { observed: { application, outcome: "timed-out" }, problem: getMessage(error) };
    if (hasTimedOut(error)) throw error;
    const title = `Application ${formatApp(desired)}`;
    // A write that was cut off may have gone through.
    if (signal?.aborted)
      application = await readIfPresent(desired, { ...call, signal: undefined }).catch(() => application);
    if (application?.metadata.deletionTimestamp && signal?.aborted) {
      throw new FairleadError("failed", `Nothing was written, as ${title} is still being deleted.`);
    }
    if (!application) throw error;
    const interrupted = `The wait for ${title} was interrupted. The controller goes on with it.`;
    const [outcome, problem] = signal?.aborted ? ["interrupted", interrupted] : ["failed", getMessage(error)];
    return { observed: { application, outcome }, problem };
  }
}

/** Creates the Application, and is safe to repeat. `mayTake` says whether one that exists is this resource's. */
export async function createApplication(
  desired: DesiredApplication,
  call: ProviderContext & { mayTake(found: Application): boolean; readonly remedy: string },
): Promise<Applied> {
  const found = await readIfPresent(desired, call);
  if (!found) await refuseIfMoved(APPLICATIONS, desired, call);
  const staying = found?.metadata.deletionTimestamp ? undefined : found;
  if (staying && !call.mayTake(staying)) {
    const sentence = `Application ${formatApp(desired)} already exists, with another spec.`;
    throw new FairleadError("refused", `${sentence} ${call.remedy}`);
  }
  const { history = [], sync, health } = staying?.status ?? {};
  const wasInUse = history.length > 0 || sync?.status === "Synced" || health?.status === "Healthy";
  const marked = { ...desired, instance: randomUUID() };
  const result = await updateApplication(marked, call);
  // The resource that had it before was destroyed at the same time, as happens when one is renamed.
  const wasDeletedMeanwhile = staying !== undefined && result.observed?.outcome === "deleted";
  return wasDeletedMeanwhile ? updateApplication(marked, call) : protectPreexisting(result, wasInUse, call);
}

/** Reads the Application, or undefined if it has gone. A failed wait counts as finished once the app has come right. */
export async function refreshApplication(
  app: App,
  outcome: string | undefined,
  call: ProviderContext,
): Promise<ObservedApplication | undefined> {
  const application = await readIfPresent(app, call);
  if (application?.metadata.deletionTimestamp) return { application, outcome: "deleted" };
  if (!application || !isUnfinished(outcome)) return application && { application, outcome };
  const { state } = assessWaitState(application);
  return { application, outcome: state === "succeeded" || state === "suspended" ? state : outcome };
}

type Deletion = App & Pick<DesiredApplication, "instance" | "wait" | "timeout"> & { readonly cascade?: boolean };

export async function destroyApplication({ instance, ...options }: Deletion, call: ProviderContext): Promise<void> {
  const found = await readIfPresent(options, call);
  if (!found || warnIfTakenOver(`Application ${formatApp(options)}`, instance, getInstance(found), call)) return;
  await (await call.connect()).deleteApplication({ ...options, signal: call.signal });
}
