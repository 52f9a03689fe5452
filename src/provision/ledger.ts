import { type Difference, formatRef, type KubeObject } from "../index.ts";
import { firstFew } from "../resource/errors.ts";
import { at, digestOf, type Path, toJson } from "../resource/json.ts";
import { isMeantAsSecret } from "../resource/secret-values.ts";
import type { Rendering } from "./rendering.ts";

/**
 * A line for each object, as in `{"ConfigMap/settings": "3fa1c2d4"}`. A plan's lines come from the manifests alone, and
 * a refresh adds to the state's how the cluster differs. So comparing the two shows both edits and drift.
 */
export type Ledger = Readonly<Record<string, string>>;

export interface Contents {
  readonly objects: Ledger;
  /** Of every object, Secrets too, so it is not to be shown. */
  readonly digest: string;
}

const MOST_FIELDS = 3;
const REMARK = / ?\(.*\)$/s;

function pathsThatDiffer(a: unknown, b: unknown, path: Path = []): Path[] {
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return a === b ? [] : [path];
  const keys = new Set([...Object.keys(a), ...Object.keys(b)]);
  return [...keys].flatMap((key) => pathsThatDiffer(at(a, key), at(b, key), [...path, key]));
}

function nameOf({ kind, metadata }: KubeObject, home: string): string {
  const { name, generateName, namespace } = metadata;
  return formatRef({ group: "", kind, namespace, name: name ?? `${generateName ?? ""}*` }, home);
}

export function contentsOf(rendering: Rendering, namespace: string): Contents {
  const objects = rendering.manifests.map(({ object }) => object);
  // A guess at a Secret's value could be tried against its digest.
  const lineOf = (object: KubeObject): string => (isMeantAsSecret(object) ? "secret" : digestOf(object).slice(0, 8));
  return {
    objects: Object.fromEntries(objects.map((object) => [nameOf(object, namespace), lineOf(object)])),
    digest: digestOf(objects),
  };
}

/** Whether a sync of `declared` has nothing to do, by the contents that the state has. */
export function isDeployed(declared: Contents, stored: Contents): boolean {
  return declared.digest === stored.digest && toJson(declared.objects) === toJson(stored.objects);
}

export function withoutRemarks(ledger: Ledger): Ledger {
  const lines = Object.entries(ledger).map(([name, line]) => [name, line.replace(REMARK, "")]);
  return Object.fromEntries(lines.filter(([, line]) => line));
}

/** It names fields, and never their values. */
export function remarkOn({ action, before, after }: Difference): string {
  if (action === "create") return "missing";
  if (action === "prune") return "no longer declared";
  const fields = pathsThatDiffer(before, after).map((path) => path.join("."));
  return `differs at ${firstFew(fields, MOST_FIELDS).join(", ")}`;
}

export function withDrift(ledger: Ledger, differences: readonly Difference[], namespace: string): Ledger {
  const remarks = differences.map((difference) => {
    const name = formatRef(difference.ref, namespace);
    return [name, `${ledger[name] ?? ""} (${remarkOn(difference)})`.trim()];
  });
  return { ...ledger, ...Object.fromEntries(remarks) };
}
