/** An ApplicationSet's status, in Argo CD's shape. */

import { truncateList } from "../../core/errors.ts";
import { type Fields, getIn, getList, getText } from "../../core/json.ts";
import { formatTimestamp } from "../../core/units.ts";
import type { Application } from "../api/application.ts";
import { APPLICATIONS } from "../api/names.ts";
import type { SetRollout } from "../api/set-rollout.ts";
import { MAX_LISTED_RESOURCES } from "../status/results.ts";
import { formatMessage } from "../status/wording.ts";
import type { AppSetChanges } from "./changes.ts";
import type { ApplicationSet, AppSetError } from "./spec.ts";

export interface AppSetProblem {
  readonly reason:
    | "ApplicationGenerationFromParamsError"
    | "RenderTemplateParamsError"
    | "ApplicationValidationError"
    | `${"Create" | "Update" | "Delete"}ApplicationError`
    | "ApplicationClaimed"
    | "DeletionWithheld";
  readonly message: string;
}

export interface AppSetProgress {
  readonly isGenerated: boolean;
  readonly problems: readonly AppSetProblem[];
  /** What is still to do, where nothing is wrong. */
  readonly waiting?: string;
  readonly obsolete?: AppSetChanges["obsolete"];
}

const UP_TO_DATE = { reason: "ApplicationSetUpToDate", message: "Every Application is as the set says." };
const GENERATED = { reason: "ParametersGenerated", message: "Every generator has given its parameters." };

export function getErrorReason({ path: [, field] }: Pick<AppSetError, "path">): AppSetProblem["reason"] {
  return String(field).startsWith("template") ? "RenderTemplateParamsError" : "ApplicationGenerationFromParamsError";
}

export function summarizeProgress(
  { invalid, claims, withheld, postponed, obsolete }: AppSetChanges,
  failures: readonly AppSetProblem[],
): AppSetProgress {
  const as = (reason: AppSetProblem["reason"], all: readonly { message: string }[]): AppSetProblem[] =>
    all.map(({ message }) => ({ reason, message }));
  const wrong = [...as("ApplicationValidationError", invalid), ...failures];
  // With nothing else wrong, what is postponed follows by itself.
  const message = withheld ?? (wrong.length + claims.length > 0 ? postponed : undefined);
  // Claims come last, since a sync of the set passes if the first reason is theirs.
  const problems = [
    ...wrong,
    ...as("DeletionWithheld", message ? [{ message }] : []),
    ...as("ApplicationClaimed", claims),
  ];
  return { isGenerated: true, problems, obsolete, waiting: problems.length > 0 ? undefined : postponed };
}

function formatProblems(problems: readonly AppSetProblem[]): string {
  const [others, withheld] = [false, true].map((isWithheld) =>
    problems.filter(({ reason }) => (reason === "DeletionWithheld") === isWithheld).map(({ message }) => message),
  );
  return formatMessage([...truncateList(others ?? [], 5), ...(withheld ?? [])].join("\n"));
}

interface AppSetStatus {
  readonly conditions: readonly Record<"type" | "status" | "reason" | "message" | "lastTransitionTime", string>[];
  readonly health: { readonly status: string; readonly message: string };
  readonly resources: readonly Fields[];
  readonly resourcesCount: number;
  /** Null removes what a strategy has left that the set no longer has. */
  readonly applicationStatus?: SetRollout["applications"] | null;
}

/** The reason of the condition `RolloutProgressing` in each phase. The first two are Argo CD's. */
export const ROLLOUT_REASONS: Readonly<Record<SetRollout["phase"], string>> = {
  Complete: "ApplicationSetRolloutComplete",
  Progressing: "ApplicationSetModified",
  Paused: "RolloutPaused",
  Stopped: "RolloutStopped",
};

const ROLLOUT_HEALTHS = { Complete: "Healthy", Progressing: "Progressing", Paused: "Suspended", Stopped: "Degraded" };

/** `members` are the Applications that the set controls, in the order of their names. */
export function buildAppSetStatus(
  set: ApplicationSet,
  members: readonly Application[],
  { isGenerated, problems, waiting, obsolete }: AppSetProgress,
  rollout: SetRollout | undefined,
  now: number,
): AppSetStatus {
  const [first] = problems;
  const message = first ? formatProblems(problems) : (waiting ?? UP_TO_DATE.message);
  const success = waiting ? { reason: "DeletionPostponed", message } : UP_TO_DATE;
  const failure = { reason: "ErrorOccurred", message };
  const condition = (type: string, holds: boolean, words: typeof UP_TO_DATE) => {
    const status = holds ? "True" : "False";
    const same = getList(set, "status", "conditions").find(
      (each) => getText(each, "type") === type && getText(each, "status") === status,
    );
    return { type, status, ...words, lastTransitionTime: getText(same, "lastTransitionTime") ?? formatTimestamp(now) };
  };
  return {
    conditions: [
      condition("ErrorOccurred", first !== undefined, first ? { reason: first.reason, message } : success),
      condition("ParametersGenerated", isGenerated, isGenerated ? GENERATED : failure),
      condition("ResourcesUpToDate", !first && !waiting, first ? failure : success),
      ...(rollout
        ? [
            condition("RolloutProgressing", rollout.phase === "Progressing", {
              reason: ROLLOUT_REASONS[rollout.phase],
              message: rollout.message,
            }),
          ]
        : []),
    ],
    health:
      rollout && !first && (rollout.phase !== "Complete" || !waiting)
        ? { status: ROLLOUT_HEALTHS[rollout.phase], message: rollout.message }
        : { status: first ? "Degraded" : waiting ? "Progressing" : "Healthy", message },
    applicationStatus: rollout?.applications ?? (getIn(set, "status", "applicationStatus") ? null : undefined),
    resources: members.slice(0, MAX_LISTED_RESOURCES).map((each) => toResourceStatus(each, obsolete)),
    resourcesCount: members.length,
  };
}

function toResourceStatus({ metadata: { name, namespace }, status }: Application, obsolete: readonly string[] = []) {
  const { group, version, kind } = APPLICATIONS;
  const health = getText(status, "health", "status");
  return {
    group,
    version,
    kind,
    namespace,
    name,
    status: getText(status, "sync", "status"),
    requiresPruning: obsolete.includes(name) || undefined,
    health: health ? { status: health } : undefined,
  };
}
