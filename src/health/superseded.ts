import { at, listAt, textAt, toJson } from "../resource/json.ts";
import { podTemplatePath } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { type Context, type Finding, finding } from "./finding.ts";

function containersOf(object: KubeObject): readonly unknown[] {
  return listAt(object, ...(podTemplatePath(object) ?? []), "spec", "containers");
}

/** Scaling, a restart and a reloader's added variable all make a new generation of the same revision. */
function runsTheSame(applied: unknown, now: unknown): boolean {
  const variables = new Set(listAt(now, "env").map((variable) => toJson(variable)));
  return (
    ["image", "command", "args"].every((key) => toJson(at(applied, key)) === toJson(at(now, key))) &&
    listAt(applied, "env").every((variable) => variables.has(toJson(variable)))
  );
}

/** A workload that someone has changed to run something else may well be ready, and it is not this revision that is. */
export function superseded(object: KubeObject, { baseline }: Context): Finding | undefined {
  if (!baseline || object.metadata.generation === baseline.metadata.generation) return undefined;
  const current = containersOf(object);
  const isReplaced = (applied: unknown): boolean =>
    !current.some((now) => at(now, "name") === at(applied, "name") && runsTheSame(applied, now));
  const name = textAt(containersOf(baseline).find(isReplaced), "name");
  return name === undefined
    ? undefined
    : finding("Superseded", object, `has had its container ${name} changed by someone else during this run`);
}
