/** Reads a chart's files without running Helm: for their digests, for values that must not be quoted, and for gaps that Helm would not report. */
import { hash } from "node:crypto";
import { readdir, readFile, realpath } from "node:fs/promises";
import { join, relative } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { extract } from "tar-stream";
import { FairleadError } from "../../../core/errors.ts";
import { formatSourcePath, readPathType, refuseGap, type SourceDir } from "../../fetch/source-dir.ts";
import { MAX_INPUT_BYTES } from "../../parse/context.ts";
import { isLfsPointerFile, LFS_POINTER } from "../../parse/gaps.ts";
import { findCredentials, tryParseYaml } from "../secrets.ts";

/** The digest of each file, by its path within the chart. */
export type ChartFiles = Record<string, string>;

type FileVisitor = (path: string, bytes: Buffer) => void;

const VALUES_FILE = /(?:^|\/)values\.yaml$/;
const PACKAGED_SUBCHART = /(?:^|\/)charts\/[^/]+\.tgz$/;

/** Ignores a failed read. What cannot be read is either in `.helmignore`, or an error for Helm to word. */
const ignoreUnreadable = (): void => undefined;

/**
 * Visits the files of a packaged chart. A package counts by what is in it, since packing the same files again gives
 * other bytes.
 */
async function visitPackage(visit: FileVisitor, prefix: string, bytes: Buffer): Promise<void> {
  const entries = extract();
  entries.end(await promisify(gunzip)(bytes, { maxOutputLength: MAX_INPUT_BYTES }));
  for await (const entry of entries) {
    const content = await buffer(entry);
    if (entry.header.type === "file")
      await visitFile(visit, prefix + entry.header.name.replace(/^[^/]*\//, ""), content);
  }
}

async function visitFile(visit: FileVisitor, path: string, bytes: Buffer): Promise<void> {
  if (PACKAGED_SUBCHART.test(path)) await visitPackage(visit, `${path}/`, bytes);
  else visit(path, bytes);
}

async function visitFolder(
  visit: FileVisitor,
  prefix: string,
  folder: string,
  above: readonly string[],
): Promise<void> {
  const real = await realpath(folder);
  if (above.includes(real)) return;
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    const kind = entry.isSymbolicLink()
      ? await readPathType(path)
      : entry.isFile()
        ? "file"
        : entry.isDirectory() && "folder";
    const name = prefix + entry.name;
    if (kind === "file")
      await readFile(path)
        .then((bytes) => visitFile(visit, name, bytes))
        .catch(ignoreUnreadable);
    if (kind === "folder" && entry.name !== ".git")
      await visitFolder(visit, `${name}/`, path, [...above, real]).catch(ignoreUnreadable);
  }
}

/** Visits every file of a chart. `path` is a chart's folder or package. */
async function visitChart(path: string, visit: FileVisitor): Promise<void> {
  const isFolder = (await readPathType(path)) === "folder";
  await (isFolder
    ? visitFolder(visit, "", path, [])
    : readFile(path).then((bytes) => visitPackage(visit, "", bytes))
  ).catch(ignoreUnreadable);
}

export async function readChartFiles(path: string): Promise<ChartFiles> {
  const files: ChartFiles = Object.create(null);
  await visitChart(path, (file, bytes) => {
    files[file] = hash("sha256", bytes);
  });
  return files;
}

/** The default values of a chart and its subcharts that look secret. */
export async function readChartCredentials(path: string): Promise<string[]> {
  const defaults: unknown[] = [];
  await visitChart(path, (file, bytes) => {
    if (VALUES_FILE.test(file)) defaults.push(tryParseYaml(bytes.toString()));
  });
  return findCredentials(defaults);
}

/** What Helm reads whether or not a template asks for it, in a chart or its subcharts. */
const LOADED =
  /^(?:charts\/[^/]+\/)*(?:(?:templates|crds)(?:\/.*)?|charts(?:\/[^/]+)?|(?:Chart|values|requirements)\.yaml|values\.schema\.json)$/;
/** Media files. No template makes objects out of these. If one is embedded, that is seen in the output. */
const MEDIA = /\.(?:png|jpe?g|gif|svg|ico|webp|pdf|mp4|md)$/i;

export async function refuseChartGaps(dir: SourceDir): Promise<void> {
  if ((await readPathType(dir.path)) !== "folder") return;
  const leaves = await listLeaves(dir.path, new Set());
  const isLoaded = (path: string) => LOADED.test(relative(dir.path, path));
  let readsFiles: Promise<boolean> | undefined;
  const mayBeRead = async (path: string): Promise<boolean> => {
    if (isLoaded(path) || MEDIA.test(path)) return isLoaded(path);
    readsFiles ??= hasFilesReference(leaves.filter(({ path, isFolder }) => !isFolder && isLoaded(path)));
    return readsFiles;
  };
  for (const { path, isFolder } of leaves) {
    if (isFolder) {
      if (await mayBeRead(path)) await refuseGap(dir, path);
    } else if ((await isLfsPointerFile(path)) && (await mayBeRead(path))) {
      throw new FairleadError("input", `${formatSourcePath(dir, path)}: this is ${LFS_POINTER}`);
    }
  }
}

/** A file, or an empty folder. */
interface Leaf {
  readonly path: string;
  readonly isFolder: boolean;
}

/**
 * Lists the files and empty folders under a folder. What cannot be read is either in `.helmignore`, or an error for
 * Helm to word.
 */
async function listLeaves(folder: string, visited: Set<string>): Promise<Leaf[]> {
  const real = await realpath(folder);
  if (visited.has(real)) return [];
  visited.add(real);
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => undefined);
  if (entries?.length === 0) return [{ path: folder, isFolder: true }];
  const leaves: Leaf[][] = [];
  for (const entry of entries ?? []) {
    const path = join(folder, entry.name);
    const isFolder = entry.isSymbolicLink() ? (await readPathType(path)) === "folder" : entry.isDirectory();
    if (isFolder && entry.name !== ".git") leaves.push(await listLeaves(path, visited));
    else if (entry.isFile() || entry.isSymbolicLink()) leaves.push([{ path, isFolder: false }]);
  }
  return leaves.flat();
}

/** Whether any of these uses Helm's `.Files`, by which a template may read any file of its chart. */
async function hasFilesReference(files: readonly Leaf[]): Promise<boolean> {
  for (const { path } of files) if ((await readFile(path).catch(() => "")).includes(".Files")) return true;
  return false;
}
