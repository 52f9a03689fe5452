/** The `.argocd-source.yaml` files, by which a folder changes the options that it is rendered with. */
import { lstat } from "node:fs/promises";
import { join } from "node:path";
import { FairleadError } from "../../resource/errors.ts";
import { at, isFields, mergePatch, toJson } from "../../resource/json.ts";
import { parseYaml } from "../parse.ts";
import { readText } from "../text.ts";
import { kindOf, type Place, refuseGap } from "./place.ts";
import { checkSource, isBlank } from "./schema.ts";
import type { Source } from "./source.ts";
import type { Workspace } from "./workspace.ts";

export const OVERRIDE_FILE = /(?:^|\/)\.argocd-source(?:-[^/]*)?\.yaml$/;

export async function withOverrides(given: Source, place: Place, workspace: Workspace): Promise<Source> {
  let source = given;
  for (const name of [".argocd-source.yaml", `.argocd-source-${workspace.context.name}.yaml`]) {
    const file = join(place.path, name);
    if (await lstat(file).catch(() => undefined)) await refuseGap(place, file);
    if ((await kindOf(file)) !== "file") continue;
    const [patch = {}] = parseYaml(await readText(file), file);
    if (!isFields(patch)) throw new FairleadError("input", `${file} must hold a mapping.`);
    const { directory, helm, kustomize } = checkSource(mergePatch(source, patch), file);
    source = { ...given, directory, helm, kustomize };
    for (const field of replaced(given, patch)) workspace.warn(`${file} replaces the ${field} that was given.`);
  }
  return source;
}

/** A list is replaced whole, so one parameter in the file drops every one that the caller gave. */
function replaced(given: unknown, patch: unknown, path: readonly string[] = []): string[] {
  if (isFields(patch)) return Object.keys(patch).flatMap((key) => replaced(at(given, key), patch[key], [...path, key]));
  return path.length < 2 || isBlank(given) || toJson(given) === toJson(patch) ? [] : [path.join(".")];
}
