import { lstat } from "node:fs/promises";
import { join } from "node:path";
import { FairleadError } from "../../resource/errors.ts";
import { KUSTOMIZATIONS } from "../folders.ts";
import { kindOf } from "./place.ts";
import { isBlank } from "./schema.ts";
import type { Source, SourceType } from "./source.ts";

const BLOCKS = { directory: "Directory", helm: "Helm", kustomize: "Kustomize" } as const;

export async function kustomizationIn(folder: string): Promise<string | undefined> {
  for (const name of KUSTOMIZATIONS) {
    const path = join(folder, name);
    // A broken link counts, so that the attempt to read it says what is wrong.
    if ((await lstat(path).catch(() => undefined)) && (await kindOf(path)) !== "folder") return path;
  }
  return undefined;
}

export function isPackagedChart(path: string): boolean {
  return /\.(?:tgz|tar\.gz)$/.test(path);
}

/** Every type that the files allow, the one that they suggest first. */
export async function typesAt(path: string): Promise<[SourceType, ...SourceType[]]> {
  if ((await kindOf(path)) !== "folder") return [isPackagedChart(path) ? "Helm" : "Directory"];
  const chart = (await kindOf(join(path, "Chart.yaml"))) === "file";
  if (await kustomizationIn(path)) return chart ? ["Kustomize", "Helm", "Directory"] : ["Kustomize", "Directory"];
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
