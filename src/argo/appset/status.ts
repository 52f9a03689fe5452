/** An ApplicationSet's status, in Argo CD's shape. */

import { truncateList } from "../../core/errors.ts";
import { type Fields, getList, getText } from "../../core/json.ts";
import { formatTimestamp } from "../../core/units.ts";
import type { Application } from "../api/application.ts";
import { ANNOTATIONS, APPLICATIONS } from "../api/names.ts";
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
}

export function buildAppSetStatus(
  set: ApplicationSet,
  members: readonly Application[],
  { isGenerated, problems, waiting, obsolete }: AppSetProgress,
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
  const sorted = members.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  return {
    conditions: [
      condition("ErrorOccurred", first !== undefined, first ? { reason: first.reason, message } : success),
      condition("ParametersGenerated", isGenerated, isGenerated ? GENERATED : failure),
      condition("ResourcesUpToDate", !first && !waiting, first ? failure : success),
    ],
    health: { status: first ? "Degraded" : waiting ? "Progressing" : "Healthy", message },
    resources: sorted.slice(0, MAX_LISTED_RESOURCES).map((each) => toResourceStatus(each, obsolete)),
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

/** Whether a set's status describes its present spec. Argo CD's CRD has no field for that, so an annotation says it. */
export function isSetObserved({ metadata }: ApplicationSet): boolean {
  return metadata.annotations?.[ANNOTATIONS.observed] === String(metadata.generation);
}
