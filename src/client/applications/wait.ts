/** Waits for an Application: a pure decision for each check, and the watch that feeds it. */

import type { Application } from "../../argo/api/application.ts";
import { getRequestId, isRunning } from "../../argo/api/operation.ts";
import { assessWaitState, type OwnOperation } from "../../argo/status/wait-state.ts";
import { formatApp } from "../../core/app.ts";
import { DEFAULT_TIMEOUT, type Deadline } from "../../core/deadline.ts";
import { FairleadError } from "../../core/errors.ts";
import { formatDuration, SECOND } from "../../core/units.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { readApplication, watchApplicationUntil } from "../../query/applications.ts";
import { readApplicationLogs } from "../../query/why/application.ts";
import { withoutCredentials } from "../../source/url.ts";
import type {
  ApplicationOutcome,
  ApplicationProgress,
  ApplicationResult,
  WaitForApplicationOptions,
} from "./options.ts";
import { readUnsettled } from "./reports.ts";

export type WaitLimits = Required<Pick<WaitForApplicationOptions, "timeout" | "failedPhaseRetryLimit">>;

/** What a wait carries from one check to the next. */
export interface WaitMemory {
  /** The Application as it was last seen. */
  readonly application: Application;
  readonly own?: OwnOperation;
  /** When the unbroken run of failing checks began. */
  readonly failingSince?: number;
  readonly lastFailure?: string;
}

type WaitDecision =
  | { readonly result: ApplicationResult }
  | { readonly result?: undefined; readonly progress: ApplicationProgress; readonly memory: WaitMemory };

export const formatTitle = ({ metadata }: Application): string => `Application ${formatApp(metadata)}`;

function endWait(outcome: ApplicationOutcome, application: Application, ...lines: (string | undefined)[]) {
  return { result: { outcome, message: withoutCredentials(lines.filter(Boolean).join("\n")), application } };
}

function trackOwnOperation(own: OwnOperation | undefined, { status }: Application): OwnOperation | undefined {
  const state = status?.operationState;
  if (!own || getRequestId(state?.operation) !== own.id) return own;
  return { id: own.id, ended: isRunning(state) ? undefined : state };
}

/** One check of a wait that began `elapsed` milliseconds ago. `application` is undefined if there is none now. */
export function decideWait(
  memory: WaitMemory,
  application: Application | undefined,
  elapsed: number,
  limits: WaitLimits,
): WaitDecision {
  const title = formatTitle(memory.application);
  if (!application || application.metadata.uid !== memory.application.metadata.uid) {
    return endWait("deleted", memory.application, `${title} was deleted.`);
  }
  if (application.metadata.deletionTimestamp) return endWait("deleted", application, `${title} is being deleted.`);

  const own = trackOwnOperation(memory.own, application);
  const { state, summary, cause } = assessWaitState(application, own);
  if (state !== "waiting" && state !== "failing") return endWait(state, application, `${title} ${summary}.`, cause);

  const failing = state === "failing";
  const failingSince = failing ? (memory.failingSince ?? elapsed) : undefined;
  // The first check is at first sight, so the one that exceeds a limit of N comes N seconds later.
  const failureLimit = limits.failedPhaseRetryLimit < 0 ? Infinity : limits.failedPhaseRetryLimit * SECOND;
  if (failingSince !== undefined && elapsed - failingSince >= failureLimit) {
    return endWait("failed", application, `${title} ${summary}.`, cause);
  }

  const awaited = failing ? `it to recover (it ${summary})` : summary;
  const lastFailure = failing ? cause : memory.lastFailure;
  if (limits.timeout > 0 && elapsed >= limits.timeout) {
    const sentence = `${title} timed out after ${formatDuration(limits.timeout)}, waiting for ${awaited}.`;
    const earlier = lastFailure && lastFailure !== cause ? `Its last failure: ${lastFailure}` : undefined;
    return endWait("timed-out", application, sentence, cause, earlier);
  }
  return {
    progress: { awaited, ...(cause && { cause: withoutCredentials(cause) }), failing, application },
    memory: { application, own, failingSince, lastFailure },
  };
}

/** A call's options, with the deadline that its `timeout` has set. */
export type Timed<Options> = Options & { readonly deadline?: Deadline };

/** Starts the clock of a wait that ends itself. What came before it in the same call has used some of its time. */
export function startClock(deadline: Deadline | undefined, fallback: number): { timeout: number; elapsed(): number } {
  const timeout = deadline?.given ?? fallback;
  const started = performance.now() - (deadline?.elapsed ?? 0);
  deadline?.handOver(timeout);
  return { timeout, elapsed: () => performance.now() - started };
}

export function validateRetryLimit(limit: number): void {
  if (Number.isInteger(limit)) return;
  throw new FairleadError("input", `failedPhaseRetryLimit must be a whole number, and is ${JSON.stringify(limit)}.`);
}

export async function waitForApplication(
  cluster: Cluster,
  options: Timed<WaitForApplicationOptions>,
): Promise<ApplicationResult> {
  const { operationId, onProgress, signal, failedPhaseRetryLimit = -1 } = options;
  validateRetryLimit(failedPhaseRetryLimit);
  const first = await readApplication(cluster, options);
  const { timeout, elapsed } = startClock(options.deadline, DEFAULT_TIMEOUT);
  let memory: WaitMemory = { application: first, own: operationId === undefined ? undefined : { id: operationId } };
  let reported: string | undefined;
  const check = (application: Application | undefined): ApplicationResult | undefined => {
    const decision = decideWait(memory, application, elapsed(), { timeout, failedPhaseRetryLimit });
    if (decision.result) return decision.result;
    memory = decision.memory;
    const progress = `${decision.progress.awaited}\n${decision.progress.cause}`;
    if (progress !== reported) onProgress?.(decision.progress);
    reported = progress;
    return undefined;
  };
  const result = await watchApplicationUntil(cluster, first, check, signal);
  if (result.outcome === "succeeded")
    return { ...result, ...(await readUnsettled(cluster, result.application, signal)) };
  if (result.outcome !== "failed" && result.outcome !== "timed-out") return result;
  const logs = await readApplicationLogs(cluster, result.application, signal);
  return { ...result, message: [result.message, ...logs].join("\n") };
}
