/** A folder of plain manifests and Jsonnet, or one such file. */

import { readdir } from "node:fs/promises";
import { join, relative } from "node:path";
import { FairleadError } from "../../core/errors.ts";
import { compileGlob, type TextMatcher } from "../../core/glob.ts";
import { type ObjectRef, toRef } from "../../core/identity.ts";
import type { Manifest } from "../../core/object.ts";
import { isPackagedChart } from "../fetch/fetch.ts";
import { formatSourcePath, isCheckout, isWithin, type SourceDir } from "../fetch/source-dir.ts";
import { type FileSelection, MANIFEST_FILE, readContents, SKIP_MARK } from "../parse/files.ts";
import { collectManifests, OutputParseContext } from "../parse/manifests.ts";
import { classifyContent } from "../parse/stray.ts";
import { decodeText } from "../parse/text.ts";
import { decryptFile } from "../sops/decrypt.ts";
import { findFileToDecrypt } from "../sops/file.ts";
import type { DirectoryOptions, Rendered } from "../source.ts";
import type { Renderer, RenderJob } from "./job.ts";
import { createJsonnetEvaluator } from "./jsonnet.ts";
import { forbidsTool } from "./limits.ts";

const NOT_DATA = `this is neither a manifest nor other YAML or JSON data. If it is meant to be so, exclude it or start it with the line # ${SKIP_MARK}`;

/** The files that hold a source's own options, and so are no manifests. */
const OVERRIDE_FILE = /(?:^|\/)\.argocd-source(?:-[^/]*)?\.yaml$/;

const EXTENSION = /\.(?:ya?ml|json|jsonnet)$/;

export const DIRECTORY: Renderer = {
  type: "Directory",
  block: "directory",
  needs: "plain manifests",
  detect: async (path, isFolder) => isFolder || !isPackagedChart(path),
  render: (source, job) => renderDirectory(source.directory ?? {}, job),
  async recordInputs({ directory = {} }, { dir }, survey) {
    const entries = await readdir(dir.path, { recursive: directory.recurse }).catch(() => [dir.path]);
    if (entries.some((name) => name.endsWith(".jsonnet"))) survey.markUnbounded();
    survey.recordRead(dir.path);
  },
};

async function renderDirectory(options: DirectoryOptions, job: RenderJob): Promise<Rendered> {
  const { dir, workspace } = job;
  const { limits } = workspace.context;
  const sizes = [workspace.tenant?.maxBytes, limits?.maxDirectoryBytes].filter((size) => size !== undefined);
  const parsing = new OutputParseContext(sizes.length > 0 ? Math.min(...sizes) : undefined);
  const noJsonnet = forbidsTool(limits, "jsonnet");
  const skipped: string[] = [];
  const unparsed: string[] = [];
  const evaluate = createJsonnetEvaluator(options.jsonnet ?? {}, job);
  const search = { recursive: options.recurse, signal: workspace.context.signal, onWarning: workspace.warn };
  const manifests: Manifest[][] = [];
  const selection = {
    ...createSelection(options, dir, workspace.tenant !== undefined),
    onLeftOut: (path: string, why: string) =>
      void skipped.push(`${formatSourcePath(dir, path)} is left out, since ${why}.`),
  };
  for await (const { file, bytes } of readContents([dir.path], search, parsing, selection)) {
    const name = formatSourcePath(dir, file);
    const text = decodeText(bytes, name, parsing);
    if (text === undefined) continue;
    const encrypted = findFileToDecrypt(text, name);
    // An encrypted file shows its keys, and so whether it is another tool's, whose key may well be missing.
    if (
      encrypted &&
      (dir.root === undefined || encrypted.format === "binary" || classifyContent(text) === "manifests")
    ) {
      manifests.push(parsing.parseOutput((await decryptFile(encrypted, name, workspace)).toString(), name));
    } else if (text.trim() === "") {
      workspace.warn(`${name} is empty.`);
    } else if (file.endsWith(".jsonnet") && noJsonnet) {
      skipped.push(`${name} is left out, since ${noJsonnet}.`);
    } else if (file.endsWith(".jsonnet")) {
      manifests.push(parsing.parseOutput(await evaluate(file), name));
    } else {
      // Argo CD passes over other files, so repositories that were made for it have them.
      const content = dir.root === undefined ? "manifests" : classifyContent(text);
      // Only the controller can tell whether an unparsed file had objects, which a prune would then delete.
      const mustParse = content === "manifests" || (content === "unparsed" && !selection.asArgoCd);
      if (mustParse) manifests.push(collectManifests(text, name, parsing));
      else if (content === "text" && MANIFEST_FILE.test(file)) parsing.report({ file: name }, NOT_DATA);
      else workspace.warn(`Skipped ${name}: it holds no Kubernetes object.`);
      if (content === "unparsed") unparsed.push(name);
    }
  }
  const all = parsing.finish(manifests.flat());
  if (all.length === 0 && options.include) workspace.warn(`No manifest matches ${options.include}.`);
  if (all.length === 0 && skipped.length > 0) throw new FairleadError("input", `${skipped[0]} No manifest remains.`);
  const mayHaveUnread = selection.asArgoCd && (skipped.length > 0 || options.include?.includes("**/"));
  return { manifests: all, skipped, unparsed, unread: mayHaveUnread ? await findUnread(options, job, all) : undefined };
}

