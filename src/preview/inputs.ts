/** The files that an app is rendered from: whether a change reaches them, and what they mention. */
import { basename } from "node:path";
import type { WorkTree } from "../check/work-tree.ts";
import { isPackagedChart } from "../source/fetch/fetch.ts";
import { isWithin } from "../source/fetch/source-dir.ts";
import { getAncestors } from "../source/fetch/tree.ts";

export interface AppInputs {
  /** Files and whole folders, from the repository's root. They need not exist. */
  readonly paths: readonly string[];
  /** Whether any change may matter, as for Jsonnet or a plugin. */
  readonly isUnbounded: boolean;
  /** Whether a source is elsewhere. */
  readonly hasRemoteSource: boolean;
}

const ROOT = ".";

const listSelfAndAncestors = (path: string): string[] => [ROOT, ...getAncestors(path), path];

/** The paths that differ between the base and the work tree. */
export class ChangedPaths {
  readonly all: ReadonlySet<string>;
  readonly #holders: ReadonlySet<string>;

  constructor(paths: readonly string[]) {
    this.all = new Set(paths);
    this.#holders = new Set(paths.flatMap(listSelfAndAncestors));
  }

  /** Whether something has changed at, in or above any of the inputs. */
  affects({ paths, isUnbounded }: AppInputs): boolean {
    const isTouched = (path: string) =>
      this.#holders.has(path) || getAncestors(path).some((each) => this.all.has(each));
    return (isUnbounded && this.all.size > 0) || paths.some(isTouched);
  }
}

/** The paths, with the target of every link that is on the way to one of them or inside it. */
export function followLinks(paths: Iterable<string>, { links }: WorkTree): string[] {
  const reached = new Set(paths);
  const pending = new Map(links);
  for (const path of reached) {
    for (const [link, target] of pending) {
      if (!isWithin(path, link) && !isWithin(link, path)) continue;
      reached.add(link).add(target);
      pending.delete(link);
    }
  }
  return [...reached];
}

/** A question about a file's text. Its identity is the key of the answers that are kept. */
export type TextTest = (text: string) => boolean;

/** Searches the files of a tree. Many apps share a chart, so each file is tested once for a question. */
export class TextIndex {
  readonly #work: WorkTree;
  readonly #byFolder = new Map<string, string[]>();
  readonly #answers = new WeakMap<TextTest, Map<string, Promise<boolean>>>();

  constructor(workTree: WorkTree) {
    this.#work = workTree;
    for (const file of [...workTree.tree.files, ...workTree.fetchedCharts]) {
      for (const folder of listSelfAndAncestors(file)) {
        const files = this.#byFolder.get(folder);
        if (files) files.push(file);
        else this.#byFolder.set(folder, [file]);
      }
    }
  }

  /** The files at and under these paths. A path in a submodule gives the submodule. */
  listFiles(paths: readonly string[]): string[] {
    const findHolder = (path: string) => getAncestors(path).filter((each) => this.#byFolder.get(each)?.[0] === each);
    return [...new Set(paths.flatMap((path) => this.#byFolder.get(path) ?? findHolder(path)))];
  }

  /** A file's text. Undefined for what is no text, or is not there. */
  read(file: string): Promise<string | undefined> {
    return this.#work.tree.read(file).catch(() => undefined);
  }

  async some(paths: readonly string[], test: TextTest): Promise<boolean> {
    const answers = this.#answers.get(test) ?? new Map<string, Promise<boolean>>();
    this.#answers.set(test, answers);
    for (const file of this.listFiles(paths)) {
      if (!answers.has(file))
        answers.set(
          file,
          this.read(file).then((text) => text !== undefined && test(text)),
        );
      if (await answers.get(file)) return true;
    }
    return false;
  }

  /** Whether some of the inputs cannot be searched: a package, a submodule, or a source that is elsewhere. */
  async hasOpaque({ paths, isUnbounded, hasRemoteSource }: AppInputs): Promise<boolean> {
    if (isUnbounded || hasRemoteSource) return true;
    for (const file of this.listFiles(paths)) {
      const mayBeFolder = !basename(file).includes(".") && !this.#work.links.has(file);
      if (isPackagedChart(file) || (mayBeFolder && (await this.read(file)) === undefined)) return true;
    }
    return false;
  }
}
