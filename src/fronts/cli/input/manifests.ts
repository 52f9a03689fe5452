/** Turns PATH and the source flags, which follow each program's own habits, into a source for the library to render. */
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { parseValuesReference } from "../../../core/values-reference.ts";
import {
  FairleadError,
  type Manifest,
  type PlanOptions,
  type RenderContext,
  readManifests,
  readPatches,
  render,
  type Source,
  type SourceType,
} from "../../../index.ts";
import type { RenderTarget } from "../connection.ts";
import type { PlanFlags } from "../flags/policy.ts";
import { type FlagPurpose, findGivenFlags, PURPOSE_PHRASES, PURPOSES, type SourceFlags } from "../flags/source.ts";
import { collectGarbageSooner, type Invocation, optimizeLater } from "../invocation.ts";
import { describeLocation, resolveAppName, resolveLocation, type SourceLocation } from "./location.ts";
import { readPluginFlags } from "./plugin.ts";
import { escapeDollars, parseNamedValues } from "./variables.ts";

/** `key=value` up to a comma, where a value may be a list in braces and `\` takes the next character as it is. */
const ASSIGNMENT = /((?:[^\\=,]|\\.)+)=(\{(?:[^\\}]|\\.)*\}|(?:[^\\,]|\\.)*)(?:,|$)/gsy;