/** The objects in the files that only Argo CD's way of reading leaves out. What cannot be parsed there is no error. */
async function findUnread(
  options: DirectoryOptions,
  { dir, workspace }: RenderJob,
  read: readonly Manifest[],
): Promise<ObjectRef[]> {
  const parsing = new OutputParseContext(workspace.tenant?.maxBytes);
  const selection = { ...createSelection(options, dir, false), onLeftOut: () => {} };
  const search = { recursive: options.recurse, signal: workspace.context.signal };
  const known = new Set(read.map(({ origin }) => origin.file));
  const unread: ObjectRef[] = [];
  for await (const { file, bytes } of readContents([dir.path], search, parsing, selection)) {
    const name = formatSourcePath(dir, file);
    const text = known.has(name) || !MANIFEST_FILE.test(file) ? undefined : decodeText(bytes, name, parsing);
    for (const { object } of text ? collectManifests(text, name, parsing) : []) unread.push(toRef(object));
  }
  return unread;
}

function createSelection(
  options: DirectoryOptions,
  dir: SourceDir,
  asArgoCd: boolean,
): Omit<FileSelection, "onLeftOut"> {
  const { include, exclude, disableExtensionFilter } = options;
  const folder = dir.path;
  // The folder that every included file is in.
  const base = join(folder, /^[^*?[{\\]*\//.exec(include ?? "")?.[0] ?? "");
  const included = include ? compileIncludeGlob(include, asArgoCd) : () => true;
  const excluded = exclude ? compileIncludeGlob(exclude, asArgoCd) : () => false;
  return {
    names: disableExtensionFilter ? /(?<!\.libsonnet)$/ : new RegExp(EXTENSION, asArgoCd ? "" : "i"),
    allows(path) {
      const within = relative(folder, path);
      return included(within) && !excluded(within) && !OVERRIDE_FILE.test(within);
    },
    reaches(path) {
      const within = relative(folder, path);
      const isExcluded = within !== "" && (excluded(within) || excluded(`${within}/*`));
      return !isExcluded && (isWithin(base, path) || isWithin(path, base));
    },
    isCheckout: isCheckout(dir),
    asArgoCd,
  };
}

/**
 * Compiles `include` or `exclude`, in which `*` crosses folders. To a shell's user, two stars and a slash may also stand
 * for no folder at all. To Argo CD, that slash must be in the path.
 */
function compileIncludeGlob(glob: string, asArgoCd: boolean): TextMatcher {
  if (!asArgoCd) return compileGlob(glob.replace(/(?<=^|[/{,])\*\*\//g, "{*/,}"), { strict: true });
  const choices = /^\{([^{}[\\]*)\}$/
    .exec(glob)?.[1]
    ?.split(",")
    .map((choice) => compileIncludeGlob(choice, true));
  if (choices) return (path) => choices.some((matches) => matches(path));
  // Around a lone wildcard, Argo CD lets the start and the end of the pattern overlap.
  const [, start, end = ""] = /^([^*?[{\\]*)\*\*?([^*?[{\\]*)$/.exec(glob) ?? [];
  if (start !== undefined) return (path) => path.startsWith(start) && path.endsWith(end);
  return compileGlob(glob, { strict: true });
}
