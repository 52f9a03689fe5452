import { randomUUID } from "node:crypto";
import { isAlike } from "../application/currency.ts";
import { ifFound } from "../application/declaring.ts";
import { ANNOTATIONS, isBookkeeping } from "../application/names.ts";
import { isAutomated } from "../application/operation.ts";
import { standingOf } from "../application/standing.ts";
import { type Application, type ApplyApplicationOptions, type Client, FairleadError } from "../index.ts";
import { formatApp } from "../resource/app.ts";
import { MINUTE } from "../resource/duration.ts";
import { messageOf } from "../resource/errors.ts";
import type { Labels } from "../resource/object.ts";
import {
  type Attempt,
  type Creation,
  hasPassedOn,
  hasTimedOut,
  isUnfinished,
  type Occasion,
  spared,
} from "./attempt.ts";

export { DEFAULT_NAMESPACE } from "../application/names.ts";

export const DEFAULT_TIMEOUT = 5 * MINUTE;

export interface ApplicationWish extends Omit<ApplyApplicationOptions, "signal"> {
  readonly namespace: string;
  readonly timeout: number;
  readonly wait?: boolean;
  /** Ask for a sync after each write. */
  readonly sync?: boolean;
  readonly failedPhaseRetryLimit?: number;
  /** From the create, if there was one. */
  readonly instance?: string;
}

export interface ApplicationFacts {
  readonly application: Application;
  /** Of the last wait, or `applied` if there was none. */
  readonly outcome?: string;
}

type Name = Pick<ApplicationWish, "name" | "namespace">;

/** As terraform-provider-argocd has it, keys of Kubernetes's own domain are no drift. */
const OF_KUBERNETES = /^[^/]*kubernetes\.io\//;

/** An Application's labels or annotations, without the undeclared ones that others write. */
export function ownOf(live: Labels = {}, declared: Labels = {}): Labels {
  const isOthers = (key: string): boolean => isBookkeeping(key) || (OF_KUBERNETES.test(key) && !(key in declared));
  const kept = Object.entries(live).filter(([key]) => !isOthers(key));
  return Object.fromEntries([...kept, ...Object.entries(declared).filter(([key]) => isBookkeeping(key))]);
}

/** Argo CD drops what is false or empty, but `automated` means something even then. */
export function hasSpec(found: Application, spec: Application["spec"]): boolean {
  return isAlike(spec, found.spec) && isAutomated({ ...found, spec }) === isAutomated(found);
}

export function instanceOf({ metadata }: Application): string | undefined {
  return metadata.annotations?.[ANNOTATIONS.instance];
}

async function find(client: Client, { name, namespace }: Name, signal?: AbortSignal): Promise<Application | undefined> {
  return ifFound(client.getApplication({ name, namespace, signal }));
}

async function requestSync(client: Client, wish: ApplicationWish, signal?: AbortSignal): Promise<string> {
  const { automated, syncOptions } = wish.spec.syncPolicy ?? {};
  const prune = automated?.prune || syncOptions?.includes("Prune=true");
  const request = { name: wish.name, namespace: wish.namespace, prune, supersede: true, signal };
  return (await client.syncApplication(request)).operationId;
}

/** Rejects only if nothing was written. */
export async function updateApplication(
  client: Client,
  wish: ApplicationWish,
  { signal, onWarning }: Occasion,
): Promise<Attempt<ApplicationFacts>> {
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
      return { facts: { application, outcome: "timed-out" }, problem: messageOf(error) };
    if (hasTimedOut(error)) throw error;
    // A write that was cut off may have gone through.
    if (signal?.aborted) application = await find(client, wish).catch(() => application);
    if (application?.metadata.deletionTimestamp && signal?.aborted) {
      throw new FairleadError(
        "failed",
        `Nothing was written, as Application ${formatApp(wish)} is still being deleted.`,
      );
    }
    if (!application) throw error;
    const interrupted = `The wait for Application ${formatApp(wish)} was interrupted. The controller goes on with it.`;
    const [outcome, problem] = signal?.aborted ? ["interrupted", interrupted] : ["failed", messageOf(error)];
    return { facts: { application, outcome }, problem };
  }
}

/** It is safe to repeat. `mayTake` says whether one that is already there is this resource's. */
export async function createApplication(
  client: Client,
  wish: ApplicationWish,
  creation: Creation & { mayTake(found: Application): boolean; readonly otherwise: string },
): Promise<Attempt<ApplicationFacts>> {
  const found = await find(client, wish, creation.signal);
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
  return wasSweptAway ? updateApplication(client, marked, creation) : spared(attempt, wasAtWork, creation);
}

/** Undefined if it has gone. A wait that failed counts as finished once the app has come right by itself. */
export async function readApplication(
  client: Client,
  { name, namespace }: Name,
  outcome: string | undefined,
  signal?: AbortSignal,
): Promise<ApplicationFacts | undefined> {
  const application = await find(client, { name, namespace }, signal);
  if (application?.metadata.deletionTimestamp) return { application, outcome: "deleted" };
  if (!application || !isUnfinished(outcome)) return application && { application, outcome };
  const { state } = standingOf(application);
  return { application, outcome: state === "succeeded" || state === "suspended" ? state : outcome };
}

export async function deleteApplication(
  client: Client,
  {
    instance,
    ...options
  }: Name & Pick<ApplicationWish, "instance" | "wait" | "timeout"> & { readonly cascade?: boolean },
  occasion: Occasion,
): Promise<void> {
  const found = await find(client, options, occasion.signal);
  if (!found || hasPassedOn(`Application ${formatApp(options)}`, instance, instanceOf(found), occasion)) return;
  await client.deleteApplication({ ...options, signal: occasion.signal });
}
