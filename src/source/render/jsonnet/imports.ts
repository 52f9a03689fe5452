/**
 * The jsonnet program imports any file that it can read. An import's path is always a literal, so all of them can be
 * checked beforehand. Text in a comment that looks like an import is checked too, which errs on the safe side.
 */
import { realpath } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, normalize } from "node:path";
import { FairleadError } from "../../../resource/errors.ts";
import { readText } from "../../text.ts";
import { confine, isWithin, kindOf, type Place, stepsOf } from "../place.ts";

interface Import {
  readonly path: string;
  readonly isCode: boolean;
}

/** Linked folders can give one file endless names. */
const MAX_FILES = 20_000;
const GAP = /[\s(]+|(?:#|\/\/)[^\n]*|\/\*[\s\S]*?\*\//y;
const LITERAL = /"(?:[^"\\]|\\[\s\S])*"|'(?:[^'\\]|\\[\s\S])*'|@"(?:[^"]|"")*"|@'(?:[^']|'')*'/y;
const ESCAPES: Readonly<Record<string, string>> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };

export async function confineImports(place: Place, entry: string, libraries: readonly string[]): Promise<void> {
  const { root } = place;
  if (root === undefined) return;
  const files = new Set([entry]);
  for (const file of files) {
    for (const { path, isCode } of importsIn(await readText(file))) {
      const joined = isAbsolute(path) ? [path] : [dirname(file), ...libraries].map((folder) => `${folder}/${path}`);
      const what = `${file}: the import of ${path}`;
      // The implementations differ in whether `link/..` is tidied before it is opened.
      const readings = [joined, joined.map(normalize)];
      for (const candidates of readings) await confineMisses(root, entry, candidates, what);
      for (const candidate of new Set(readings.flat())) {
        if ((await kindOf(candidate)) !== "file") continue;
        await confine(place, candidate, what);
        if (isCode) files.add(join(await realpath(dirname(candidate)), basename(candidate)));
        if (isCode && candidate === normalize(candidate)) files.add(candidate);
        if (files.size > MAX_FILES) throw new FairleadError("input", `${entry} imports more than ${MAX_FILES} files.`);
      }
    }
  }
}

/** What jsonnet tries before it finds a file. A path that is absent here may be there for it, as under /proc/self. */
async function confineMisses(root: string, entry: string, candidates: readonly string[], what: string): Promise<void> {
  for (const candidate of candidates) {
    if ((await kindOf(candidate)) === "file") return;
    const aside = (await stepsOf("/", candidate)).filter((step) => !isWithin(step, root) && !isWithin(step, entry));
    for (const step of aside) await confine({ root, path: step }, step, what);
  }
}

function* importsIn(text: string): Generator<Import> {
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
