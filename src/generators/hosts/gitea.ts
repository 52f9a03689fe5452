/** Gitea and Forgejo. */
import * as z from "zod/mini";
import { readWholeList, type ScmReader } from "../../scm/whole-list.ts";
import { encodePath, encodeSegment, type HostDialect, name, parseAnswer } from "./dialect.ts";
import { hasContents, parsePullRequest, toCommitPath } from "./github.ts";

const REPOSITORY = z.object({
  id: z.int(),
  name,
  ssh_url: z.string(),
  html_url: z.string(),
  default_branch: z.string(),
  archived: z.boolean(),
  empty: z.boolean(),
});

const LABEL = z.object({ name: z.string() });
const BRANCH = z.object({ name, commit: z.object({ id: name }) });

/** The most that Gitea gives by default. Its administrator may have set less. */
const PAGE_SIZE = 50;

function list(api: ScmReader, path: string, key: string, query = {}): Promise<unknown[]> {
  return readWholeList(api, { path, key, pageSize: PAGE_SIZE, query: { ...query, limit: String(PAGE_SIZE) } });
}

function parseBranch(api: ScmReader, item: unknown) {
  const branch = parseAnswer(api, BRANCH, item, "branch");
  return { name: branch.name, commit: branch.commit.id };
}

export const GITEA: HostDialect = {
  accessAdvice:
    "A token needs the scope read:repository, and for scmProvider read:organization and read:issue too. Its owner must be an organization.",
  async listPullRequests(api, { repository }) {
    const items = await list(api, `repos/${encodePath(repository)}/pulls`, "number", { state: "open", sort: "oldest" });
    return items.map((item) => parsePullRequest(api, item));
  },
  async listRepositories(api, { owner }) {
    return (await list(api, `orgs/${encodeSegment(owner)}/repos`, "id")).map((item) => {
      const found = parseAnswer(api, REPOSITORY, item, "repository");
      // Argo CD spells the organization as the set does, and gives the page's address, which has no .git at its end.
      return {
        id: found.id,
        organization: owner,
        name: found.name,
        urls: { ssh: found.ssh_url, https: found.html_url },
        defaultBranch: found.default_branch,
        isArchived: found.archived,
        isEmpty: found.empty,
      };
    });
  },
  async listLabels(api, repository) {
    const items = await list(api, `repos/${encodePath(repository)}/labels`, "id");
    return items.map((item) => parseAnswer(api, LABEL, item, "label").name);
  },
  async listBranches(api, repository) {
    return (await list(api, `repos/${encodePath(repository)}/branches`, "name")).map((item) => parseBranch(api, item));
  },
  async readBranch(api, repository, branch) {
    return parseBranch(api, (await api.get(`repos/${encodePath(repository)}/branches/${encodePath(branch)}`)).json);
  },
  toCommitPath: (repository, commit) => `${toCommitPath(repository, commit)}?stat=false&files=false`,
  hasPath: hasContents,
};
