/** Evaluates Jsonnet files, and keeps their imports inside the repository. */
import { realpath } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, normalize, resolve } from "node:path";
import { FairleadError } from "../../core/errors.ts";
import {
  confine,
  formatSourcePath,
  isWithin,
  locate,
  readPathType,
  resolveSteps,
  type SourceDir,
} from "../fetch/source-dir.ts";
import { readText } from "../parse/text.ts";
import type { JsonnetOptions } from "../source.ts";
import type { RenderJob } from "./job.ts";

/** The limit on imported files. Linked folders can give one file endless names. */
const MAX_FILES = 20_000;
const GAP = /[\s(]+|(?:#|\/\/)[^\n]*|\/\*[\s\S]*?\*\//y;
const LITERAL = /"(?:[^"\\]|\\[\s\S])*"|'(?:[^'\\]|\\[\s\S])*'|@"(?:[^"]|"")*"|@'(?:[^']|'')*'/y;
const ESCAPES: Readonly<Record<string, string>> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };

/**
 * Throws if an import leads out of the repository, as jsonnet imports any file that it can read. An import's path is
 * always a literal, so all can be checked beforehand. To be safe, what looks like one in a comment is checked too.
 */
async function confineImports(dir: SourceDir, entry: string, libraries: readonly string[]): Promise<void> {
  const { root } = dir;
  if (root === undefined) return;
  const files = new Set([entry]);
  for (const file of files) {
    for (const { path, isCode } of findImports(await readText(file))) {
      const joined = isAbsolute(path) ? [path] : [dirname(file), ...libraries].map((folder) => `${folder}/${path}`);
      const what = `${file}: the import of ${path}`;
      // The implementations differ in whether `link/..` is tidied before it is opened.
      const spellings = [joined, joined.map(normalize)];
      for (const candidates of spellings) await confineMisses(root, entry, candidates, what);
      for (const candidate of new Set(spellings.flat())) {
        if ((await readPathType(candidate)) !== "file") continue;
        await confine(dir, candidate, what);
        if (isCode) files.add(join(await realpath(dirname(candidate)), basename(candidate)));
        if (isCode && candidate === normalize(candidate)) files.add(candidate);
        if (files.size > MAX_FILES) throw new FairleadError("input", `${entry} imports more than ${MAX_FILES} files.`);
      }
    }
  }
}

/** Confines the paths that jsonnet tries first. One that is absent here may be there for it, as under /proc/self. */
async function confineMisses(root: string, entry: string, candidates: readonly string[], what: string): Promise<void> {
  for (const candidate of candidates) {
    if ((await readPathType(candidate)) === "file") return;
    for (const step of await resolveSteps("/", candidate)) {
      if (!isWithin(step, root) && !isWithin(step, entry)) await confine({ root, path: step }, step, what);
    }
  }
}

function* findImports(text: string): Generator<{ path: string; isCode: boolean }> {
  for (const keyword of text.matchAll(/import(str|bin)?\b/g)) {
    let position = keyword.index + keyword[0].length;
    for (GAP.lastIndex = position; GAP.test(text); ) position = GAP.lastIndex;
    LITERAL.lastIndex = position;
    const literal = LITERAL.exec(text)?.[0];
    // The C++ implementation opens a path only as far as its first NUL.
    if (literal) yield { path: unquote(literal).replace(/\0[\s\S]*/, ""), isCode: keyword[1] === undefined };
  }
}

function unquote(literal: string): string {
  const quote = literal.slice(-1);
  if (literal.startsWith("@")) return literal.slice(2, -1).replaceAll(quote + quote, quote);
  return literal
    .slice(1, -1)
    .replace(/\\(?:u([\da-fA-F]{4})|([\s\S]))/g, (_, code: string | undefined, character: string) =>
      code ? String.fromCharCode(Number.parseInt(code, 16)) : (ESCAPES[character] ?? character),
    );
}

/** A function that gives the JSON of a file's objects. Nothing is done until it is first called. */
export function createJsonnetEvaluator(options: JsonnetOptions, job: RenderJob): (file: string) => Promise<string> {
  const { dir, workspace } = job;
  let setup: ReturnType<typeof prepareJsonnet> | undefined;
  return async (file) => {
    workspace.tenant?.recorder?.markUnbounded();
    setup ??= prepareJsonnet(options, job);
    const { args, libraries } = await setup;
    await confineImports(dir, file, libraries);
    const env = dir.root === undefined ? {} : { JSONNET_PATH: undefined };
    const exit = await workspace.run("jsonnet", [...args, "--", resolve(file)], { env });
    const json = workspace.requireOutputAndWarn(
      "jsonnet",
      exit,
      `jsonnet could not render ${formatSourcePath(dir, file)}`,
    );
    // An array of objects is wrapped as text, since parsing it here would round large numbers.
    return json.trimStart().startsWith("[") ? `{"apiVersion": "v1", "kind": "List", "items": ${json}}` : json;
  };
}

async function prepareJsonnet({ extVars = [], tlas = [], libs = [] }: JsonnetOptions, job: RenderJob) {
  const { dir, workspace, expand } = job;
  const own = (await readPathType(dir.path)) === "folder" ? dir.path : dirname(dir.path);
  const named = await Promise.all(libs.map((path) => locate(dir, dir.root ?? ".", path)));
  const libraries = [own, ...named].map((path) => resolve(path));
  const args = libraries.flatMap((path) => ["--jpath", path]);
  for (const [flag, variables] of Object.entries({ ext: extVars, tla: tlas })) {
    for (const { name, value, code } of variables) {
      if (!/^[^=-][^=]*$/.test(name)) throw new FairleadError("input", "A Jsonnet variable's name is not valid.");
      workspace.hide(expand(value));
      // By file, which keeps the value out of the process list.
      const file = await workspace.write(expand(value), `<${name}>`);
      if (code) await confineImports(dir, join(await workspace.ensureScratch(), file), libraries);
      args.push(`--${flag}-${code ? "code" : "str"}-file`, `${name}=${file}`);
    }
  }
  return { args, libraries };
}
