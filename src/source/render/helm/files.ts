/** Reads a chart's files, to tell without running Helm whether it has changed, and what must not be quoted from it. */

import { hash } from "node:crypto";
import { readdir, readFile, realpath } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { extract } from "tar-stream";
import { MAX_INPUT_BYTES } from "../../limits.ts";
import { kindOf } from "../place.ts";
import { listCredentials, tryParseYaml } from "../secret-inputs.ts";

/** The digest of each file, by its path within the chart. */
export type ChartFiles = Record<string, string>;

type Visit = (path: string, bytes: Buffer) => void;

const VALUES_FILE = /(?:^|\/)values\.yaml$/;
const PACKAGED_SUBCHART = /(?:^|\/)charts\/[^/]+\.tgz$/;

/** What cannot be read is either in `.helmignore`, or an error for Helm to word. */
const passOver = (): void => undefined;

/** A package counts by what is in it, since packing the same files again gives other bytes. */
async function visitPackage(visit: Visit, prefix: string, bytes: Buffer): Promise<void> {
  const entries = extract();
  entries.end(await promisify(gunzip)(bytes, { maxOutputLength: MAX_INPUT_BYTES }));
  for await (const entry of entries) {
    const content = await buffer(entry);
    if (entry.header.type === "file")
      await visitFile(visit, prefix + entry.header.name.replace(/^[^/]*\//, ""), content);
  }
}

async function visitFile(visit: Visit, path: string, bytes: Buffer): Promise<void> {
  if (PACKAGED_SUBCHART.test(path)) await visitPackage(visit, `${path}/`, bytes);
  else visit(path, bytes);
}

async function visitFolder(visit: Visit, prefix: string, folder: string, above: readonly string[]): Promise<void> {
  const real = await realpath(folder);
  if (above.includes(real)) return;
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    const kind = entry.isSymbolicLink()
      ? await kindOf(path)
      : entry.isFile()
        ? "file"
        : entry.isDirectory() && "folder";
    const name = prefix + entry.name;
    if (kind === "file")
      await readFile(path)
        .then((bytes) => visitFile(visit, name, bytes))
        .catch(passOver);
    if (kind === "folder" && entry.name !== ".git")
      await visitFolder(visit, `${name}/`, path, [...above, real]).catch(passOver);
  }
}

/** `path` is a chart's folder or package. */
async function visitChart(path: string, visit: Visit): Promise<void> {
  const isFolder = (await kindOf(path)) === "folder";
  await (isFolder
    ? visitFolder(visit, "", path, [])
    : readFile(path).then((bytes) => visitPackage(visit, "", bytes))
  ).catch(passOver);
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
  return listCredentials(defaults);
}
