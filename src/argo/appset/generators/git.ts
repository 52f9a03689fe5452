/** The Git generator: parameters from the folders or files of a repository. */
import { posix } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import type { Fields } from "../../../core/json.ts";
import {
  compileFolderGlob,
  compilePathspec,
  compileStrictGlob,
  getAncestors,
  getFolders,
  type RepoTree,
} from "../../../source/fetch/tree.ts";
import { UNFETCHED } from "../../../source/parse/gaps.ts";
import { parseYaml } from "../../../source/parse/manifests.ts";
import type { StepBudget } from "../../template/budget.ts";
import { normalizeName } from "../../template/functions/strings.ts";
import type { GeneratorOptions } from "../spec.ts";
import { toElements } from "./params.ts";

const PREFIX_TESTS_A_STEP = 64;
const MATCHES_A_STEP = 4;

type GitGenerator = GeneratorOptions<"git">;

export interface GitGeneratorContext {
  readonly isGo: boolean;
  readonly hasStrictGlobs: boolean;
  readonly budget: StepBudget;
}

export async function readGitParams(
  options: GitGenerator,
  tree: RepoTree,
  context: GitGeneratorContext,
): Promise<Fields[]> {
  const { isGo, hasStrictGlobs, budget } = context;
  const pathOf = (folder: string, file?: string): Fields =>
    buildPathParams(folder, file, options.pathParamPrefix, isGo);
  refuseGaps(options, tree, context);
  if (options.directories.length > 0) {
    const folders = selectPaths(getFolders(tree), options.directories, compileFolderGlob, budget);
    return folders.filter((folder) => !/(?:^|\/)\./.test(folder)).map((folder) => pathOf(folder));
  }
  const params: Fields[] = [];
  for (const file of selectPaths(
    tree.files,
    options.files,
    hasStrictGlobs ? compileStrictGlob : compilePathspec,
    budget,
  )) {
    await budget.pause();
    // As in Argo CD, an empty file counts for its path, and only a file's first document is read.
    const [document = {}] = parseYaml(await tree.read(file), file);
    for (const element of toElements(document, file)) params.push({ ...element, ...pathOf(posix.dirname(file), file) });
  }
  return params;
}

export function checkGit({ directories, files }: GitGenerator): void {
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
    if (!compileFolderGlob(part)(name)) return false;
  }
  return true;
}

/**
 * Throws if a pattern reaches a submodule that was not fetched. What that holds is unknown, and to take it for nothing
 * would delete Applications.
 */
function refuseGaps(
  { directories, files }: GitGenerator,
  tree: RepoTree,
  { hasStrictGlobs }: GitGeneratorContext,
): void {
  const wantsFolders = directories.length > 0;
  const patterns = wantsFolders ? directories : files;
  const isExcluded = (gap: string, path: string): boolean =>
    wantsFolders
      ? path === gap || path === `${gap}/*`
      : path === `${gap}/**` || (!hasStrictGlobs && (path === gap || path === `${gap}/*`));
  // A folder that holds nothing but the submodule is missing from the tree too.
  const listMissing = (gap: string): string[] => [
    gap,
    ...getAncestors(gap).filter((each) => !getFolders(tree).includes(each)),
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

/** The paths that the patterns match. An exclusion wins wherever it stands. */
function selectPaths(
  paths: readonly string[],
  patterns: GitGenerator["files"],
  matcherOf: typeof compileFolderGlob,
  budget: StepBudget,
): string[] {
  const stems = patterns.flatMap(({ path, exclude }) => (exclude ? [] : getLiteralPrefix(path)));
  const near = paths.filter((path) => stems.some((stem) => path.startsWith(stem)));
  budget.spend(patterns.length * (paths.length / PREFIX_TESTS_A_STEP + near.length / MATCHES_A_STEP));
  const rules = patterns.map(({ path, exclude }) => ({ exclude, matches: matcherOf(path) }));
  return near.filter((path) => {
    const matching = rules.filter(({ matches }) => matches(path));
    return matching.length > 0 && !matching.some(({ exclude }) => exclude);
  });
}

/** What every match starts with. A matrix may ask a large repository for one file in each of its rows. */
function getLiteralPrefix(pattern: string): string {
  return /^[\w-][\w./-]*(?=\/)/.exec(posix.normalize(pattern))?.[0] ?? "";
}

function buildPathParams(folder: string, file: string | undefined, prefix: string | undefined, isGo: boolean): Fields {
  const [basename, filename] = [posix.basename(folder), file && posix.basename(file)];
  const names = {
    basename,
    basenameNormalized: normalizeName(basename),
    ...(filename && { filename, filenameNormalized: normalizeName(filename) }),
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
