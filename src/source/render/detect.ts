/** What a source's own files say about how it is rendered: its type, and the options in `.argocd-source.yaml`. */
import { lstat } from "node:fs/promises";
import { join } from "node:path";
import { FairleadError } from "../../core/errors.ts";
import { getIn, isFields, mergePatch, toJson } from "../../core/json.ts";
import { readPathType, refuseGap, type SourceDir } from "../fetch/source-dir.ts";
import { KUSTOMIZATIONS } from "../parse/files.ts";
import { parseYaml } from "../parse/manifests.ts";
import { readText } from "../parse/text.ts";
import { checkSource, isBlank } from "../schema.ts";
import type { Source, SourceType } from "../source.ts";
import type { Workspace } from "../workspace/workspace.ts";

const BLOCKS = { directory: "Directory", helm: "Helm", kustomize: "Kustomize" } as const;

export async function findKustomization(folder: string): Promise<string | undefined> {
  for (const name of KUSTOMIZATIONS) {
    const path = join(folder, name);
    // A broken link counts, so that the attempt to read it says what is wrong.
    if ((await lstat(path).catch(() => undefined)) && (await readPathType(path)) !== "folder") return path;
  }
  return undefined;
}

export function isPackagedChart(path: string): boolean {
  return /\.(?:tgz|tar\.gz)$/.test(path);
}

/** Every type that the files allow, the one that they suggest first. */
export async function detectTypes(path: string): Promise<[SourceType, ...SourceType[]]> {
  if ((await readPathType(path)) !== "folder") return [isPackagedChart(path) ? "Helm" : "Directory"];
  const chart = (await readPathType(join(path, "Chart.yaml"))) === "file";
  if (await findKustomization(path)) return chart ? ["Kustomize", "Helm", "Directory"] : ["Kustomize", "Directory"];
  return chart ? ["Helm", "Directory"] : ["Directory"];
}

/** As in Argo CD, a block of options decides the type, and the files do only where there is none. */
export function chooseType(source: Source, allowed: readonly [SourceType, ...SourceType[]], name: string): SourceType {
  const given = (["directory", "helm", "kustomize"] as const).filter((block) => !isBlank(source[block]));
  const [block] = given;
  if (block === undefined) return allowed[0];
  if (given.length > 1)
    throw new FairleadError("input", `A source has one type, but this has ${given.join(" and ")} options.`);
  if (allowed.includes(BLOCKS[block])) return BLOCKS[block];
  const needed = { directory: "plain manifests", helm: "Chart.yaml", kustomize: "kustomization.yaml" }[block];
  throw new FairleadError("input", `The source has ${block} options, but ${name} has no ${needed}.`);
}

export const OVERRIDE_FILE = /(?:^|\/)\.argocd-source(?:-[^/]*)?\.yaml$/;

export async function readOverrides(given: Source, place: SourceDir, workspace: Workspace): Promise<Source> {
  let source = given;
  for (const name of [".argocd-source.yaml", `.argocd-source-${workspace.context.name}.yaml`]) {
    const file = join(place.path, name);
    if (await lstat(file).catch(() => undefined)) await refuseGap(place, file);
    if ((await readPathType(file)) !== "file") continue;
    const [patch = {}] = parseYaml(await readText(file), file);
    if (!isFields(patch)) throw new FairleadError("input", `${file} must hold a mapping.`);
    const { directory, helm, kustomize } = checkSource(mergePatch(source, patch), file);
    source = { ...given, directory, helm, kustomize };
    for (const field of findReplacedFields(given, patch))
      workspace.warn(`${file} replaces the ${field} that was given.`);
  }
  return source;
}

/** A list is replaced whole, so one parameter in the file drops every one that the caller gave. */
function findReplacedFields(given: unknown, patch: unknown, path: readonly string[] = []): string[] {
  if (isFields(patch))
    return Object.keys(patch).flatMap((key) => findReplacedFields(getIn(given, key), patch[key], [...path, key]));
  return path.length < 2 || isBlank(given) || toJson(given) === toJson(patch) ? [] : [path.join(".")];
}
