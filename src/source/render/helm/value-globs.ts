/** Expands a glob of value files in Argo CD's order, which decides the file that wins. */
import { readdir, realpath } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { compileGlob } from "../../../core/glob.ts";
import { readPathType } from "../../fetch/source-dir.ts";

/** Is told of each path before it is listed or taken, and may throw to refuse it. */
export type PathVisitor = (path: string) => Promise<void>;

/** A slash that is not between braces. */
const SEPARATOR = /\/(?![^{]*\})/;

const compareBytes = (a: string, b: string): number => Buffer.compare(Buffer.from(a), Buffer.from(b));

/** The files that match, by name at each level. Under `**`, a folder's own files come before those of its subfolders. */
export async function expandGlob(pattern: string, visit: PathVisitor): Promise<string[]> {
  async function list(folder: string): Promise<string[]> {
    await visit(folder);
    return (await readdir(folder)).filter((name) => name !== ".git").sort(compareBytes);
  }

  /** `above` has the real paths of the folders that one `**` has entered, which ends every loop of links. */
  async function walk(path: string, steps: readonly string[], above: readonly string[] = []): Promise<string[]> {
    const [step, ...rest] = steps;
    const type = await readPathType(path);
    // What is not found here is a broken link.
    if (!type || (step === undefined && type === "file")) await visit(path);
    if (step === undefined) return type === "file" ? [path] : [];
    if (type !== "folder") return [];
    // The folders that lead to the chart may have brackets in their names.
    if (!/[*?]/.test(step) && (await readPathType(join(path, step)))) return walk(join(path, step), rest);

    const found: string[] = [];
    const [braces, choices = ""] = /\{([^{}]*\/[^{}]*)\}/.exec(step) ?? [];
    if (braces) {
      for (const choice of choices.split(",")) {
        found.push(...(await walk(path, [...step.replace(braces, () => choice).split(SEPARATOR), ...rest])));
      }
      return found.sort(compareBytes);
    }
    if (step !== "**") {
      const matches = compileGlob(step.replaceAll("[^", "[!"), { strict: true });
      for (const name of (await list(path)).filter(matches)) found.push(...(await walk(join(path, name), rest)));
      return found;
    }
    const real = await realpath(path);
    if (above.includes(real)) return [];
    if (rest.length > 0) found.push(...(await walk(path, rest)));
    for (const name of await list(path)) {
      const entry = join(path, name);
      const isFolder = (await readPathType(entry)) === "folder";
      if (isFolder) found.push(...(await walk(entry, steps, [...above, real])));
      else found.push(...(await walk(entry, rest.length > 0 ? steps : [])));
    }
    return found;
  }

  return [...new Set(await walk(isAbsolute(pattern) ? "/" : ".", pattern.split(SEPARATOR).filter(Boolean)))];
}
