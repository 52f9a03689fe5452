import { randomUUID } from "node:crypto";
import { ANNOTATIONS, isBookkeeping } from "../../argo/api/names.ts";
import { isAutomated } from "../../argo/api/operation.ts";
import { isEquivalent } from "../../argo/status/staleness.ts";
import { assessWaitState } from "../../argo/status/wait-state.ts";
import { ignoreNotFound } from "../../client/applications/apply.ts";
import { formatApp } from "../../core/app.ts";
import { getMessage } from "../../core/errors.ts";
import type { Labels } from "../../core/object.ts";
import { MINUTE } from "../../core/units.ts";
import { type Application, type ApplyApplicationOptions, type Client, FairleadError } from "../../index.ts";
import {
  type ApplyResult,
  type CreateContext,
  hasTimedOut,
  isUnfinished,
  type ProviderContext,
  protectPreexisting,
  warnIfTakenOver,
} from "./lifecycle.ts";

export { DEFAULT_NAMESPACE } from "../../argo/api/names.ts";

export const DEFAULT_TIMEOUT = 5 * MINUTE;

export interface DesiredApplication extends Omit<ApplyApplicationOptions, "signal"> {
  readonly namespace: string;
  readonly timeout: number;
  readonly wait?: boolean;
  /** Ask for a sync after each write. */
  readonly sync?: boolean;
  readonly failedPhaseRetryLimit?: number;
  /** From the create, if there was one. */
  readonly instance?: string;
}

export interface ObservedApplication {
  readonly application: Application;
  /** Of the last wait, or `applied` if there was none. */
  readonly outcome?: string;
}

type Name = Pick<DesiredApplication, "name" | "namespace">;

/** As terraform-provider-argocd has it, keys of Kubernetes's own domain are no drift. */
const OF_KUBERNETES = /^[^/]*kubernetes\.io\//;

/** An Application's labels or annotations, without the undeclared ones that others write. */
export function withoutForeignKeys(live: Labels = {}, declared: Labels = {}): Labels {
  const isOthers = (key: string): boolean => isBookkeeping(key) || (OF_KUBERNETES.test(key) && !(key in declared));
  const kept = Object.entries(live).filter(([key]) => !isOthers(key));
  return Object.fromEntries([...kept, ...Object.entries(declared).filter(([key]) => isBookkeeping(key))]);
}

/** Argo CD drops what is false or empty, but `automated` means something even then. */
export function hasSpec(found: Application, spec: Application["spec"]): boolean {
  return isEquivalent(spec, found.spec) && isAutomated({ ...found, spec }) === isAutomated(found);
}

export function getInstance({ metadata }: Application): string | undefined {
  return metadata.annotations?.[ANNOTATIONS.instance];
}

async function readIfPresent(
  client: Client,
  { name, namespace }: Name,
  signal?: AbortSignal,
): Promise<Application | undefined> {
  return ignoreNotFound(client.getApplication({ name, namespace, signal }));
}

async function requestSync(client: Client, wish: DesiredApplication, signal?: AbortSignal): Promise<string> {
  const { automated, syncOptions } = wish.spec.syncPolicy ?? {};
  const prune = automated?.prune || syncOptions?.includes("Prune=true");
  const request = { name: wish.name, namespace: wish.namespace, prune, supersede: true, signal };
  return (await client.syncApplication(request)).operationId;
}

/** Rejects only if nothing was written. */
export async function updateApplication(
  client: Client,
  wish: DesiredApplication,
  { signal, onWarning }: ProviderContext,
): Promise<ApplyResult<ObservedApplication>> {
  const { name, namespace, timeout, failedPhaseRetryLimit } = wish;
  let application: Application | undefined;
  try {
    const annotations = { ...wish.annotations, ...(wish.instance && { [ANNOTATIONS.instance]: wish.instance }) };
    application = await client.applyApplication({ ...wish, annotations, signal });
    const operationId = wish.sync ? await requestSync(client, wish, signal) : undefined;
    if (!wish.wait) return { facts: { application, outcome: "applied" } };
    const waiting = { name, namespace, timeout, failedPhaseRetryLimit, operationId, signal };
    const { message, ...facts } = await client.waitForApplication(waiting);
    if (facts.outcome === "suspended") onWarning(message);
    return { facts, problem: isUnfinished(facts.outcome) ? message : undefined };
  } catch (error) {
    if (hasTimedOut(error) && application)
      return { facts: { application, outcome: "timed-out" }, problem: getMessage(error) };
    if (hasTimedOut(error)) throw error;
    // A write that was cut off may have gone through.
    if (signal?.aborted) application = await readIfPresent(client, wish).catch(() => application);
    if (application?.metadata.deletionTimestamp && signal?.aborted) {
      throw new FairleadError(
        "failed",
        `Nothing was written, as Application ${formatApp(wish)} is still being deleted.`,
      );
    }
    if (!application) throw error;
    const interrupted = `The wait for Application ${formatApp(wish)} was interrupted. The controller goes on with it.`;
    const [outcome, problem] = signal?.aborted ? ["interrupted", interrupted] : ["failed", getMessage(error)];
    return { facts: { application, outcome }, problem };
  }
}

/** It is safe to repeat. `mayTake` says whether one that is already there is this resource's. */
export async function createApplication(
  client: Client,
  wish: DesiredApplication,
  creation: CreateContext & { mayTake(found: Application): boolean; readonly otherwise: string },
): Promise<ApplyResult<ObservedApplication>> {
  const found = await readIfPresent(client, wish, creation.signal);
  const staying = found?.metadata.deletionTimestamp ? undefined : found;
  if (staying && !creation.mayTake(staying)) {
    const sentence = `Application ${formatApp(wish)} already exists, with another spec.`;
    throw new FairleadError("refused", `${sentence} ${creation.otherwise}`);
  }
  const { history = [], sync, health } = staying?.status ?? {};
  const wasAtWork = history.length > 0 || sync?.status === "Synced" || health?.status === "Healthy";
  const marked = { ...wish, instance: randomUUID() };
  const attempt = await updateApplication(client, marked, creation);
  // The resource that had it before was destroyed at the same time, as happens when one is renamed.
  const wasSweptAway = staying !== undefined && attempt.facts?.outcome === "deleted";
  return wasSweptAway ? updateApplication(client, marked, creation) : protectPreexisting(attempt, wasAtWork, creation);
}

/** Undefined if it has gone. A wait that failed counts as finished once the app has come right by itself. */
export async function refreshApplication(
  client: Client,
  { name, namespace }: Name,
  outcome: string | undefined,
  signal?: AbortSignal,
): Promise<ObservedApplication | undefined> {
  const application = await readIfPresent(client, { name, namespace }, signal);
  if (application?.metadata.deletionTimestamp) return { application, outcome: "deleted" };
  if (!application || !isUnfinished(outcome)) return application && { application, outcome };
  const { state } = assessWaitState(application);
  return { application, outcome: state === "succeeded" || state === "suspended" ? state : outcome };
}

export async function destroyApplication(
  client: Client,
  {
    instance,
    ...options
  }: Name & Pick<DesiredApplication, "instance" | "wait" | "timeout"> & { readonly cascade?: boolean },
  occasion: ProviderContext,
): Promise<void> {
  const found = await readIfPresent(client, options, occasion.signal);
  if (!found || warnIfTakenOver(`Application ${formatApp(options)}`, instance, getInstance(found), occasion)) return;
  await client.deleteApplication({ ...options, signal: occasion.signal });
}
