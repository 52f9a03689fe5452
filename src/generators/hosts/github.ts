/** GitHub and GitHub Enterprise, and the parts of their API that Gitea has too. */
import * as z from "zod/mini";
import type { ListedPullRequest, RemoteQuery } from "../../argo/appset/generators/remote.ts";
import { readWholeList, type ScmReader } from "../../scm/whole-list.ts";
import {
  encodePath,
  encodeSegment,
  type HostDialect,
  name,
  optionalText,
  parseAnswer,
  readIfFound,
} from "./dialect.ts";

const PULL_REQUEST = z.object({
  number: z.int(),
  title: z.string(),
  user: z.nullish(z.object({ login: z.string() })),
  head: z.object({ ref: name, sha: z.string() }),
  base: z.object({ ref: name }),
  labels: z.nullable(z.array(z.object({ name: z.string() }))),
});

const REPOSITORY = z.object({
  id: z.int(),
  name,
  owner: z.object({ login: name }),
  ssh_url: z.string(),
  clone_url: z.string(),
  default_branch: optionalText,
  archived: z.optional(z.boolean()),
  topics: z.nullish(z.array(z.string())),
});

const BRANCH = z.object({ name, commit: z.object({ sha: name }) });

const PAGE_SIZE = 100;
/** A new item then moves no other to another page. */
const OLDEST_FIRST = { sort: "created", direction: "asc" };

function list(api: ScmReader, path: string, key: string, query = {}): Promise<unknown[]> {
  return readWholeList(api, { path, key, pageSize: PAGE_SIZE, query: { ...query, per_page: String(PAGE_SIZE) } });
}

export function parsePullRequest(api: ScmReader, item: unknown): ListedPullRequest {
  const { number, title, user, head, base, labels } = parseAnswer(api, PULL_REQUEST, item, "pull request");
  const branches = { branch: head.ref, targetBranch: base.ref, commit: head.sha };
  return { number, title, author: user?.login ?? "", ...branches, labels: labels?.map((each) => each.name) ?? [] };
}

export async function hasContents(api: ScmReader, query: RemoteQuery<"path">): Promise<boolean> {
  const { repository, branch, path } = query;
  const contents = `repos/${encodePath(repository)}/contents${path && `/${encodePath(path)}`}`;
  return (await readIfFound(api, `${contents}?ref=${encodeURIComponent(branch.commit)}`)) !== undefined;
}

export function toCommitPath(repository: string, commit: string): string {
  return `repos/${encodePath(repository)}/git/commits/${encodeSegment(commit)}`;
}

function parseBranch(api: ScmReader, item: unknown) {
  const branch = parseAnswer(api, BRANCH, item, "branch");
  return { name: branch.name, commit: branch.commit.sha };
}

export const GITHUB: HostDialect = {
  accessAdvice: "A token needs to read pull requests, or for scmProvider contents. A classic one needs the repo scope.",
  async listPullRequests(api, { repository }) {
    const items = await list(api, `repos/${encodePath(repository)}/pulls`, "number", {
      state: "open",
      ...OLDEST_FIRST,
    });
    return items.map((item) => parsePullRequest(api, item));
  },
  async listRepositories(api, { owner }) {
    return (await list(api, `orgs/${encodeSegment(owner)}/repos`, "id", OLDEST_FIRST)).map((item) => {
      const found = parseAnswer(api, REPOSITORY, item, "repository");
      return {
        id: found.id,
        organization: found.owner.login,
        name: found.name,
        urls: { ssh: found.ssh_url, https: found.clone_url },
        defaultBranch: found.default_branch ?? "",
        isArchived: found.archived ?? false,
        isEmpty: false,
        labels: found.topics ?? [],
      };
    });
  },
  async listBranches(api, repository) {
    return (await list(api, `repos/${encodePath(repository)}/branches`, "name")).map((item) => parseBranch(api, item));
  },
  async readBranch(api, repository, branch) {
    return parseBranch(api, (await api.get(`repos/${encodePath(repository)}/branches/${encodePath(branch)}`)).json);
  },
  toCommitPath,
  hasPath: hasContents,
};
