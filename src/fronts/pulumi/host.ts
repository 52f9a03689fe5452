/** What both providers need of the process that Pulumi runs them in. */
import { getIn, toJson } from "../../core/json.ts";
import { type Client, connect, withTimeout } from "../../index.ts";
import { type ApplyResult, type CreateContext, formatForProvider, parseDurationOption } from "../iac/lifecycle.ts";
import type { CommonInputs } from "./state.ts";

/** What Pulumi gives, during a preview, for a value that is not known yet. */
const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export function isWhollyKnown(value: unknown): boolean {
  return !toJson(value).includes(UNKNOWN);
}

function formatMessage(message: unknown): string {
  return formatForProvider(
    message,
    (flag) => `${flag.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase())}: true`,
  );
}

/** The context of every call. Pulumi shows what a provider writes to standard error. */
const CONTEXT: CreateContext = {
  taints: false,
  onWarning: (message) => process.stderr.write(`warning: ${formatMessage(message)}\n`),
};

/**
 * Runs one call's work against the cluster. `client` connects on first use. The work, with all that it fetches, renders
 * and waits for, ends within `timeout`.
 */
export async function withConnection<T>(
  { kubeconfig, context }: CommonInputs,
  timeout: number | undefined,
  work: (client: () => Promise<Client>, call: CreateContext) => Promise<T>,
): Promise<T> {
  // No path has a line break or starts with a brace. An empty text is an error, and not the usual kubeconfig.
  const isText = kubeconfig !== undefined && /\n|^\s*(\{|$)/.test(kubeconfig);
  let opening: Promise<Client> | undefined;
  try {
    if (context === "") throw new Error("context is empty. For the default, leave it out.");
    const client = (): Promise<Client> => {
      opening ??= connect({ context, [isText ? "kubeconfigText" : "kubeconfig"]: kubeconfig });
      return opening;
    };
    return await withTimeout({ timeout }, (signal) => work(client, { ...CONTEXT, signal }));
  } catch (error) {
    throw new Error(formatMessage(error));
  } finally {
    (await opening?.catch(() => undefined))?.close();
  }
}

export function parseTimeout({ timeouts }: CommonInputs, step: "create" | "update" | "delete"): number | undefined {
  return isWhollyKnown(timeouts) ? parseDurationOption(`timeouts.${step}`, timeouts?.[step]) : undefined;
}

/** A copy without undefined values, which Protobuf does not have. */
export function withoutUndefined<T>(value: T): T {
  return JSON.parse(toJson(value));
}

/**
 * Returns a result to Pulumi, or throws its problem. An error with an id and properties is how a provider tells Pulumi
 * that the resource exists all the same.
 */
export function toProviderResult<Outputs>(
  id: string,
  { observed, problem }: ApplyResult<Outputs>,
): { id: string; outs: Outputs } {
  if (observed && problem === undefined) return { id, outs: withoutUndefined(observed) };
  const message = formatMessage(problem);
  throw Object.assign(
    new Error(message),
    observed && { id, properties: withoutUndefined(observed), reasons: [message] },
  );
}

/** The names of the inputs that differ from the state. */
export function findChanged(names: readonly string[], olds: object, news: object): string[] {
  return names.filter((name) => toJson(getIn(olds, name)) !== toJson(getIn(news, name)));
}

const COMMON = ["kubeconfig", "context", "timeouts", "resourceName", "creator", "__provider"];

/** Refuses an unknown option. A JavaScript program has no compiler to catch a misspelt `prune: false`. */
export function checkNames(inputs: object, known: readonly string[]): void {
  const stray = Object.keys(inputs).find((name) => !known.includes(name) && !COMMON.includes(name));
  if (stray) throw new Error(`There is no option ${stray}. The options are ${known.join(", ")}.`);
}

export function collectFailures(check: () => void): { failures: { property: string; reason: string }[] } {
  try {
    check();
    return { failures: [] };
  } catch (error) {
    return { failures: [{ property: "", reason: formatMessage(error) }] };
  }
}
