/** Which files of a folder are manifests. */
import type { Dirent } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { sep } from "node:path";
import { explainFileError } from "./file-errors.ts";
import { findGap } from "./gaps.ts";
import type { Reading } from "./reading.ts";

/** Which files are wanted, where that is not simply every YAML and JSON file. */
export interface Selection {
  readonly names: RegExp;
  allows(path: string): boolean;
  /** Whether it might allow a file within this folder. */
  reaches(folder: string): boolean;
  /** Whether Git alone made the files. */
  readonly isCheckout: boolean;
}

export interface Search {
  readonly selection?: Selection;
  readonly recursive: boolean;
  readonly reading: Reading;
  readonly signal: AbortSignal | undefined;
  /** Takes a file or folder that may hold manifests and is not read. */
  onSkip(path: string, why: string): void;
}

export const MANIFEST = /\.(?:ya?ml|json)$/i;
export const KUSTOMIZATIONS = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/** Emacs' locks, and the attributes that macOS keeps beside a file. */
const DROPPING = /^\.[#_]/;

/** Depth first, by name. Each path starts with `folder` as it was given. */
export async function* filesIn(folder: string, search: Search, visited = new Set<string>()): AsyncGenerator<string> {
  search.signal?.throwIfAborted();
  const entries = await entriesOnce(folder, visited).catch((error: unknown) => {
    search.reading.report({ file: folder }, explainFileError(error));
    return undefined;
  });
  if (!entries) return;
  if (entries.length === 0) await reportGap(folder, search);
  const { names = MANIFEST, allows = () => true } = search.selection ?? {};
  const advice = renderingAdvice(
    folder,
    entries.filter(({ name }) => allows(inFolder(folder, name))),
  );
  if (advice) return search.reading.report({ file: folder }, advice);

  for (const entry of entries) {
    const path = inFolder(folder, entry.name);
    const type = await typeOf(entry, path);
    // There is no telling whether a broken link led to a folder. One that is named as a manifest fails when it is read.
    const mayBeFolder = entry.isSymbolicLink() && type === "file" && !MANIFEST.test(entry.name);
    if (mayBeFolder && search.recursive && !entry.name.startsWith(".") && (await reportGap(path, search))) continue;
    if (type !== "folder" && !allows(path)) continue;
    if (entry.name.startsWith(".")) {
      const mayBeMeant = type === "file" && MANIFEST.test(entry.name) && !DROPPING.test(entry.name);
      if (mayBeMeant) search.onSkip(path, "it is hidden. Name it to read it.");
    } else if (type === "folder") {
      if (search.recursive) yield* filesIn(path, search, visited);
      else if (await holdsManifests(path, new Set(visited)))
        search.onSkip(path, "it is a subfolder. Add -R to read it.");
    } else if (names.test(entry.name)) {
      // Opening a pipe would wait for a writer that may never come.
      if (type === "special") search.onSkip(path, "it is not a regular file.");
      else yield path;
    } else if (entry.name.endsWith(".jsonnet")) {
      search.onSkip(path, "it is Jsonnet. Render it and pipe it in.");
    }
  }
}

/** True if wanted files may be hidden at this path, which is then a problem of the reading. */
async function reportGap(path: string, { selection, reading }: Search): Promise<boolean> {
  const gap = (selection?.reaches(path) ?? true) ? await findGap(path, selection?.isCheckout) : undefined;
  if (gap) reading.report({ file: gap.path }, gap.problem);
  return gap !== undefined;
}

/** No entries for a folder that was visited, which ends every loop of links. */
async function entriesOnce(folder: string, visited: Set<string>): Promise<Dirent[]> {
  const real = await realpath(folder);
  if (visited.has(real)) return [];
  visited.add(real);
  const entries = await readdir(folder, { withFileTypes: true });
  // Not by locale, so that every machine has the same order.
  return entries.sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** `join` would tidy `./` away, and `link/..` into another folder. */
function inFolder(folder: string, name: string): string {
  return folder.endsWith(sep) || folder.endsWith("/") ? folder + name : folder + sep + name;
}

/** A broken link counts as a file, so that the attempt to read it says what is wrong. */
async function typeOf(entry: Dirent, path: string): Promise<"file" | "folder" | "special"> {
  const target = entry.isSymbolicLink() ? await stat(path).catch(() => undefined) : entry;
  if (!target || target.isFile()) return "file";
  return target.isDirectory() ? "folder" : "special";
}

function renderingAdvice(folder: string, entries: readonly Dirent[]): string | undefined {
  const advise = (what: string, command: string) =>
    `this is ${what}, not plain manifests. Render it and pipe it in: ${command} ${shellWord(folder)} | fairlead sync -`;
  if (entries.some(({ name }) => KUSTOMIZATIONS.includes(name))) return advise("a kustomization", "kubectl kustomize");
  if (entries.some(({ name }) => name === "Chart.yaml"))
    return advise("a Helm chart", "helm template --include-crds NAME");
  return undefined;
}

function shellWord(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

async function holdsManifests(folder: string, visited: Set<string>): Promise<boolean> {
  // This is only for a warning, so a folder that cannot be listed is no error.
  const entries = await entriesOnce(folder, visited).catch(() => []);
  for (const entry of entries.filter(({ name }) => !name.startsWith("."))) {
    const path = inFolder(folder, entry.name);
    const isFolder = (await typeOf(entry, path)) === "folder";
    if (isFolder ? await holdsManifests(path, visited) : MANIFEST.test(entry.name)) return true;
  }
  return false;
}
