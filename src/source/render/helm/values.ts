/** Gathers a chart's values and parameters into the scratch folder, and gives the flags that name them there. */

import { stat } from "node:fs/promises";
import { FairleadError, getMessage } from "../../../core/errors.ts";
import { isFields, toDigest, toJson } from "../../../core/json.ts";
import { walkScalars } from "../../../core/redact.ts";
import { formatValuesReference } from "../../../core/values-reference.ts";
import { sendRequest } from "../../fetch/http.ts";
import { ParseContext } from "../../parse/context.ts";
import { parseYaml, tryParseYaml } from "../../parse/manifests.ts";
import { readText } from "../../parse/text.ts";
import { decryptText } from "../../sops/decrypt.ts";
import type { HelmOptions, HelmParameter } from "../../source.ts";
import { getUrlSecrets, parseRemoteUrl } from "../../url.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import { createNotPermittedError, explainForbiddenDownload } from "../downloads.ts";
import type { RenderJob } from "../job.ts";
import { parseValueFileEntry } from "./helm-secrets.ts";
import { createValueFileFinder, listValueFiles, type ValueFile, type ValueFileFinder } from "./value-files.ts";

/** What errors call the content of a `secrets+literal://` entry. */
const LITERAL = "secrets+literal";
const KEY = /^(?:[^\\=,]|\\.)+$/;
const LIST_ITEM = /((?:[^\\,]|\\[\s\S])*),/g;

/** Checks the name of a parameter. An `=` or a comma would end the key, and begin an assignment of its own. */
function checkKey(key: string): string {
  if (KEY.test(key)) return key;
  throw new FairleadError("input", "A Helm parameter's name is empty, or holds an = or a comma with no \\ before it.");
}

/**
 * Splits parameters into assignments for `--set` and texts by their keys. Text goes by `--set-file`, which means the
 * same and keeps it out of the process list. A file cannot give numbers, booleans and null their type.
 */
function toAssignments(parameters: readonly HelmParameter[]) {
  // As in Helm, --set-string wins over --set, and otherwise the later does.
  const ordered = parameters.toSorted((a, b) => Number(a.forceString ?? false) - Number(b.forceString ?? false));
  const typed: string[] = [];
  const texts = new Map<string, string>();
  for (const { name, value = "", forceString } of ordered) {
    // Helm reads files last, so an earlier text would otherwise come back over this.
    for (const key of texts.keys()) if (isAtOrBelow(key, name)) texts.delete(key);
    const take = (key: string, written: string): string => {
      const text = written.replace(/\\([\s\S])/g, "$1");
      if (!forceString && isTyped(text)) return text;
      texts.set(key, text);
      return "";
    };
    const items = splitListValue(value)?.map((item, index) => take(`${name}[${index}]`, item));
    const shown = items ? `{${items.join(",")}}` : take(name, value);
    checkKey(name);
    if (shown !== "") typed.push(`${name}=${shown}`);
  }
  return { typed, texts };
}

function splitListValue(value: string): string[] | undefined {
  if (!value.startsWith("{") || !value.endsWith("}")) return undefined;
  return Array.from(`${value.slice(1, -1)},`.matchAll(LIST_ITEM), ([, item = ""]) => item);
}

function isAtOrBelow(key: string, parent: string): boolean {
  return key === parent || key.startsWith(`${parent}.`) || key.startsWith(`${parent}[`);
}

function isTyped(text: string): boolean {
  if (/^(?:true|false|null|0)$/i.test(text)) return true;
  return /^(?:[1-9]|[-+]\d)\d{0,18}$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text);
}

export interface ChartValues {
  readonly flags: readonly string[];
  /** A digest of the values as they were written. Absent if some come from a URL. */
  readonly digest?: string;
}

/** One of Helm's flags, with what it stands for. That is unknown for a URL. */
interface ValueFlag {
  readonly flag: string;
  readonly content?: string;
}

export async function gatherValues(options: HelmOptions, job: RenderJob): Promise<ChartValues> {
  const find = createValueFileFinder(job);
  const { workspace } = job;
  const args: ValueFlag[] = [];
  for (const file of await listValueFiles(options, job, find)) args.push(await prepareValueFile(file, workspace));
  for (const { reference, text } of workspace.context.clusterValues ?? []) {
    if (reference.kind === "Secret") workspace.addSensitiveValues([...walkScalars(tryParseYaml(text))]);
    args.push(await writeValuesFile(text, formatValuesReference(reference), workspace, { isSecret: true }));
  }
  const inline = options.valuesObject ? toJson(options.valuesObject) : options.values;
  if (inline) args.push(await writeValuesFile(inline, "helm.values", workspace));
  args.push(...(await prepareParameterFlags(options, job, find)));
  const contents = args.map(({ content }) => content);
  return { flags: args.map(({ flag }) => flag), digest: contents.includes(undefined) ? undefined : toDigest(contents) };
}

