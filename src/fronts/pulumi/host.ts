/** What both providers need of the process that Pulumi runs them in. */
import { getMessage } from "../../core/errors.ts";
import { getIn, toJson } from "../../core/json.ts";
import { type Client, connect, withTimeout } from "../../index.ts";
import {
  type ApplyResult,
  createWording,
  type LifecycleStep,
  type ProviderContext,
  parseDurationOption,
} from "../iac/lifecycle.ts";
import type { CommonInputs } from "./state.ts";

/** What Pulumi gives, during a preview, for a value that is not known yet. */
const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export function isWhollyKnown(value: unknown): boolean {
  return !toJson(value).includes(UNKNOWN);
}

const wording = createWording((option) => `${option}: true`);

/** Pulumi shows what a provider writes to standard error. */
const onWarning = (message: string) => process.stderr.write(`warning: ${message}\n`);

/** Runs one call's work against the cluster. All that it fetches, renders and waits for ends within `timeout`. */
export async function withConnection<T>(
  { kubeconfig, context }: CommonInputs,
  timeout: number | undefined,
  work: (call: ProviderContext) => Promise<T>,
): Promise<T> {
  // No path has a line break or starts with a brace. An empty text is an error, and not the usual kubeconfig.
  const isText = kubeconfig !== undefined && /\n|^\s*(\{|$)/.test(kubeconfig);
  let opening: Promise<Client> | undefined;
  try {
    if (context === "") throw new Error("context is empty. For the default, leave it out.");
    const open = (): Promise<Client> => {
      opening ??= connect({ context, wording, [isText ? "kubeconfigText" : "kubeconfig"]: kubeconfig });
      return opening;
    };
    return await withTimeout({ timeout }, (signal) => work({ connect: open, signal, taints: false, onWarning }));
  } catch (error) {
    throw new Error(getMessage(error));
  } finally {
    (await opening?.catch(() => undefined))?.close();
  }
}

export function parseTimeout({ timeouts }: CommonInputs, step: LifecycleStep): number | undefined {
  return isWhollyKnown(timeouts) ? parseDurationOption(`timeouts.${step}`, timeouts?.[step]) : undefined;
}

/** A copy without undefined values, which Protobuf does not have. */
export function withoutUndefined<T>(value: T): T {
  return JSON.parse(toJson(value));
}

/** Gives a result, or throws its problem. An error with an id and properties tells Pulumi that the resource exists. */
export function toProviderResult<T>(id: string, { observed, problem }: ApplyResult<T>): { id: string; outs: T } {
  if (observed && problem === undefined) return { id, outs: withoutUndefined(observed) };
  const message = getMessage(problem);
  const existing = observed && { id, properties: withoutUndefined(observed), reasons: [message] };
  throw Object.assign(new Error(message), existing);
}

/** The names of the inputs that differ from the state. */
export function findChanged(names: readonly string[], olds: object, news: object): string[] {
  return names.filter((name) => toJson(getIn(olds, name)) !== toJson(getIn(news, name)));
}

const COMMON = ["kubeconfig", "context", "timeouts", "resourceName", "creator", "__provider"];

/** Answers Pulumi's `check`. `validate` runs once every input is known. */
export function checkInputs(
  inputs: object,
  options: readonly string[],
  validate: () => void,
): { failures: { property: string; reason: string }[] } {
  try {
    // A JavaScript program has no compiler to catch a misspelt `prune: false`.
    const stray = Object.keys(inputs).find((name) => !options.includes(name) && !COMMON.includes(name));
    if (stray) throw new Error(`There is no option ${stray}. The options are ${options.join(", ")}.`);
    if (isWhollyKnown(inputs)) validate();
    return { failures: [] };
  } catch (error) {
    return { failures: [{ property: "", reason: getMessage(error) }] };
  }
}