/** The options of a source, and the files of this machine that they refer to. */
export function toSourceOptions(flags: SourceFlags): {
  options: Pick<Source, "directory" | "helm">;
  sources: Source[];
} {
  const sources: Source[] = [];
  // A path that leads nowhere from here is left to be found beside the chart.
  const addFile = (entry: string): string => {
    // A file is recognised as encrypted with no scheme too.
    const path = entry.replace(/^secrets:\/\//, "");
    if (!existsSync(path)) return escapeDollars(entry);
    const ref = `file-${sources.length}`;
    sources.push({ ref, path });
    return `$${ref}`;
  };
  const parameters = (flag: string, texts: readonly string[] | undefined, forceString: boolean) =>
    parseAssignments(flag, texts).map(({ name, value }) => ({ name, value: escapeDollars(value), forceString }));
  const helm = {
    valueFiles: flags.values?.map(addFile),
    parameters: [...parameters("--set", flags.set, false), ...parameters("--set-string", flags.setString, true)],
    fileParameters: parseAssignments("--set-file", flags.setFile).map(({ name, value }) => ({
      name,
      path: addFile(value),
    })),
    skipCrds: flags.skipCrds,
  };
  const jsonnet = {
    extVars: [...parseVariables("--ext-str", flags.extStr), ...parseVariables("--ext-code", flags.extCode)],
    tlas: [...parseVariables("--tla-str", flags.tlaStr), ...parseVariables("--tla-code", flags.tlaCode)],
    libs: flags.jpath,
  };
  const directory = {
    recurse: flags.recursive,
    include: joinGlobs(flags.include),
    exclude: joinGlobs(flags.exclude),
    jsonnet,
  };
  return { options: { helm, directory }, sources };
}

function parseAssignments(flag: string, texts: readonly string[] = []): { name: string; value: string }[] {
  return texts.flatMap((text) => {
    const matches = [...text.matchAll(ASSIGNMENT)];
    if (matches.map(([whole]) => whole).join("") !== text) {
      // The text is not quoted, since it may be a password.
      const usage = "takes key=value, or several with commas. In a value, write \\, for a comma.";
      throw new FairleadError("input", `${flag} ${usage}`);
    }
    return matches.map(([, name = "", value = ""]) => ({ name, value }));
  });
}

function parseVariables(flag: string, texts?: readonly string[]) {
  const code = flag.endsWith("-code");
  return parseNamedValues(flag, texts).map(({ name, value }) => ({ name, value: escapeDollars(value), code }));
}

function joinGlobs(globs: readonly string[] | undefined): string | undefined {
  return globs && (globs.length > 1 ? `{${globs.join(",")}}` : globs[0]);
}

interface LoadedManifests {
  readonly manifests: readonly Manifest[];
  /** Where the manifests came from, for the record. */
  readonly source: string;
}

type InputContext = Pick<RenderContext, "name" | "signal" | "onWarning" | "onValuesWait"> & {
  readonly namespace?: string;
};

const MANY_MANIFESTS = 2000;

const PURPOSES_OF_TYPE: Readonly<Record<SourceType, readonly [FlagPurpose, ...FlagPurpose[]]>> = {
  Directory: ["folder", "jsonnet"],
  Helm: ["chart", "anyChart"],
  Kustomize: ["kustomization", "anyChart"],
  Plugin: ["plugin"],
};

/** Reads or renders the manifests, and gathers what the engine needs to plan them. */
export async function readInput(
  paths: readonly string[],
  flags: PlanFlags,
  { globals: { namespace }, signal, warn: onWarning }: Invocation,
  target: RenderTarget,
  onValuesWait?: RenderContext["onValuesWait"],
): Promise<PlanOptions & LoadedManifests> {
  const location = resolveLocation(paths, flags);
  const name = await resolveAppName(paths, flags.name, location);
  const context = { name, namespace, signal, onWarning, onValuesWait };
  const input = await (location ? renderLocation(location, flags, target, context) : readFiles(paths, flags, context));
  if (input.manifests.length > MANY_MANIFESTS) collectGarbageSooner();
  optimizeLater();
  const { createNamespace, prune, adopt, strictOrder } = flags;
  const requireOverlap = flags.name === undefined;
  return { ...input, name, namespace, createNamespace, prune, adopt, strictOrder, requireOverlap, signal };
}

async function readFiles(
  paths: readonly string[],
  { recursive, ...others }: SourceFlags,
  { signal, onWarning }: InputContext,
): Promise<LoadedManifests> {
  refuseInapplicableFlags(others, [], paths.length > 1 ? "there are several paths" : "this is a plain file");
  const source = paths.map((path) => (path === "-" ? "standard input" : resolve(path))).join(", ");
  return { manifests: await readManifests(paths, { recursive, signal, onWarning }), source };
}

async function renderLocation(
  location: SourceLocation,
  flags: SourceFlags,
  target: RenderTarget,
  context: InputContext,
): Promise<LoadedManifests> {
  const { kind } = location;
  const allowOnly = (purposes: readonly FlagPurpose[], what: string): void =>
    refuseInapplicableFlags(flags, kind === "local" ? purposes : [kind, ...purposes], `this is ${what}`);
  allowOnly(Object.values(PURPOSES_OF_TYPE).flat(), kind === "local" ? "a local path" : PURPOSE_PHRASES[kind]);
  const { options, sources } = toSourceOptions(flags);
  const { config, rerender, reuseValues, resetValues } = flags;
  const { plugin, ...plugins } = await readPluginFlags(flags);
  const { manifests, revision } = await render(
    { ...location.source, ...options, plugin },
    {
      ...context,
      ...plugins,
      namespace: context.namespace ?? (await target.namespace()),
      capabilities: target.capabilities,
      kustomizeBuildOptions: toBuildOptions(flags),
      config,
      rerender,
      reuseValues,
      resetValues,
      sources,
      valuesFrom: flags.valuesFrom?.map((text) => parseValuesReference(text, "--values-from")),
      patches: flags.patch && (await readPatches(flags.patch)),
      onDetect: (type) => allowOnly(PURPOSES_OF_TYPE[type], PURPOSE_PHRASES[PURPOSES_OF_TYPE[type][0]]),
    },
  );
  refuseUnusedJsonnetFlags(flags, manifests);
  return { manifests, source: describeLocation(location, revision) };
}

function toBuildOptions({ enableHelm, kustomizeOption = [] }: SourceFlags): string[] {
  const words = kustomizeOption.flatMap((option) =>
    /^--[\w-]+=/.test(option) ? option : (option.match(/\S+/g) ?? []),
  );
  return enableHelm ? ["--enable-helm", ...words] : words;
}

/** Refuses a flag that does not apply to this source. Ignoring it would deploy something other than what was meant. */
function refuseInapplicableFlags(flags: SourceFlags, fitting: readonly FlagPurpose[], fact: string): void {
  const stray = findGivenFlags(flags).find(({ purpose }) => !fitting.includes(purpose));
  if (stray) throw new FairleadError("input", `${stray.flag} is for ${PURPOSE_PHRASES[stray.purpose]}, but ${fact}.`);
}

function refuseUnusedJsonnetFlags(flags: SourceFlags, manifests: readonly Manifest[]): void {
  if (manifests.length === 0 || manifests.some(({ origin }) => origin.file.endsWith(".jsonnet"))) return;
  const others = PURPOSES.filter((purpose) => purpose !== "jsonnet");
  refuseInapplicableFlags(flags, others, "no object comes from a .jsonnet file");
}
