import { type App, type Application, ApplicationNotFoundError, type Client, FairleadError } from "../../index.ts";
import type { Invocation } from "../invocation.ts";

/** Where Applications are looked for, in order. */
export function namespacesFor(client: Client, given: string | undefined): string[] {
  return given === undefined ? [...new Set(["fairlead", client.namespace, "argocd"])] : [given];
}

export function inNamespaces(namespaces: readonly string[]): string {
  return `namespace ${new Intl.ListFormat("en-GB", { type: "disjunction" }).format(namespaces)}`;
}

function isDenied(error: unknown): error is FairleadError {
  return error instanceof FairleadError && error.code === "denied";
}

function parseTarget(target: string, flag: string | undefined): { name: string; namespace?: string } {
  const slash = target.indexOf("/");
  if (slash < 0) return { name: target, namespace: flag };
  const namespace = target.slice(0, slash);
  if (flag !== undefined && flag !== namespace) {
    throw new FairleadError("input", `${target} and --namespace ${flag} name different namespaces.`);
  }
  return { name: target.slice(slash + 1), namespace };
}

/** A namespace that the user may not read is passed over, and the answer says so. */
export async function locate(client: Client, target: string, invocation: Invocation): Promise<App> {
  const { globals, terminal, interrupts } = invocation;
  const { name, namespace: given } = parseTarget(target, globals.namespace);
  if (given !== undefined) return { name, namespace: given };
  const absent: string[] = [];
  const unread: string[] = [];
  for (const namespace of namespacesFor(client, undefined)) {
    try {
      await client.getApplication({ name, namespace, signal: interrupts.signal });
      if (unread.length > 0) terminal.warn(`Using ${namespace}/${name}. Could not look in ${inNamespaces(unread)}.`);
      return { name, namespace };
    } catch (error) {
      if (error instanceof ApplicationNotFoundError) absent.push(namespace);
      else if (isDenied(error)) unread.push(namespace);
      else throw error;
    }
  }
  const lines = [
    ...(absent.length > 0 ? [`There is no Application ${name} in ${inNamespaces(absent)}.`] : []),
    ...(unread.length > 0 ? [`The cluster denies access to Applications in ${inNamespaces(unread)}.`] : []),
    "For another namespace, give -n or NAMESPACE/NAME.",
  ];
  throw new FairleadError(absent.length > 0 ? "failed" : "denied", lines.join("\n"));
}

export async function listIn(client: Client, namespaces: readonly string[], invocation: Invocation) {
  const { terminal, interrupts } = invocation;
  const found: Application[] = [];
  const unread: string[] = [];
  for (const namespace of namespaces) {
    try {
      found.push(...(await client.listApplications({ namespace, signal: interrupts.signal })));
    } catch (error) {
      unread.push(namespace);
      if (!isDenied(error) || unread.length === namespaces.length) throw error;
    }
  }
  if (unread.length > 0) terminal.warn(`Could not look in ${inNamespaces(unread)}.`);
  return found;
}
