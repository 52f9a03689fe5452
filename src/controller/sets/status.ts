/** A set's status, in Argo CD's shape. Pure. */
import type { Application } from "../../application/application.ts";
import { APPLICATIONS } from "../../application/names.ts";
import type { SetError } from "../../appset/problem.ts";
import { firstFew } from "../../resource/errors.ts";
import { listAt, textAt } from "../../resource/json.ts";
import { timestampOf } from "../app/pace.ts";
import { MOST_LISTED } from "../app/results.ts";
import { worded } from "../app/wording.ts";
import type { Subject } from "../ports.ts";
import type { Agenda } from "./agenda.ts";

export interface Trouble {
  readonly reason:
    | "ApplicationGenerationFromParamsError"
    | "RenderTemplateParamsError"
    | "ApplicationValidationError"
    | `${"Create" | "Update" | "Delete"}ApplicationError`
    | "ApplicationClaimed"
    | "DeletionWithheld";
  readonly message: string;
}

export interface Progress {
  readonly isGenerated: boolean;
  readonly troubles: readonly Trouble[];
  /** What is still to do, where nothing is wrong. */
  readonly waiting?: string;
}

const UP_TO_DATE = { reason: "ApplicationSetUpToDate", message: "Every Application is as the set says." };
const GENERATED = { reason: "ParametersGenerated", message: "Every generator has given its parameters." };

export function reasonFor({ path: [, field] }: Pick<SetError, "path">): Trouble["reason"] {
  return String(field).startsWith("template") ? "RenderTemplateParamsError" : "ApplicationGenerationFromParamsError";
}

export function progressOf({ misfits, claims, withheld, postponed }: Agenda, failures: readonly Trouble[]): Progress {
  const as = (reason: Trouble["reason"], all: readonly { message: string }[]): Trouble[] =>
    all.map(({ message }) => ({ reason, message }));
  const wrong = [...as("ApplicationValidationError", misfits), ...failures];
  // With nothing else wrong, what is postponed follows by itself.
  const message = withheld ?? (wrong.length + claims.length > 0 ? postponed : undefined);
  // Claims come last, since a sync of the set passes if the first reason is theirs.
  const troubles = [
    ...wrong,
    ...as("DeletionWithheld", message ? [{ message }] : []),
    ...as("ApplicationClaimed", claims),
  ];
  return { isGenerated: true, troubles, waiting: troubles.length > 0 ? undefined : postponed };
}

function messageOfAll(troubles: readonly Trouble[]): string {
  const [others, withheld] = [false, true].map((isWithheld) =>
    troubles.filter(({ reason }) => (reason === "DeletionWithheld") === isWithheld).map(({ message }) => message),
  );
  return worded([...firstFew(others ?? [], 5), ...(withheld ?? [])].join("\n"));
}

export function statusOf(
  set: Subject,
  members: readonly Application[],
  { isGenerated, troubles, waiting }: Progress,
  now: number,
) {
  const [first] = troubles;
  const message = first ? messageOfAll(troubles) : (waiting ?? UP_TO_DATE.message);
  const course = waiting ? { reason: "DeletionPostponed", message } : UP_TO_DATE;
  const failure = { reason: "ErrorOccurred", message };
  const condition = (type: string, holds: boolean, words: typeof UP_TO_DATE) => {
    const status = holds ? "True" : "False";
    const same = listAt(set, "status", "conditions").find(
      (each) => textAt(each, "type") === type && textAt(each, "status") === status,
    );
    return { type, status, ...words, lastTransitionTime: textAt(same, "lastTransitionTime") ?? timestampOf(now) };
  };
  const sorted = members.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  return {
    conditions: [
      condition("ErrorOccurred", first !== undefined, first ? { reason: first.reason, message } : course),
      condition("ParametersGenerated", isGenerated, isGenerated ? GENERATED : failure),
      condition("ResourcesUpToDate", !first && !waiting, first ? failure : course),
    ],
    health: { status: first ? "Degraded" : waiting ? "Progressing" : "Healthy", message },
    resources: sorted.slice(0, MOST_LISTED).map(resourceOf),
    resourcesCount: members.length,
  };
}

function resourceOf({ metadata: { name, namespace }, status }: Application) {
  const { group, version, kind } = APPLICATIONS;
  const health = textAt(status, "health", "status");
  return {
    group,
    version,
    kind,
    namespace,
    name,
    status: textAt(status, "sync", "status"),
    health: health ? { status: health } : undefined,
  };
}
