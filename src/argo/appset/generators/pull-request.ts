/** The pull request generator: a row for each pull request of one repository. */
import type { Fields } from "../../../core/json.ts";
import type { GeneratorOptions } from "../spec.ts";
import {
  type AskRemote,
  compileMatch,
  type FoundRow,
  getPollInterval,
  type ListedPullRequest,
  type RemoteQuery,
  type ScmHost,
} from "./remote.ts";
import { toBranchSlug } from "./slug.ts";

type PullRequestGenerator = GeneratorOptions<"pullRequest">;

export function toPullRequestQuery(options: PullRequestGenerator, host: ScmHost): RemoteQuery<"pullRequests"> {
  const common = { kind: "pullRequests", host, mayBeMissing: options.continueOnRepoNotFoundError } as const;
  if (host.provider === "gitlab") {
    const { project = "", labels, pullRequestState } = options.gitlab ?? {};
    return { ...common, repository: project, labels, state: pullRequestState || undefined };
  }
  const { owner, repo } = options[host.provider] ?? {};
  return { ...common, repository: `${owner}/${repo}` };
}

/** The test of a generator's labels and filters. GitLab tests the labels itself, by rules of its own. */
function compileFilters(options: PullRequestGenerator, { provider }: ScmHost): (pull: ListedPullRequest) => boolean {
  const wanted = provider === "gitlab" ? [] : (options[provider]?.labels ?? []);
  const filters = options.filters.map((filter) => ({
    branch: compileMatch(filter.branchMatch),
    target: compileMatch(filter.targetBranchMatch),
    title: compileMatch(filter.titleMatch),
  }));
  return ({ labels, branch, targetBranch, title }) =>
    wanted.every((label) => labels.includes(label)) &&
    (filters.length === 0 ||
      filters.some((filter) => filter.branch(branch) && filter.target(targetBranch) && filter.title(title)));
}

function buildParams(pull: ListedPullRequest, isGo: boolean): Fields {
  const { number, title, author, branch, targetBranch, commit, labels } = pull;
  return {
    number: String(number),
    title,
    author,
    branch,
    branch_slug: toBranchSlug(branch),
    target_branch: targetBranch,
    target_branch_slug: toBranchSlug(targetBranch),
    head_sha: commit,
    head_short_sha: commit.slice(0, 8),
    head_short_sha_7: commit.slice(0, 7),
    ...(isGo && { labels }),
  };
}

/** The rows, by the numbers of their pull requests. Undefined if the repository was not found, and that is allowed. */
export async function readPullRequestRows(
  options: PullRequestGenerator,
  host: ScmHost,
  { ask, isGo }: { readonly ask: AskRemote; readonly isGo: boolean },
): Promise<FoundRow[] | undefined> {
  const matches = compileFilters(options, host);
  const pulls = await ask(toPullRequestQuery(options, host), getPollInterval(options));
  return pulls?.filter(matches).map((pull) => ({ key: String(pull.number), params: buildParams(pull, isGo) }));
}
