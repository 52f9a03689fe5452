/** Reads a chart's files, to tell without running Helm whether it has changed. */
import { hash } from "node:crypto";
import { readdir, readFile, realpath } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { extract } from "tar-stream";
import { MAX_INPUT_BYTES } from "../../limits.ts";
import { kindOf } from "../place.ts";

/** The digest of each file, by its path within the chart. */
export type ChartFiles = Record<string, string>;

const PACKAGED_SUBCHART = /(?:^|\/)charts\/[^/]+\.tgz$/;

/** What cannot be read is either in `.helmignore`, or an error for Helm to word. */
const passOver = (): void => undefined;

/** A package counts by what is in it, since packing the same files again gives other bytes. */
async function addPackage(files: ChartFiles, prefix: string, bytes: Buffer): Promise<void> {
  const entries = extract();
  entries.end(await promisify(gunzip)(bytes, { maxOutputLength: MAX_INPUT_BYTES }));
  for await (const entry of entries) {
    const content = await buffer(entry);
    if (entry.header.type === "file") await addFile(files, prefix + entry.header.name.replace(/^[^/]*\//, ""), content);
  }
}

async function addFile(files: ChartFiles, path: string, bytes: Buffer): Promise<void> {
  if (PACKAGED_SUBCHART.test(path)) await addPackage(files, `${path}/`, bytes);
  else files[path] = hash("sha256", bytes);
}

async function addFolder(files: ChartFiles, prefix: string, folder: string, above: readonly string[]): Promise<void> {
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
        .then((bytes) => addFile(files, name, bytes))
        .catch(passOver);
    if (kind === "folder" && entry.name !== ".git")
      await addFolder(files, `${name}/`, path, [...above, real]).catch(passOver);
  }
}

/** `path` is a chart's folder or package. */
export async function readChartFiles(path: string): Promise<ChartFiles> {
  const files: ChartFiles = Object.create(null);
  const isFolder = (await kindOf(path)) === "folder";
  await (isFolder
    ? addFolder(files, "", path, [])
    : readFile(path).then((bytes) => addPackage(files, "", bytes))
  ).catch(passOver);
  return files;
}
