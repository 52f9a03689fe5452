/** Says which files and URLs a chart's `valueFiles` stand for, and in which order. */
import { realpath } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import { fetchSource } from "../../fetch/fetch.ts";
import { confine, locate, readPathType, refuseGap, type SourceDir } from "../../fetch/source-dir.ts";
import type { HelmOptions } from "../../source.ts";
import type { RenderJob } from "../job.ts";
import { parseValueFileEntry, type ValueFileEntry } from "./helm-secrets.ts";
import { expandGlob } from "./value-globs.ts";

/** Gives the path that an entry names, which need not exist, and the source that it is in. */
export type ValueFileFinder = (entry: string) => Promise<{ readonly path: string; readonly dir: SourceDir }>;

export interface ValueFile {
  /** A path, a URL or the content itself. */
  readonly location: string;
  readonly origin: "url" | "encrypted-url" | "literal" | "name" | "glob";
  /** What makes two of them the same. */
  readonly key: string;
}

/** Creates the finder of value files. Each `$ref` source is fetched once, so that all its files are of one commit. */
export function createValueFileFinder({ dir, workspace, expand }: RenderJob): ValueFileFinder {
  const fetched = new Map<string, ReturnType<typeof fetchSource>>();
  const find: ValueFileFinder = async (entry) => {
    const [, ref, rest = ""] = /^\$(?!ARGOCD_APP_)([\w-]+)(?:\/(.*))?$/.exec(entry) ?? [];
    if (ref === undefined) return { dir, path: await locate(dir, dir.path, expand(entry)) };
    const source = workspace.context.sources?.find((each) => each.ref === ref);
    if (!source || source.chart) throw new FairleadError("input", `${entry}: no Git source has the ref ${ref}.`);
    const fetching = fetched.get(ref) ?? fetchSource(source, workspace);
    fetched.set(ref, fetching);
    const other = await fetching;
    if (other.root === undefined && rest === "") return { dir: other, path: other.path };
    const root = other.root ?? other.path;
    const path = await confine({ ...other, root }, join(root, expand(rest)), entry);
    await refuseGap(other, path);
    return { dir: other, path };
  };
  return async (entry) => {
    const found = await find(entry);
    workspace.tenant?.recorder?.recordRead(found.path);
    return found;
  };
}

/** The value files, the weakest first. As in Argo CD, a file that is named keeps its place, and no glob gives it another. */
export async function listValueFiles(options: HelmOptions, job: RenderJob, find: ValueFileFinder) {
  const files: ValueFile[] = [];
  for (const entry of (options.valueFiles ?? []).map(parseValueFileEntry)) {
    const found = await expandEntry(entry, job, find);
    if (found.length === 0 && !options.ignoreMissingValueFiles && !entry.isOptional) {
      const problem = isGlob(entry.location) ? "is a glob that matches no file" : "does not exist";
      throw new FairleadError("input", `The value file ${(await find(entry.location)).path} ${problem}.`);
    }
    files.push(...found);
  }
  const named = new Set(files.filter(({ origin }) => origin !== "glob").map(({ key }) => key));
  const taken = new Set<string>();
  return files.filter(({ origin, key }) => {
    if (origin === "glob" && named.has(key)) return false;
    // Helm reads a file again that is named again. Argo CD does not.
    const mayRepeat = origin !== "glob" && !job.workspace.tenant;
    return mayRepeat || (!taken.has(key) && taken.add(key));
  });
}

const isGlob = (entry: string): boolean => /[*?[]|\{.*,.*\}/.test(entry);

async function expandEntry(
  given: ValueFileEntry,
  { workspace, expand }: RenderJob,
  find: ValueFileFinder,
): Promise<ValueFile[]> {
  const { location: entry, isLiteral, isEncrypted } = given;
  if (isLiteral) return [{ location: entry, origin: "literal", key: entry }];
  const url = expand(entry);
  if (/^https?:\/\//.test(url)) return [{ location: url, origin: isEncrypted ? "encrypted-url" : "url", key: url }];
  const { path, dir } = await find(entry);
  // A pipe has no real path.
  const key = await realpath(path).catch(() => path);
  if (await readPathType(path)) return [{ location: path, origin: "name", key }];
  if (!isGlob(entry)) return [];
  const matches = await expandGlob(path, async (each) => {
    await confine(dir, each, each);
    await refuseGap(dir, each);
    // A later commit may add a match to any folder that was listed.
    workspace.tenant?.recorder?.recordRead(each);
  });
  const toFile = async (location: string): Promise<ValueFile> => {
    return { location, origin: "glob", key: join(await realpath(dirname(location)), basename(location)) };
  };
  return Promise.all(matches.map(toFile));
}
