/** Reads the files that are not manifests to deploy: saved objects, argocd-cm, and health scripts with their runtime. */

import { readdir, readFile, stat } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { FairleadError } from "../../core/errors.ts";
import { getFields, getIn, getText, isFields } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { explainFileError, ParseContext } from "./context.ts";
import { type ReadManifestsOptions, readContents } from "./files.ts";
import { parseYaml } from "./manifests.ts";
import { flattenLists } from "./objects.ts";
import { decodeText, readText } from "./text.ts";

/**
 * The objects in these files and folders, as `kubectl get` or a test's author saved them. Only their `apiVersion` and
 * `kind` are checked.
 */
export async function readSavedObjects(
  paths: readonly string[],
  options: ReadManifestsOptions = {},
): Promise<{ file: string; object: KubeObject }[]> {
  const parsing = new ParseContext();
  const saved = [];
  for await (const { file, bytes } of readContents(paths, options, parsing)) {
    const text = decodeText(bytes, file, parsing);
    if (text === undefined) continue;
    const documents = parseYaml(text, file).flatMap(flattenLists);
    if (documents.length === 0) options.onWarning?.(`${file} holds no object.`);
    saved.push(documents.map((document) => ({ file, object: toSavedObject(document, file) })));
  }
  return parsing.finish(saved.flat());
}

function toSavedObject(document: unknown, file: string): KubeObject {
  const apiVersion = getText(document, "apiVersion");
  const kind = getText(document, "kind");
  if (!apiVersion || !kind) throw new FairleadError("input", `${file}: a document has no apiVersion or no kind`);
  return { ...getFields(document), apiVersion, kind, metadata: getFields(document, "metadata") };
}

const ARGOCD_CM = "argocd-cm";

let lastPiped: { readonly pipe: string; readonly text: Promise<string> } | undefined;

/**
 * The data of the argocd-cm in a file that may hold other objects too. Later ones of that name add to earlier ones, as
 * patches do. A file's only ConfigMap may have any name.
 */
export async function readArgoConfig(file: string): Promise<Record<string, string>> {
  const documents = parseYaml(await readRepeatably(file), file).flatMap(flattenLists);
  const configMaps = documents.filter((document) => getIn(document, "kind") === "ConfigMap");
  const chosen = configMaps.filter((each) => configMaps.length === 1 || getIn(each, "metadata", "name") === ARGOCD_CM);
  if (chosen.length === 0) throw new FairleadError("input", `${file} holds no ConfigMap named ${ARGOCD_CM}.`);
  if (chosen.some((each) => !isFields(getIn(each, "data") ?? {}))) {
    throw new FairleadError("input", `${file}: the ConfigMap's data must be a mapping.`);
  }
  const entries = chosen.flatMap((each) => Object.entries(getFields(each, "data")));
  return Object.fromEntries(entries.map(([key, value]) => [key, toConfigText(value, `${file}: ${key}`)]));
}

/** Reads a file that may be a pipe, which gives its text once, although health checks and ignore rules each ask. */
async function readRepeatably(file: string): Promise<string> {
  const entry = await stat(file).catch(() => undefined);
  if (!entry?.isFIFO()) return readText(file);
  const pipe = `${entry.dev}:${entry.ino}`;
  if (lastPiped?.pipe !== pipe) lastPiped = { pipe, text: readText(file) };
  return lastPiped.text;
}

function toConfigText(value: unknown, name: string): string {
  if (value === null || typeof value !== "object") return String(value ?? "");
  throw new FairleadError("input", `${name} must be a string. Put | after the key.`);
}

const SCRIPT = "health.lua";

export interface HealthScriptFile {
  readonly file: string;
  /** The group's folder, if there is one, and the kind's. */
  readonly folders: readonly string[];
  readonly text: string;
}

/** The health scripts in a folder that is laid out like Argo CD's `resource_customizations`. */
export async function readHealthFolder(root: string): Promise<HealthScriptFile[]> {
  const scripts = await readScripts(root, []);
  if (scripts.length === 0) throw new FairleadError("input", `${root} holds no GROUP/KIND/${SCRIPT}.`);
  return scripts;
}

async function readScripts(folder: string, folders: readonly string[]): Promise<HealthScriptFile[]> {
  const names = await readdir(folder).catch((error) => {
    throw new FairleadError("input", `${folder}: ${explainFileError(error)}`);
  });
  const scripts: HealthScriptFile[] = [];
  for (const name of names.filter((each) => !each.startsWith(".")).sort()) {
    const path = join(folder, name);
    if (name === SCRIPT && folders.length > 0) scripts.push({ file: path, folders, text: await readText(path) });
    else if (folders.length < 2 && (await stat(path).catch(() => undefined))?.isDirectory()) {
      scripts.push(...(await readScripts(path, [...folders, name])));
    }
  }
  return scripts;
}

/** The name under which the build has copied the Lua binary beside the bundle. Only a build defines it. */
declare const BUNDLED_LUA: string | undefined;

/** Reads the binary of Lua, compiled to WebAssembly. */
export function readLuaBinary(): Promise<Uint8Array> {
  if (typeof BUNDLED_LUA === "string") return readFile(new URL(BUNDLED_LUA, import.meta.url));
  return readFile(createRequire(import.meta.url).resolve("wasmoon/dist/glue.wasm"));
}
