import type { Cluster } from "../cluster/cluster.ts";
import { DEFAULT_TIMEOUT, type Deadline } from "../resource/deadline.ts";
import { FairleadError } from "../resource/errors.ts";
import type { Application } from "./application.ts";
import { decide, type Memory } from "./decision.ts";
import { follow, readApplication } from "./reading.ts";
import type { ApplicationResult, WaitForApplicationOptions } from "./requests.ts";

/** A call's options, with the deadline that its `timeout` has set. */
export interface Timed {
  readonly deadline?: Deadline;
}

/** The limit of a wait, and how much of it is used. */
export interface Clock {
  /** 0 is none. */
  readonly timeout: number;
  elapsed(): number;
}

/** For a wait that begins now, and ends itself. What came before it in the same call has used some of its time. */
export function startClock({ deadline }: Timed, fallback: number): Clock {
  const timeout = deadline?.given ?? fallback;
  const started = performance.now() - (deadline?.elapsed ?? 0);
  deadline?.handOver(timeout);
  return { timeout, elapsed: () => performance.now() - started };
}

export async function waitForApplication(
  cluster: Cluster,
  options: WaitForApplicationOptions & Timed,
): Promise<ApplicationResult> {
  const { operationId, onProgress, signal, failedPhaseRetryLimit = -1 } = options;
  if (!Number.isInteger(failedPhaseRetryLimit)) {
    const given = JSON.stringify(failedPhaseRetryLimit);
    throw new FairleadError("input", `failedPhaseRetryLimit must be a whole number, and is ${given}.`);
  }
  const first = await readApplication(cluster, options);
  const { timeout, elapsed } = startClock(options, DEFAULT_TIMEOUT);
  let memory: Memory = { application: first, own: operationId === undefined ? undefined : { id: operationId } };
  let told: string | undefined;
  const check = (application: Application | undefined): ApplicationResult | undefined => {
    const decision = decide(memory, application, elapsed(), { timeout, failedPhaseRetryLimit });
    if (decision.result) return decision.result;
    memory = decision.memory;
    const news = `${decision.progress.awaited}\n${decision.progress.cause}`;
    if (news !== told) onProgress?.(decision.progress);
    told = news;
    return undefined;
  };
  return follow(cluster, first, check, signal);
}
