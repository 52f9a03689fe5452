/** Applies Argo CD's overrides to a writable copy of a kustomization. */

import type { Dirent } from "node:fs";
import { cp, mkdir, readdir, readlink, symlink } from "node:fs/promises";
import { basename, join } from "node:path";
import { isWithin } from "../../fetch/source-dir.ts";
import type { KustomizeOptions } from "../../source.ts";
import type { ExpandVariables } from "../job.ts";

/** Argo CD's overrides as arguments of `kustomize edit`, in its order. Patches have no such command. */
export function buildEdits(options: KustomizeOptions, expand: ExpandVariables): string[][] {
  const { namePrefix, nameSuffix, namespace, images = [], replicas = [], components = [] } = options;
  const flags = (given: Record<string, boolean | undefined>) => Object.keys(given).filter((flag) => given[flag]);
  const pairs = (map: Readonly<Record<string, string>> = {}, convert: ExpandVariables = String) =>
    Object.entries(map).map(([key, value]) => `${key}:${convert(value)}`);
  const labelFlags = flags({
    "--force": options.forceCommonLabels,
    "--without-selector": options.labelWithoutSelector,
    "--include-templates": options.labelIncludeTemplates,
  });
  const annotationFlags = flags({ "--force": options.forceCommonAnnotations });
  const annotations = pairs(options.commonAnnotations, options.commonAnnotationsEnvsubst ? expand : undefined);
  const edits: [command: string[], operands: readonly string[]][] = [
    [["set", "nameprefix"], namePrefix ? [namePrefix] : []],
    [["set", "namesuffix"], nameSuffix ? [nameSuffix] : []],
    [["set", "image"], images.map(expand)],
    [["set", "replicas"], replicas.map(({ name, count }) => `${name}=${count}`)],
    [["add", "label", ...labelFlags], pairs(options.commonLabels, expand)],
    [["add", "annotation", ...annotationFlags], annotations],
    [["set", "namespace"], namespace ? [namespace] : []],
    [["add", "component"], components],
  ];
  return edits.flatMap(([command, operands]) => (operands.length > 0 ? [["edit", ...command, "--", ...operands]] : []));
}

const NEVER_READ = [".git", "node_modules"];

/**
 * Makes `target` look like `original`, with copies of `folders` and links to all that surrounds them. The copies may
 * then be written to, and every relative path in them still leads where it did.
 */
export async function copyWithLinks(original: string, target: string, folders: readonly string[]): Promise<void> {
  if (folders.includes(original)) {
    const filter = (path: string) => path === original || !NEVER_READ.includes(basename(path));
    return cp(original, target, { recursive: true, verbatimSymlinks: true, filter });
  }
  await mkdir(target);
  const below = folders.filter((folder) => isWithin(original, folder));
  const onTheWay = new Set(below.map((folder) => folder.slice(original.length).split("/").find(Boolean) ?? ""));
  // A folder may be passed through without the right to list it.
  const entries = await readdir(original, { withFileTypes: true }).catch(() => []);
  const link = async (entry: Dirent) => {
    const path = join(original, entry.name);
    await symlink(entry.isSymbolicLink() ? await readlink(path).catch(() => path) : path, join(target, entry.name));
  };
  await Promise.all(entries.filter(({ name }) => !onTheWay.has(name)).map(link));
  for (const name of onTheWay) await copyWithLinks(join(original, name), join(target, name), below);
}
