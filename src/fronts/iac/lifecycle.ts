import { getMessage } from "../../core/errors.ts";
import { FairleadError, parseDuration } from "../../index.ts";

/* This folder has what Terraform and Pulumi both do: keep a sync or an Application as a resource with a state. */

/** How a create or an update went. */
export interface ApplyResult<Facts> {
  /** What the state is to hold. Undefined if it is to stay as it was, which for a create is empty. */
  readonly facts?: Facts;
  /** Why it did not succeed. */
  readonly problem?: string;
}

export interface ProviderContext {
  readonly signal?: AbortSignal;
  onWarning(message: string): void;
}

export interface CreateContext extends ProviderContext {
  /** Whether the next run destroys what a failed create leaves in the state, as Terraform's does. */
  readonly taints: boolean;
}

const UNFINISHED = ["failed", "timed-out", "interrupted", "running", "deleted"];

/** Whether the next apply must try again, even with nothing changed. */
export function isUnfinished(outcome: unknown): boolean {
  return UNFINISHED.some((each) => each === outcome);
}

export function hasTimedOut(error: unknown): boolean {
  return error instanceof FairleadError && error.code === "timed-out";
}

/** What was at work before a create that failed must not be destroyed for it. */
export function protectPreexisting<Facts>(
  attempt: ApplyResult<Facts>,
  wasAtWork: boolean,
  { taints }: CreateContext,
): ApplyResult<Facts> {
  const note = "It was there before, so it is not put in the state, and nothing will delete it.";
  return attempt.problem && wasAtWork && taints ? { problem: `${attempt.problem}\n${note}` } : attempt;
}

/**
 * A create takes over what has its name, and marks it with a new `instance`. So where a replacement is created before
 * the old resource is deleted, that deletion finds another's mark.
 */
export function warnIfTakenOver(
  what: string,
  ours: string | undefined,
  found: string | undefined,
  { onWarning }: ProviderContext,
): boolean {
  const hasPassed = Boolean(ours && found) && ours !== found;
  if (hasPassed) onWarning(`${what} was not deleted, as another resource has taken it over.`);
  return hasPassed;
}

export function parseDurationOption(name: string, duration: string | undefined): number | undefined {
  const value = typeof duration === "string" ? parseDuration(duration) : undefined;
  if (duration === undefined || value !== undefined) return value;
  throw new FairleadError(
    "input",
    `${name} must be a duration, such as 90s or 5m, and is ${JSON.stringify(duration)}.`,
  );
}

const FLAGS =
  /(?:([Pp])ass )?--(create-namespace|adopt|recreate|prune(?:-protected)?|allow-empty|confirm-deletion|reuse-values|reset-values)\b/g;

/** The engine advises flags. `spell` gives the option that stands for one. */
export function formatForProvider(message: unknown, spell: (flag: string) => string): string {
  const verbs: Readonly<Record<string, string>> = { P: "Set ", p: "set " };
  const text = getMessage(message).replace("Say which app with --name", "Choose another name, or pass --adopt");
  return text.replace(FLAGS, (_, verb = "", flag: string) => `${verbs[verb] ?? ""}${spell(flag)}`);
}
