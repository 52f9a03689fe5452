/** Finds and reads the manifests in files and folders. Skipping is careful, since the objects of a file that is skipped by mistake would be pruned. */

import type { Dirent } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { sep } from "node:path";
import { toJson } from "../../core/json.ts";
import { explainFileError, type ParseContext } from "./context.ts";
import { findGap } from "./gaps.ts";
import { tryParseYaml } from "./manifests.ts";
import { readBytes, readStream } from "./text.ts";

export const SKIP_MARK = "+argocd:skip-file-rendering";

/** A comment at the margin, where no block of text can hold one. */
const MARGIN_COMMENT = /^\uFEFF?(?:#|\/\/|\/\*|\{\{-? *\/\*|--- +#)/;
const JSONNET_COMMENT = /^\s*(?:\/\/|\/?\*)/;

function hasObjectKeys(text: string): boolean {
  return /\bapiVersion\b/.test(text) && /\bkind\b/.test(text);
}

/** Whether the mark in this text is meant for the file, and is not just a part of an object's data. */
function isMarkedToSkip(text: string, file: string): boolean {
  const lines = text.split("\n").filter((line) => line.includes(SKIP_MARK));
  if (lines.some((line) => MARGIN_COMMENT.test(line))) return true;
  if (file.endsWith(".jsonnet")) return lines.some((line) => JSONNET_COMMENT.test(line));
  if (!hasObjectKeys(text)) return true;
  // Each gets a number. One that the parser drops was in a comment.
  let marks = 0;
  const documents = tryParseYaml(text.replaceAll(SKIP_MARK, () => `${SKIP_MARK}-${marks++}-`));
  const inData = documents && new Set(toJson(documents).match(/(?<=skip-file-rendering-)\d+(?=-)/g));
  return inData !== undefined && inData.size < marks;
}

/** Which files are wanted, where that is not simply every YAML and JSON file. */
export interface FileSelection {
  readonly names: RegExp;
  allows(path: string): boolean;
  /** Whether it might allow a file within this folder. */
  reaches(folder: string): boolean;
  /** Whether Git alone made the files. */
  readonly isCheckout: boolean;
  /**
   * Whether to walk as Argo CD does. It reads what is hidden, enters no linked folder, minds the case of an extension,
   * and takes the files of a chart or a kustomization one by one.
   */
  readonly asArgoCd: boolean;
  /** Takes manifests that are left out only because Argo CD leaves them out. */
  onLeftOut(path: string, why: string): void;
}

export interface FolderSearch {
  readonly selection?: FileSelection;
  readonly recursive: boolean;
  readonly parsing: ParseContext;
  readonly signal: AbortSignal | undefined;
  /** Takes a file or folder that may hold manifests and is not read. */
  onSkip(path: string, why: string): void;
}

export const MANIFEST_FILE = /\.(?:ya?ml|json)$/i;
export const KUSTOMIZATIONS = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/** Emacs' locks, and the attributes that macOS keeps beside a file. */
const EDITOR_FILE = /^\.[#_]/;

/** Lists a folder's manifest files, depth first, by name. Each path starts with `folder` as it was given. */
async function* listManifestFiles(folder: string, search: FolderSearch, visited: Set<string>): AsyncGenerator<string> {
  search.signal?.throwIfAborted();
  const entries = await listUnvisited(folder, visited).catch((error: unknown) =>
    search.parsing.report({ file: folder }, explainFileError(error)),
  );
  if (!entries) return;
  if (entries.length === 0) await reportGap(folder, search);
  const { names = MANIFEST_FILE, allows = () => true, asArgoCd = false } = search.selection ?? {};
  const allowed = entries.map(({ name }) => name).filter((name) => allows(joinAsWritten(folder, name)));
  const advice = !asArgoCd && adviseRendering(folder, allowed);
  if (advice) return search.parsing.report({ file: folder }, advice);

  for (const entry of entries) {
    const path = joinAsWritten(folder, entry.name);
    const type = await readEntryType(entry, path);
    const isHidden = asArgoCd ? entry.name === ".git" || EDITOR_FILE.test(entry.name) : entry.name.startsWith(".");
    // There is no telling whether a broken link led to a folder. One that is named as a manifest fails when it is read.
    const mayBeFolder = !asArgoCd && entry.isSymbolicLink() && type === "file" && !MANIFEST_FILE.test(entry.name);
    if (mayBeFolder && search.recursive && !isHidden && (await reportGap(path, search))) continue;
    if (type !== "folder" && !allows(path)) continue;
    if (isHidden) {
      const mayBeMeant = type === "file" && MANIFEST_FILE.test(entry.name) && !EDITOR_FILE.test(entry.name);
      if (mayBeMeant) search.onSkip(path, "it is hidden. Name it to read it.");
    } else if (type === "folder" && asArgoCd && entry.isSymbolicLink()) {
      const isMissed = search.recursive && search.selection?.reaches(path) && (await hasManifests(path, new Set()));
      if (isMissed) search.selection?.onLeftOut(path, "it is a link to a folder");
    } else if (type === "folder") {
      if (search.recursive) yield* listManifestFiles(path, search, visited);
      else if (await hasManifests(path, new Set(visited))) search.onSkip(path, "it is a subfolder. Add -R to read it.");
    } else if (names.test(entry.name)) {
      // Opening a pipe would wait for a writer that may never come.
      if (type === "special") search.onSkip(path, "it is not a regular file.");
      else yield path;
    } else if (asArgoCd && MANIFEST_FILE.test(entry.name)) {
      search.selection?.onLeftOut(path, "its extension is not in lower case");
    } else if (entry.name.endsWith(".jsonnet")) {
      search.onSkip(path, "it is Jsonnet. Render it and pipe it in.");
    }
  }
}

/** Reports a problem if wanted files may be hidden at this path, and tells whether it did. */
async function reportGap(path: string, { selection, parsing }: FolderSearch): Promise<boolean> {
  const gap = (selection?.reaches(path) ?? true) ? await findGap(path, selection?.isCheckout) : undefined;
  if (gap) parsing.report({ file: gap.path }, gap.problem);
  return gap !== undefined;
}

/** Lists a folder. There are no entries for a folder that was visited, which ends every loop of links. */
async function listUnvisited(folder: string, visited: Set<string>): Promise<Dirent[]> {
  const real = await realpath(folder);
  if (visited.has(real)) return [];
  visited.add(real);
  const entries = await readdir(folder, { withFileTypes: true });
  // Not by locale, so that every machine has the same order.
  return entries.sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** Joins a name to a folder's path. `join` would tidy `./` away, and `link/..` into another folder. */
function joinAsWritten(folder: string, name: string): string {
  return folder.endsWith(sep) || folder.endsWith("/") ? folder + name : folder + sep + name;
}

/** What an entry is, behind any link. A broken link counts as a file, so that reading it says what is wrong. */
async function readEntryType(entry: Dirent, path: string): Promise<"file" | "folder" | "special"> {
  const target = entry.isSymbolicLink() ? await stat(path).catch(() => undefined) : entry;
  if (!target || target.isFile()) return "file";
  return target.isDirectory() ? "folder" : "special";
}

function adviseRendering(folder: string, names: readonly string[]): string | undefined {
  const quoted = /^[\w./-]+$/.test(folder) ? folder : `'${folder.replaceAll("'", "'\\''")}'`;
  const advise = (what: string, command: string) =>
    `this is ${what}, not plain manifests. Render it and pipe it in: ${command} ${quoted} | fairlead sync -`;
  if (names.some((name) => KUSTOMIZATIONS.includes(name))) return advise("a kustomization", "kubectl kustomize");
  return names.includes("Chart.yaml") ? advise("a Helm chart", "helm template --include-crds NAME") : undefined;
}

async function hasManifests(folder: string, visited: Set<string>): Promise<boolean> {
  // This is only for a warning, so a folder that cannot be listed is no error.
  const entries = await listUnvisited(folder, visited).catch(() => []);
  for (const entry of entries.filter(({ name }) => !name.startsWith("."))) {
    const path = joinAsWritten(folder, entry.name);
    const isFolder = (await readEntryType(entry, path)) === "folder";
    if (isFolder ? await hasManifests(path, visited) : MANIFEST_FILE.test(entry.name)) return true;
  }
  return false;
}

export interface ReadManifestsOptions {
  /** Whether to read subfolders too. */
  readonly recursive?: boolean;
  /** What the path `-` reads. The default is the process's standard input. */
  readonly stdin?: AsyncIterable<Uint8Array | string>;
  readonly signal?: AbortSignal;
  /** Called for each file or folder that may hold manifests and was not read. */
  onWarning?(message: string): void;
}

const STDIN = "<stdin>";

export async function* readContents(
  paths: readonly string[],
  options: ReadManifestsOptions,
  parsing: ParseContext,
  selection?: FileSelection,
): AsyncGenerator<{ file: string; bytes: Uint8Array }> {
  const { recursive = false, signal } = options;
  const skipped = new Map<string, string>();
  const search: FolderSearch = { selection, recursive, parsing, signal, onSkip: (path, why) => skipped.set(path, why) };
  const taken = new Set<string>();
  const reportUnreadable = (file: string) => (error: unknown) => {
    signal?.throwIfAborted();
    parsing.report({ file }, explainFileError(error));
  };

  for (const path of new Set(paths)) {
    if (path === "-") {
      const stdin = options.stdin ?? process.stdin;
      const bytes = await readStream(stdin, STDIN, parsing, signal).catch(reportUnreadable(STDIN));
      if (bytes) yield { file: STDIN, bytes };
      continue;
    }
    // A path that leads nowhere is taken as a file, so that the attempt to read it says what is wrong.
    const isFolder = (await stat(path).catch(() => undefined))?.isDirectory();
    if (isFolder && !(await markVisited(path, taken))) continue;
    for await (const file of isFolder ? listManifestFiles(path, search, new Set()) : [path]) {
      signal?.throwIfAborted();
      if (!(await markVisited(file, taken))) continue;
      const bytes = await readBytes(file, parsing, signal).catch(reportUnreadable(file));
      if (bytes && !skipIfMarked(file, bytes, !isFolder, options)) yield { file, bytes };
    }
  }
  // Only now is it known that no other path has named what a folder left out.
  for (const [path, why] of skipped) {
    if (await markVisited(path, taken)) options.onWarning?.(`Skipped ${path}: ${why}`);
  }
}

/** Whether the file is not to be read. It warns wherever the mark may come as a surprise. */
function skipIfMarked(file: string, bytes: Buffer, isNamed: boolean, { onWarning }: ReadManifestsOptions): boolean {
  if (!bytes.includes(SKIP_MARK)) return false;
  const text = bytes.toString();
  const isSkipped = isMarkedToSkip(text, file);
  if (!isSkipped) onWarning?.(`${file} is read, since its ${SKIP_MARK} is not in a comment.`);
  else if (isNamed || hasObjectKeys(text)) onWarning?.(`Skipped ${file}: it holds ${SKIP_MARK}.`);
  return isSkipped;
}

/** Notes a path as taken. False if this file or folder was taken before, under any name. */
async function markVisited(path: string, taken: Set<string>): Promise<boolean> {
  // A pipe has no real path.
  const identity = await realpath(path).catch(() => path);
  if (taken.has(identity)) return false;
  taken.add(identity);
  return true;
}
