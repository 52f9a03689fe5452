/** Gathers a chart's values into the scratch folder, and gives the flags that name them there. */
import { readdir } from "node:fs/promises";
import { join, relative } from "node:path";
import picomatch from "picomatch";
import { FairleadError } from "../../../resource/errors.ts";
import { digestOf, isFields, toJson } from "../../../resource/json.ts";
import { parseYaml } from "../../parse.ts";
import { Reading } from "../../reading.ts";
import { readText } from "../../text.ts";
import { fetchSource } from "../fetch.ts";
import type { Job } from "../job.ts";
import { confine, kindOf, locate, refuseGap } from "../place.ts";
import type { HelmOptions } from "../source.ts";
import { remoteOf, secretsOf } from "../url.ts";
import type { Workspace } from "../workspace.ts";
import { assignmentsOf, checkKey } from "./parameters.ts";

export interface ChartValues {
  readonly flags: readonly string[];
  /** Of the values as they were written. Absent if some come from a URL. */
  readonly digest?: string;
}

/** One of Helm's flags, with what it stands for. That is unknown for a URL. */
interface ValueFlag {
  readonly flag: string;
  readonly content?: string;
}

export async function gatherValues(options: HelmOptions, job: Job): Promise<ChartValues> {
  const find = finderFor(job);
  const { workspace } = job;
  const args: ValueFlag[] = [];
  for (const entry of options.valueFiles ?? []) {
    if (/^https?:\/\//.test(entry)) {
      args.push({ flag: urlArgument(job.expand(entry), workspace) });
      continue;
    }
    const path = await find(entry);
    const files = await filesMatching(path);
    if (files.length === 0 && !options.ignoreMissingValueFiles) {
      throw new FairleadError("input", `The value file ${path} does not exist.`);
    }
    for (const file of files) {
      // What a glob matches may be a link.
      workspace.tenant?.witness?.reads(file);
      args.push(await fileArgument(await readText(file), workspace.tidy(file), workspace));
    }
  }
  const inline = options.valuesObject ? toJson(options.valuesObject) : options.values;
  if (inline) args.push(await fileArgument(inline, "helm.values", workspace));
  args.push(...(await parameterArguments(options, job, find)));
  const contents = args.map(({ content }) => content);
  return { flags: args.map(({ flag }) => flag), digest: contents.includes(undefined) ? undefined : digestOf(contents) };
}

async function parameterArguments(options: HelmOptions, { workspace, expand }: Job, find: Find): Promise<ValueFlag[]> {
  const parameters = (options.parameters ?? []).map((each) => ({ ...each, value: expand(each.value ?? "") }));
  const { typed, texts } = assignmentsOf(parameters);
  for (const { value } of parameters) hideValues(/^(?:true|false)$/.test(value) ? true : value, workspace);
  const contents = [...texts];
  for (const { name, path } of options.fileParameters ?? []) {
    contents.push([checkKey(name), await readText(await find(path))]);
  }
  const args = typed.map((assignment) => ({ flag: `--set=${assignment}`, content: `--set=${assignment}` }));
  for (const [key, text] of contents) {
    workspace.hide(text);
    args.push({ flag: `--set-file=${key}=${await workspace.write(text)}`, content: `--set-file=${key}=${text}` });
  }
  return args;
}

type Find = (entry: string) => Promise<string>;

/** Each other source is fetched once, so that all its files are of one commit. */
function finderFor({ place, workspace, expand }: Job): Find {
  const fetched = new Map<string, ReturnType<typeof fetchSource>>();
  const find: Find = async (entry) => {
    const [, ref, rest = ""] = /^\$(?!ARGOCD_APP_)([\w-]+)(?:\/(.*))?$/.exec(entry) ?? [];
    if (ref === undefined) return locate(place, place.path, expand(entry));
    const source = workspace.context.sources?.find((each) => each.ref === ref);
    if (!source || source.chart) throw new FairleadError("input", `${entry}: no Git source has the ref ${ref}.`);
    const fetching = fetched.get(ref) ?? fetchSource(source, workspace);
    fetched.set(ref, fetching);
    const other = await fetching;
    if (other.root === undefined && rest === "") return other.path;
    const root = other.root ?? other.path;
    const path = await confine({ ...other, root }, join(root, expand(rest)), entry);
    await refuseGap(other, path);
    return path;
  };
  return async (entry) => {
    const path = await find(entry);
    workspace.tenant?.witness?.reads(path);
    return path;
  };
}

async function filesMatching(path: string): Promise<string[]> {
  if (await kindOf(path)) return [path];
  const { isGlob, base, glob } = picomatch.scan(path);
  if (!isGlob) return [];
  const folder = base || ".";
  const entries = await readdir(folder, { recursive: true, withFileTypes: true }).catch(() => []);
  const matches = picomatch(glob, { dot: true });
  const files = entries.filter((entry) => !entry.isDirectory()).map(({ parentPath, name }) => join(parentPath, name));
  return files.filter((file) => matches(relative(folder, file))).sort();
}

/** A copy, since Helm splits a path at commas and cannot read a pipe that was opened here. */
async function fileArgument(text: string, name: string, workspace: Workspace): Promise<ValueFlag> {
  new Reading(workspace.tenant?.maxBytes).countBytes({ file: name }, text.length);
  const documents = parseYaml(text, name);
  if (!documents.every(isFields)) throw new FairleadError("input", `${name} must hold a mapping of values.`);
  hideValues(documents, workspace);
  return { flag: `--values=${await workspace.write(text, name)}`, content: `--values=${text}` };
}

function urlArgument(url: string, workspace: Workspace): string {
  workspace.tenant?.witness?.fetches(url);
  for (const secret of secretsOf(remoteOf(url))) workspace.hide(secret);
  // Helm reads the flag as a line of CSV.
  return `--values="${url.replaceAll('"', '""')}"`;
}

/** There is no telling which values are secret, and a chart's errors may quote any. */
export function hideValues(value: unknown, workspace: Workspace): void {
  if (typeof value === "object") for (const child of Object.values(value ?? {})) hideValues(child, workspace);
  else if (typeof value !== "boolean" && value !== undefined) workspace.hide(String(value));
}
