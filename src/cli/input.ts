import { resolve } from "node:path";
import { type PlanOptions, readManifests } from "../index.ts";
import { appNameOf } from "./app-name.ts";
import type { InputFlags } from "./flags.ts";
import type { Invocation } from "./invocation.ts";

/** Reads the manifests, and gathers what the engine needs to plan them. */
export async function readInput(
  paths: readonly string[],
  { name, recursive, createNamespace, prune, adopt, strictOrder }: InputFlags,
  { globals: { namespace }, interrupts: { signal } }: Invocation,
  onWarning: (message: string) => void,
): Promise<PlanOptions> {
  return {
    name: await appNameOf(paths, name),
    manifests: await readManifests(paths, { recursive, signal, onWarning }),
    namespace,
    createNamespace,
    prune,
    adopt,
    strictOrder,
    requireOverlap: name === undefined,
    signal,
  };
}

/** For the record, which is read from other folders and machines. */
export function sourceOf(paths: readonly string[]): string {
  return paths.map((path) => (path === "-" ? "standard input" : resolve(path))).join(", ");
}
