import { formatApp } from "../resource/app.ts";
import { formatDuration, SECOND } from "../resource/duration.ts";
import { withoutCredentials } from "../source/render/url.ts";
import type { Application } from "./application.ts";
import { idOf, isRunning } from "./operation.ts";
import type { ApplicationOutcome, ApplicationProgress, ApplicationResult } from "./requests.ts";
import { type OwnOperation, standingOf } from "./standing.ts";

export interface Limits {
  /** 0 is none. */
  readonly timeout: number;
  /** Negative is none. */
  readonly failedPhaseRetryLimit: number;
}

/** What a wait carries from one check to the next. */
export interface Memory {
  /** As it was last seen. */
  readonly application: Application;
  readonly own?: OwnOperation;
  /** When the unbroken run of failing checks began. */
  readonly failingSince?: number;
  readonly lastFailure?: string;
}

export type Decision =
  | { readonly result: ApplicationResult }
  | { readonly result?: undefined; readonly progress: ApplicationProgress; readonly memory: Memory };

function ending(outcome: ApplicationOutcome, application: Application, ...lines: (string | undefined)[]): Decision {
  return { result: { outcome, message: withoutCredentials(lines.filter(Boolean).join("\n")), application } };
}

function remembered(own: OwnOperation | undefined, { status }: Application): OwnOperation | undefined {
  const state = status?.operationState;
  if (!own || idOf(state?.operation) !== own.id) return own;
  return { id: own.id, ended: isRunning(state) ? undefined : state };
}

/** One check of a wait that began `elapsed` milliseconds ago. `application` is undefined if there is none now. */
export function decide(
  memory: Memory,
  application: Application | undefined,
  elapsed: number,
  limits: Limits,
): Decision {
  const title = `Application ${formatApp(memory.application.metadata)}`;
  if (!application || application.metadata.uid !== memory.application.metadata.uid) {
    return ending("deleted", memory.application, `${title} was deleted.`);
  }
  if (application.metadata.deletionTimestamp) return ending("deleted", application, `${title} is being deleted.`);

  const own = remembered(memory.own, application);
  const { state, summary, cause } = standingOf(application, own);
  if (state !== "waiting" && state !== "failing") return ending(state, application, `${title} ${summary}.`, cause);

  const failing = state === "failing";
  const failingSince = failing ? (memory.failingSince ?? elapsed) : undefined;
  // The first check is at first sight, so the one that exceeds a limit of N comes N seconds later.
  const patience = limits.failedPhaseRetryLimit < 0 ? Infinity : limits.failedPhaseRetryLimit * SECOND;
  if (failingSince !== undefined && elapsed - failingSince >= patience) {
    return ending("failed", application, `${title} ${summary}.`, cause);
  }

  const awaited = failing ? `it to recover (it ${summary})` : summary;
  const lastFailure = failing ? cause : memory.lastFailure;
  if (limits.timeout > 0 && elapsed >= limits.timeout) {
    const sentence = `${title} timed out after ${formatDuration(limits.timeout)}, waiting for ${awaited}.`;
    const earlier = lastFailure && lastFailure !== cause ? `Its last failure: ${lastFailure}` : undefined;
    return ending("timed-out", application, sentence, cause, earlier);
  }
  return {
    progress: { awaited, ...(cause && { cause: withoutCredentials(cause) }), failing, application },
    memory: { application, own, failingSince, lastFailure },
  };
}
