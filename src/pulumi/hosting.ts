import { type Client, connect, withTimeout } from "../index.ts";
import { type Attempt, advising, type Creation, millisecondsOf } from "../provision/attempt.ts";
import { at, toJson } from "../resource/json.ts";
import type { CommonInputs } from "./options.ts";

/* What both providers need of the process that Pulumi runs them in. */

/** Stands, during a preview, for a value that is not known yet. */
const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export function isWhollyKnown(value: unknown): boolean {
  return !toJson(value).includes(UNKNOWN);
}

function worded(message: unknown): string {
  return advising(message, (flag) => `${flag.replace(/-(.)/g, (_, letter: string) => letter.toUpperCase())}: true`);
}

/** Pulumi shows what a provider writes to standard error. */
const OCCASION: Creation = {
  taints: false,
  onWarning: (message) => process.stderr.write(`warning: ${worded(message)}\n`),
};

/** `client` connects on first use. The work, with all that it fetches, renders and waits for, ends within `timeout`. */
export async function connected<T>(
  { kubeconfig, context }: CommonInputs,
  timeout: number | undefined,
  work: (client: () => Promise<Client>, occasion: Creation) => Promise<T>,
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
    return await withTimeout({ timeout }, (signal) => work(client, { ...OCCASION, signal }));
  } catch (error) {
    throw new Error(worded(error));
  } finally {
    (await opening?.catch(() => undefined))?.close();
  }
}

export function timeoutIn({ timeouts }: CommonInputs, step: "create" | "update" | "delete"): number | undefined {
  return isWhollyKnown(timeouts) ? millisecondsOf(`timeouts.${step}`, timeouts?.[step]) : undefined;
}

/** Protobuf has no undefined. */
export function plain<T>(value: T): T {
  return JSON.parse(toJson(value));
}

/** An error with an id and properties is how a provider tells Pulumi that the resource exists all the same. */
export function concluded<Outputs>(id: string, { facts, problem }: Attempt<Outputs>): { id: string; outs: Outputs } {
  if (facts && problem === undefined) return { id, outs: plain(facts) };
  const message = worded(problem);
  throw Object.assign(new Error(message), facts && { id, properties: plain(facts), reasons: [message] });
}

/** The names of the inputs that differ from the state. */
export function changedAmong(names: readonly string[], olds: object, news: object): string[] {
  return names.filter((name) => toJson(at(olds, name)) !== toJson(at(news, name)));
}

const COMMON = ["kubeconfig", "context", "timeouts", "resourceName", "creator", "__provider"];

/** A JavaScript program has no compiler to catch a misspelt `prune: false`. */
export function checkNames(inputs: object, known: readonly string[]): void {
  const stray = Object.keys(inputs).find((name) => !known.includes(name) && !COMMON.includes(name));
  if (stray) throw new Error(`There is no option ${stray}. The options are ${known.join(", ")}.`);
}

export function failuresOf(check: () => void): { failures: { property: string; reason: string }[] } {
  try {
    check();
    return { failures: [] };
  } catch (error) {
    return { failures: [{ property: "", reason: worded(error) }] };
  }
}
