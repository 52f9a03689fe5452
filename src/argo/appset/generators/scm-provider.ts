/** The SCM provider generator: a row for each repository of an organization, or for each of their branches. */
import { FairleadError } from "../../../core/errors.ts";
import { normalizeName } from "../../template/functions/strings.ts";
import type { GeneratorOptions } from "../spec.ts";
import {
  type AskRemote,
  compileMatch,
  type FoundRow,
  getPollInterval,
  type ListedBranch,
  type ListedRepository,
  type RemoteQuery,
  type ScmHost,
} from "./remote.ts";

type ScmProviderGenerator = GeneratorOptions<"scmProvider">;
type Filter = ReturnType<typeof compileFilter>;

/** How many repositories are read at once. Hosts limit a token's parallel requests. */
const PARALLEL_REPOSITORIES = 8;

export function toRepositoriesQuery(options: ScmProviderGenerator, host: ScmHost): RemoteQuery<"repositories"> {
  const common = { kind: "repositories", host } as const;
  if (host.provider === "github") return { ...common, owner: options.github?.organization ?? "" };
  if (host.provider === "gitea") return { ...common, owner: options.gitea?.owner ?? "" };
  const { group = "", includeSubgroups, includeSharedProjects, includeArchivedRepos, topic } = options.gitlab ?? {};
  return { ...common, owner: group, includeSubgroups, includeSharedProjects, includeArchivedRepos, topic };
}

/** As in Argo CD, a filter is about branches if any of its fields is, and one with no field is about nothing. */
function compileFilter(filter: ScmProviderGenerator["filters"][number]) {
  const { repositoryMatch, labelMatch, branchMatch, pathsExist, pathsDoNotExist } = filter;
  const isOnBranches = (branchMatch ?? pathsExist ?? pathsDoNotExist) !== undefined;
  const matchesLabel = compileMatch(labelMatch);
  const expecting = (exists: boolean) => (path: string) => ({ path: path.replace(/^\/+|\/+$/g, ""), exists });
  return {
    isOnBranches,
    isOnRepositories: !isOnBranches && (repositoryMatch ?? labelMatch) !== undefined,
    matchesName: compileMatch(repositoryMatch),
    matchesLabels: (labels: readonly string[]) => labelMatch === undefined || labels.some(matchesLabel),
    matchesBranch: compileMatch(branchMatch),
    paths: [...(pathsExist ?? []).map(expecting(true)), ...(pathsDoNotExist ?? []).map(expecting(false))],
  };
}

/** Whether one filter of each group passes. A group with no filter passes all. */
function passesGroups(filters: readonly Filter[], passes: (filter: Filter) => boolean): boolean {
  const groups = [filters.filter((each) => each.isOnRepositories), filters.filter((each) => each.isOnBranches)];
  return groups.every((group) => group.length === 0 || group.some(passes));
}

async function passesBranchFilter(
  filters: readonly Filter[],
  branch: ListedBranch,
  hasPath: (path: string) => Promise<boolean>,
): Promise<boolean> {
  const hasPaths = async ({ paths }: Filter): Promise<boolean> => {
    for (const { path, exists } of paths) if ((await hasPath(path)) !== exists) return false;
    return true;
  };
  for (const filter of filters) if (filter.matchesBranch(branch.name) && (await hasPaths(filter))) return true;
  return filters.length === 0;
}

function buildRow(found: ListedRepository, url: string, labels: readonly string[], branch: ListedBranch): FoundRow {
  const params = {
    organization: found.organization,
    repository: found.name,
    repository_id: found.id,
    url,
    branch: branch.name,
    branchNormalized: normalizeName(branch.name),
    sha: branch.commit,
    short_sha: branch.commit.slice(0, 8),
    short_sha_7: branch.commit.slice(0, 7),
    labels: labels.join(","),
  };
  return { params, key: `${found.id} ${branch.name}` };
}

/** The rows. It asks nothing about a repository or a branch that the filters have already ruled out. */
export async function readScmProviderRows(
  options: ScmProviderGenerator,
  host: ScmHost,
  ask: AskRemote,
): Promise<FoundRow[]> {
  const protocol = options.cloneProtocol || "ssh";
  if (protocol !== "ssh" && protocol !== "https")
    throw new FairleadError("input", "cloneProtocol must be ssh or https");
  const filters = options.filters.map(compileFilter);
  const pollEvery = getPollInterval(options);
  const allBranches = options[host.provider]?.allBranches;
  const skipsArchived = host.provider !== "gitlab" && options[host.provider]?.excludeArchivedRepos;

  const readRows = async (found: ListedRepository): Promise<FoundRow[]> => {
    const subject = { host, repository: `${found.organization}/${found.name}` };
    const labels = found.labels ?? (await ask({ kind: "labels", ...subject }, pollEvery));
    const fits = (filter: Filter): boolean => filter.matchesName(found.name) && filter.matchesLabels(labels);
    if (!passesGroups(filters, fits)) return [];
    const onBranches = filters.filter((filter) => filter.isOnBranches && fits(filter));
    const only = allBranches ? undefined : found.defaultBranch;
    const rows: FoundRow[] = [];
    for (const branch of await ask({ kind: "branches", ...subject, only }, pollEvery)) {
      // What a commit holds never changes, so that is not polled.
      const hasPath = (path: string) => ask({ kind: "path", ...subject, branch, path });
      if (await passesBranchFilter(onBranches, branch, hasPath))
        rows.push(buildRow(found, found.urls[protocol], labels, branch));
    }
    return rows;
  };

  const candidates = (await ask(toRepositoriesQuery(options, host), pollEvery)).filter(
    ({ name, isEmpty, isArchived }) =>
      !isEmpty && !(isArchived && skipsArchived) && passesGroups(filters, (filter) => filter.matchesName(name)),
  );
  const batches: FoundRow[][][] = [];
  for (let start = 0; start < candidates.length; start += PARALLEL_REPOSITORIES)
    batches.push(await Promise.all(candidates.slice(start, start + PARALLEL_REPOSITORIES).map(readRows)));
  return batches.flat(2);
}
