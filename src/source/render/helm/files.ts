/** Reads a chart's files without Helm: for digests, for values that must not be quoted, and for unreported gaps. */

import { hash } from "node:crypto";
import type { Dirent } from "node:fs";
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
import { tryParseYaml } from "../../parse/manifests.ts";
import { findCredentials } from "../secrets.ts";

/** The digest of each file, by its path within the chart. */
export type ChartFiles = Record<string, string>;

const VALUES_FILE = /(?:^|\/)values\.yaml$/;
const PACKAGED_SUBCHART = /(?:^|\/)charts\/[^/]+\.tgz$/;

/** What an entry is, behind any link. Undefined for a broken link, and for an entry such as a pipe. */
async function readEntryType(entry: Dirent, path: string): Promise<"folder" | "file" | undefined> {
  if (entry.isSymbolicLink()) return readPathType(path);
  if (entry.isDirectory()) return "folder";
  return entry.isFile() ? "file" : undefined;
}

/** Visits every file of a chart. A package counts by the files in it, since each packing gives other bytes. */
async function visitChart(chart: string, visit: (path: string, bytes: Buffer) => void): Promise<void> {
  async function visitPackage(prefix: string, bytes: Buffer): Promise<void> {
    const entries = extract();
    entries.end(await promisify(gunzip)(bytes, { maxOutputLength: MAX_INPUT_BYTES }));
    for await (const entry of entries) {
      const content = await buffer(entry);
      if (entry.header.type === "file") await visitFile(prefix + entry.header.name.replace(/^[^/]*\//, ""), content);
    }
  }

  async function visitFile(name: string, bytes: Buffer): Promise<void> {
    return PACKAGED_SUBCHART.test(name) ? visitPackage(`${name}/`, bytes) : visit(name, bytes);
  }

  async function visitFolder(prefix: string, folder: string, above: readonly string[]): Promise<void> {
    const real = await realpath(folder);
    if (above.includes(real)) return;
    for (const entry of await readdir(folder, { withFileTypes: true })) {
      const [path, name] = [join(folder, entry.name), prefix + entry.name];
      const type = await readEntryType(entry, path);
      try {
        if (type === "file") await visitFile(name, await readFile(path));
        if (type === "folder" && entry.name !== ".git") await visitFolder(`${name}/`, path, [...above, real]);
      } catch {
        // What cannot be read is either in `.helmignore`, or an error for Helm to word.
      }
    }
  }

  const isFolder = (await readPathType(chart)) === "folder";
  const visiting = isFolder ? visitFolder("", chart, []) : readFile(chart).then((bytes) => visitPackage("", bytes));
  // Helm words this error too.
  await visiting.catch(() => {});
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

export function createPointerError(dir: SourceDir, path: string): FairleadError {
  return new FairleadError("input", `${formatSourcePath(dir, path)}: this is ${LFS_POINTER}`);
}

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
    if (isFolder && (await mayBeRead(path))) await refuseGap(dir, path);
    if (!isFolder && (await isLfsPointerFile(path)) && (await mayBeRead(path))) throw createPointerError(dir, path);
  }
}

/** Lists the files and empty folders under a folder. What cannot be read is in `.helmignore`, or for Helm to word. */
async function listLeaves(folder: string, visited: Set<string>): Promise<{ path: string; isFolder: boolean }[]> {
  const real = await realpath(folder);
  if (visited.has(real)) return [];
  visited.add(real);
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => undefined);
  if (entries?.length === 0) return [{ path: folder, isFolder: true }];
  const leaves = [];
  for (const entry of entries ?? []) {
    const path = join(folder, entry.name);
    const isFolder = (await readEntryType(entry, path)) === "folder";
    if (isFolder && entry.name !== ".git") leaves.push(await listLeaves(path, visited));
    else if (entry.isFile() || entry.isSymbolicLink()) leaves.push([{ path, isFolder: false }]);
  }
  return leaves.flat();
}

/** Whether any of these uses Helm's `.Files`, by which a template may read any file of its chart. */
async function hasFilesReference(files: readonly { path: string }[]): Promise<boolean> {
  for (const { path } of files) if ((await readFile(path).catch(() => "")).includes(".Files")) return true;
  return false;
}
