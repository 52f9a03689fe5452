/** Answers a query from a host's API. A host says 404 for what a token may not see, so a 404 alone is no fact. */
import type {
  ListedBranch,
  RemoteAnswers,
  RemoteQuery,
  ScmHost,
  ScmQuery,
} from "../../argo/appset/generators/remote.ts";
import { hasStatus } from "../../scm/errors.ts";
import type { ScmReader } from "../../scm/whole-list.ts";
import type { HostDialect } from "./dialect.ts";
import { GITEA } from "./gitea.ts";
import { GITHUB } from "./github.ts";
import { GITLAB } from "./gitlab.ts";

export const DIALECTS: Readonly<Record<ScmHost["provider"], HostDialect>> = {
  github: GITHUB,
  gitlab: GITLAB,
  gitea: GITEA,
};

function ignoreNotFound(error: unknown): undefined {
  if (!hasStatus(error, 404)) throw error;
  return undefined;
}

async function listBranches(api: ScmReader, query: RemoteQuery<"branches">): Promise<ListedBranch[]> {
  const { host, repository, only } = query;
  const dialect = DIALECTS[host.provider];
  const one = only ? await dialect.readBranch(api, repository, only).catch(ignoreNotFound) : undefined;
  if (one) return [one];
  // An empty repository has a list of branches, and one that is hidden has none.
  const all = await dialect.listBranches(api, repository);
  if (only === "" && all.length > 0) throw api.toOddAnswerError(`default branch for ${repository}`);
  return all.filter(({ name }) => only === undefined || name === only);
}

async function confirmPath(api: ScmReader, query: RemoteQuery<"path">): Promise<boolean> {
  const dialect = DIALECTS[query.host.provider];
  if (await dialect.hasPath(api, query)) return true;
  // This throws if the token lacks the right, or if the host does not have the commit yet.
  await api.get(dialect.toCommitPath(query.repository, query.branch.commit));
  return false;
}

export async function answerScmQuery(api: ScmReader, query: ScmQuery): Promise<RemoteAnswers[ScmQuery["kind"]]> {
  const dialect = DIALECTS[query.host.provider];
  switch (query.kind) {
    case "pullRequests": {
      const listed = dialect.listPullRequests(api, query);
      return query.mayBeMissing ? listed.catch(ignoreNotFound) : listed;
    }
    case "repositories":
      return dialect.listRepositories(api, query);
    case "labels":
      return dialect.listLabels?.(api, query.repository) ?? [];
    case "branches":
      return listBranches(api, query);
    case "path":
      return confirmPath(api, query);
  }
}
