import type { Cluster } from "../cluster/cluster.ts";
import { MINUTE } from "../resource/duration.ts";
import { FairleadError } from "../resource/errors.ts";
import type { Application } from "./application.ts";
import { decide, type Memory } from "./decision.ts";
import { follow, readApplication } from "./reading.ts";
import type { ApplicationResult, WaitForApplicationOptions } from "./requests.ts";

const DEFAULT_TIMEOUT = 10 * MINUTE;

export function checkTimeout(timeout: number): number {
  if (Number.isFinite(timeout) && timeout >= 0) return timeout;
  throw new FairleadError("input", `timeout must be a number of milliseconds, and is ${JSON.stringify(timeout)}.`);
}

export async function waitForApplication(
  cluster: Cluster,
  options: WaitForApplicationOptions,
): Promise<ApplicationResult> {
  const { operationId, onProgress, signal } = options;
  const limits = {
    timeout: checkTimeout(options.timeout ?? DEFAULT_TIMEOUT),
    failedPhaseRetryLimit: options.failedPhaseRetryLimit ?? -1,
  };
  if (!Number.isInteger(limits.failedPhaseRetryLimit)) {
    const given = JSON.stringify(limits.failedPhaseRetryLimit);
    throw new FairleadError("input", `failedPhaseRetryLimit must be a whole number, and is ${given}.`);
  }
  const started = performance.now();
  const first = await readApplication(cluster, options);
  let memory: Memory = { application: first, own: operationId === undefined ? undefined : { id: operationId } };
  let told: string | undefined;
  const check = (application: Application | undefined): ApplicationResult | undefined => {
    const decision = decide(memory, application, performance.now() - started, limits);
    if (decision.result) return decision.result;
    memory = decision.memory;
    const news = `${decision.progress.awaited}\n${decision.progress.cause}`;
    if (news !== told) onProgress?.(decision.progress);
    told = news;
    return undefined;
  };
  return follow(cluster, first, check, signal);
}
