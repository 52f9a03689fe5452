import { posix } from "node:path";
import { FairleadError } from "../../resource/errors.ts";
import type { Fields } from "../../resource/json.ts";
import { UNFETCHED } from "../../source/gaps.ts";
import { parseYaml } from "../../source/parse.ts";
import { ancestorsOf, foldersIn, type Tree } from "../../source/tree.ts";
import { folderMatcher, pathspecMatcher, strictMatcher } from "../../source/tree-patterns.ts";
import { normalized } from "../names.ts";
import type { Options } from "../spec.ts";
import type { Budget } from "../template/budget.ts";
import { elementsIn } from "./list.ts";

const GLANCES_A_STEP = 64;
const MATCHES_A_STEP = 4;

type Git = Options<"git">;

export interface Manner {
  readonly isGo: boolean;
  readonly hasStrictGlobs: boolean;
  readonly budget: Budget;
}

export async function gitParams(options: Git, tree: Tree, manner: Manner): Promise<Fields[]> {
  const { isGo, hasStrictGlobs, budget } = manner;
  const pathOf = (folder: string, file?: string): Fields => pathParams(folder, file, options.pathParamPrefix, isGo);
  refuseGaps(options, tree, manner);
  if (options.directories.length > 0) {
    const folders = chosen(foldersIn(tree), options.directories, folderMatcher, budget);
    return folders.filter((folder) => !/(?:^|\/)\./.test(folder)).map((folder) => pathOf(folder));
  }
  const params: Fields[] = [];
  for (const file of chosen(tree.files, options.files, hasStrictGlobs ? strictMatcher : pathspecMatcher, budget)) {
    // As in Argo CD, an empty file counts for its path, and only a file's first document is read.
    const [document = {}] = parseYaml(await tree.read(file), file);
    for (const element of elementsIn(document, file)) params.push({ ...element, ...pathOf(posix.dirname(file), file) });
  }
  return params;
}

export function checkGit({ directories, files }: Git): void {
  if (directories.length + files.length === 0) throw new FairleadError("input", "it needs directories or files");
}

/** Whether a pattern could match this folder or something in it. With `crossesFolders`, so can any `*`. */
function mayReach(pattern: string, folder: string, crossesFolders: boolean): boolean {
  const parts = posix.normalize(pattern).split("/");
  const names = folder.split("/");
  for (const [index, name] of names.entries()) {
    const part = parts[index];
    // A pathspec that names a folder takes all that is in it.
    if (part === undefined) return crossesFolders;
    if (part === "." || part.includes("**")) return true;
    if (crossesFolders && /[*?[]/.test(part)) return name.startsWith(part.replace(/[*?[].*/, ""));
    if (!folderMatcher(part)(name)) return false;
  }
  return true;
}

/** What a submodule that was not fetched holds is unknown. To take it for nothing would delete Applications. */
function refuseGaps({ directories, files }: Git, tree: Tree, { hasStrictGlobs }: Manner): void {
  const wantsFolders = directories.length > 0;
  const patterns = wantsFolders ? directories : files;
  const isExcluded = (gap: string, path: string): boolean =>
    wantsFolders
      ? path === gap || path === `${gap}/*`
      : path === `${gap}/**` || (!hasStrictGlobs && (path === gap || path === `${gap}/*`));
  // A folder that holds nothing but the submodule is missing from the tree too.
  const listMissing = (gap: string): string[] => [
    gap,
    ...ancestorsOf(gap).filter((each) => !foldersIn(tree).includes(each)),
  ];
  const reaches = (path: string, gap: string): boolean =>
    wantsFolders ? listMissing(gap).some((each) => mayReach(path, each, false)) : mayReach(path, gap, !hasStrictGlobs);
  const gap = tree.gaps?.find(
    (each) =>
      patterns.some(({ path, exclude }) => !exclude && reaches(path, each)) &&
      !patterns.some(({ path, exclude }) => exclude && isExcluded(each, path)),
  );
  if (gap !== undefined) throw new FairleadError("input", `${gap}: ${UNFETCHED}`);
}

/** An exclusion wins wherever it stands. */
function chosen(
  paths: readonly string[],
  patterns: Git["files"],
  matcherOf: typeof folderMatcher,
  budget: Budget,
): string[] {
  const stems = patterns.flatMap(({ path, exclude }) => (exclude ? [] : stemOf(path)));
  const near = paths.filter((path) => stems.some((stem) => path.startsWith(stem)));
  budget.spend(patterns.length * (paths.length / GLANCES_A_STEP + near.length / MATCHES_A_STEP));
  const rules = patterns.map(({ path, exclude }) => ({ exclude, matches: matcherOf(path) }));
  return near.filter((path) => {
    const matching = rules.filter(({ matches }) => matches(path));
    return matching.length > 0 && !matching.some(({ exclude }) => exclude);
  });
}

/** What every match starts with. A matrix may ask a large repository for one file in each of its rows. */
function stemOf(pattern: string): string {
  return /^[\w-][\w./-]*(?=\/)/.exec(posix.normalize(pattern))?.[0] ?? "";
}

function pathParams(folder: string, file: string | undefined, prefix: string | undefined, isGo: boolean): Fields {
  const [basename, filename] = [posix.basename(folder), file && posix.basename(file)];
  const names = {
    ...{ basename, basenameNormalized: normalized(basename) },
    ...(filename && { filename, filenameNormalized: normalized(filename) }),
  };
  const segments = folder.split("/");
  if (isGo) {
    const params = { path: { path: folder, ...names, segments } };
    return prefix ? { [prefix]: params } : params;
  }
  const key = prefix ? `${prefix}.path` : "path";
  return Object.fromEntries([
    [key, folder],
    ...Object.entries(names).map(([name, value]) => [`${key}.${name}`, value]),
    ...segments.map((segment, index) => [`${key}[${index}]`, segment]),
  ]);
}
