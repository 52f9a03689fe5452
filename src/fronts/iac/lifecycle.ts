/** This folder has what Terraform and Pulumi both do: keep a sync or an Application as a resource with a state. */
import type { OptionWording } from "../../core/wording.ts";
import { type Client, FairleadError, parseDuration } from "../../index.ts";

/** How a create or an update went. */
export interface ApplyResult<T> {
  /** What the state is to hold. Undefined if it is to stay as it was, which for a create is empty. */
  readonly observed?: T;
  /** Why it did not succeed. */
  readonly problem?: string;
}

export const STEPS = ["create", "update", "delete"] as const;

export type LifecycleStep = (typeof STEPS)[number];

/** What one call of a provider has to work with. */
export interface ProviderContext {
  readonly signal?: AbortSignal;
  /** Whether the next run destroys what a failed create leaves in the state, as Terraform's does. */
  readonly taints: boolean;
  /** Gives the client. It connects on first use, so a call that needs no cluster needs no kubeconfig. */
  connect(): Promise<Client>;
  onWarning(message: string): void;
}

export function withoutWarnings(call: ProviderContext): ProviderContext {
  return { ...call, onWarning: () => {} };
}

const UNFINISHED = ["failed", "timed-out", "interrupted", "running", "deleted"];

/** Whether the next apply must try again, even with nothing changed. */
export function isUnfinished(outcome: unknown): boolean {
  return UNFINISHED.some((each) => each === outcome);
}

export function hasTimedOut(error: unknown): boolean {
  return error instanceof FairleadError && error.code === "timed-out";
}

/** Keeps out of the state what was in use before a create that failed, since it must not be destroyed for that. */
export function protectPreexisting<T>(
  result: ApplyResult<T>,
  wasInUse: boolean,
  { taints }: ProviderContext,
): ApplyResult<T> {
  const note = "It was there before, so it is not put in the state, and nothing will delete it.";
  return result.problem && wasInUse && taints ? { problem: `${result.problem}\n${note}` } : result;
}

/**
 * Whether another resource has taken this one's object over, with a warning if so. A create takes over what has its
 * name, and marks it with a new `instance`. So where a replacement is created before the old resource is deleted, that
 * deletion finds another's mark.
 */
export function warnIfTakenOver(
  what: string,
  ours: string | undefined,
  found: string | undefined,
  { onWarning }: ProviderContext,
): boolean {
  const isTakenOver = Boolean(ours && found) && ours !== found;
  if (isTakenOver) onWarning(`${what} was not deleted, as another resource has taken it over.`);
  return isTakenOver;
}

export function parseDurationOption(name: string, duration: string | undefined): number | undefined {
  const value = typeof duration === "string" ? parseDuration(duration) : undefined;
  if (duration === undefined || value !== undefined) return value;
  const given = JSON.stringify(duration);
  throw new FairleadError("input", `${name} must be a duration, such as 90s or 5m, and is ${given}.`);
}

/** How the engine names options to a provider's user. `name` gives one as it is written when it is switched on. */
export function createWording(name: OptionWording["name"]): OptionWording {
  return {
    name,
    enable: (option) => `set ${name(option)}`,
    nameAdvice: `Choose another name, or set ${name("adopt")}`,
  };
}