async function prepareValueFile({ location, origin }: ValueFile, workspace: Workspace): Promise<ValueFlag> {
  if (origin === "literal") return writeValuesFile(location, LITERAL, workspace);
  const name = workspace.cleanMessage(location);
  if (origin === "name" || origin === "glob") {
    const text = await readText(location);
    // A pipe, as from `sops decrypt`, is no file.
    return writeValuesFile(text, name, workspace, { isSecret: !(await stat(location)).isFile() });
  }
  permitDownload(location, workspace);
  if (origin === "encrypted-url") return writeValuesFile(await download(location, workspace), name, workspace);
  // Helm reads the flag as a line of CSV.
  return { flag: `--values="${location.replaceAll('"', '""')}"` };
}

async function readFileParameter(entry: string, workspace: Workspace, find: ValueFileFinder): Promise<string> {
  const { location, isLiteral } = parseValueFileEntry(entry);
  if (isLiteral) return decryptText(location, LITERAL, workspace);
  const { path } = await find(location);
  return decryptText(await readText(path), workspace.cleanMessage(path), workspace);
}

async function prepareParameterFlags(options: HelmOptions, { workspace, expand }: RenderJob, find: ValueFileFinder) {
  const parameters = (options.parameters ?? []).map((each) => ({ ...each, value: expand(each.value ?? "") }));
  const { typed, texts } = toAssignments(parameters);
  for (const { value } of parameters) hideValues(/^(?:true|false)$/.test(value) ? true : value, workspace);
  const contents = [...texts];
  for (const { name, path } of options.fileParameters ?? []) {
    contents.push([checkKey(name), await readFileParameter(path, workspace, find)]);
  }
  const args = typed.map((assignment) => ({ flag: `--set=${assignment}`, content: `--set=${assignment}` }));
  for (const [index, [key, text]] of contents.entries()) {
    workspace.hide(text);
    // A file may have been decrypted, here or by a pipe.
    const copy = await (index < texts.size ? workspace.write(text) : workspace.writeInMemory(text));
    args.push({
      flag: `--set-file=${key}=${copy}`,
      content: `--set-file=${key}=${text}`,
    });
  }
  return args;
}

/**
 * Checks values, and gives the flag for a copy: Helm splits a path at commas, and cannot read a pipe opened here. Secret
 * text stays in memory, which is too scarce in a container for all.
 */
async function writeValuesFile(given: string, name: string, workspace: Workspace, { isSecret = false } = {}) {
  new ParseContext(workspace.tenant?.maxBytes).countBytes({ file: name }, given.length);
  const text = await decryptText(given, name, workspace);
  const documents = parseYaml(text, name);
  if (!documents.every(isFields)) throw new FairleadError("input", `${name} must hold a mapping of values.`);
  hideValues(documents, workspace);
  const copy = await (isSecret || text !== given ? workspace.writeInMemory(text, name) : workspace.write(text, name));
  return { flag: `--values=${copy}`, content: `--values=${text}` } satisfies ValueFlag;
}

function permitDownload(url: string, workspace: Workspace): void {
  const why = explainForbiddenDownload(url, workspace.tenant);
  if (why) throw createNotPermittedError("value file", url, why);
  workspace.tenant?.recorder?.recordFetch(url);
  for (const secret of getUrlSecrets(parseRemoteUrl(url))) workspace.hide(secret);
}

async function download(location: string, { env, context: { signal } }: Workspace): Promise<string> {
  const { url, username = "", password } = parseRemoteUrl(location);
  const login = Buffer.from(`${username}:${password ?? ""}`).toString("base64");
  const headers: Record<string, string> = username || password ? { authorization: `Basic ${login}` } : {};
  const refuse = (why: string) => new FairleadError("input", `The value file ${url} cannot be fetched: ${why}.`);
  const response = await sendRequest(new URL(url), { headers }, { credentials: {}, env, signal }).catch((error) => {
    throw refuse(getMessage(error));
  });
  if (!response.ok) throw refuse(`the server answered ${response.status}`);
  return response.text();
}

/** Keeps all of these values out of what Helm says, since any may be secret, and a chart's errors may quote any. */
export function hideValues(value: unknown, workspace: Workspace): void {
  if (typeof value === "object") for (const child of Object.values(value ?? {})) hideValues(child, workspace);
  else if (typeof value !== "boolean" && value !== undefined) workspace.hide(String(value));
}
