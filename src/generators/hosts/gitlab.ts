/** GitLab, where a pull request is a merge request, and a repository is a project. */
import * as z from "zod/mini";
import type { ListedRepository } from "../../argo/appset/generators/remote.ts";
import { readWholeList, type ScmReader } from "../../scm/whole-list.ts";
import { encodeSegment, type HostDialect, name, optionalText, parseAnswer, readIfFound } from "./dialect.ts";

const MERGE_REQUEST = z.object({
  iid: z.int(),
  title: z.string(),
  author: z.nullish(z.object({ username: z.string() })),
  source_branch: name,
  target_branch: name,
  sha: z.nullable(z.string()),
  labels: z.array(z.string()),
});

const PROJECT = z.object({
  id: z.int(),
  path: name,
  namespace: z.object({ full_path: name }),
  ssh_url_to_repo: z.string(),
  http_url_to_repo: z.string(),
  default_branch: optionalText,
  archived: z.optional(z.boolean()),
  empty_repo: z.optional(z.boolean()),
  repository_access_level: optionalText,
  topics: z.nullish(z.array(z.string())),
  tag_list: z.nullish(z.array(z.string())),
});

const BRANCH = z.object({ name, commit: z.object({ id: name }) });

const PAGE_SIZE = 100;

function list(api: ScmReader, path: string, key: string, query = {}): Promise<unknown[]> {
  return readWholeList(api, { path, key, pageSize: PAGE_SIZE, query: { ...query, per_page: String(PAGE_SIZE) } });
}

const toProjectPath = (project: string): string => `projects/${encodeSegment(project)}`;

function parseProject(api: ScmReader, item: unknown): ListedRepository {
  const found = parseAnswer(api, PROJECT, item, "project");
  return {
    id: found.id,
    organization: found.namespace.full_path,
    name: found.path,
    urls: { ssh: found.ssh_url_to_repo, https: found.http_url_to_repo },
    defaultBranch: found.default_branch ?? "",
    isArchived: found.archived ?? false,
    isEmpty: found.empty_repo === true || found.repository_access_level === "disabled",
    labels: found.topics?.length ? found.topics : (found.tag_list ?? []),
  };
}

function parseBranch(api: ScmReader, item: unknown) {
  const branch = parseAnswer(api, BRANCH, item, "branch");
  return { name: branch.name, commit: branch.commit.id };
}

export const GITLAB: HostDialect = {
  accessAdvice: "A token needs the read_api scope, and at least the Reporter role.",
  async listPullRequests(api, { repository, labels = [], state }) {
    const filters = { ...(labels.length > 0 && { labels: labels.join(",") }), ...(state && { state }) };
    const query = { ...filters, order_by: "created_at", sort: "asc" };
    return (await list(api, `${toProjectPath(repository)}/merge_requests`, "iid", query)).map((item) => {
      const found = parseAnswer(api, MERGE_REQUEST, item, "merge request");
      return {
        number: found.iid,
        title: found.title,
        author: found.author?.username ?? "",
        branch: found.source_branch,
        targetBranch: found.target_branch,
        commit: found.sha ?? "",
        labels: found.labels,
      };
    });
  },
  async listRepositories(api, options) {
    const { owner, includeSubgroups = false, includeSharedProjects = true, includeArchivedRepos, topic } = options;
    const path = `groups/${encodeSegment(owner)}/projects`;
    const query = {
      ...{ include_subgroups: String(includeSubgroups), with_shared: String(includeSharedProjects) },
      ...{ ...(topic && { topic }), order_by: "id", sort: "asc" },
    };
    const usual = await list(api, path, "id", query);
    // GitLab takes `archived` to mean only those.
    const archived = includeArchivedRepos ? await list(api, path, "id", { ...query, archived: "true" }) : [];
    const projects = [...usual, ...archived].map((item) => parseProject(api, item));
    return [...new Map(projects.map((each) => [each.id, each])).values()];
  },
  async listBranches(api, repository) {
    const items = await list(api, `${toProjectPath(repository)}/repository/branches`, "name");
    return items.map((item) => parseBranch(api, item));
  },
  async readBranch(api, repository, branch) {
    const { json } = await api.get(`${toProjectPath(repository)}/repository/branches/${encodeSegment(branch)}`);
    return parseBranch(api, json);
  },
  toCommitPath: (repository, commit) => `${toProjectPath(repository)}/repository/commits/${encodeSegment(commit)}`,
  async hasPath(api, { repository, branch, path }) {
    const [root, ref] = [`${toProjectPath(repository)}/repository`, branch.commit];
    if (path && (await readIfFound(api, `${root}/files/${encodeSegment(path)}?${new URLSearchParams({ ref })}`)))
      return true;
    // Older versions give an empty list for a folder that does not exist.
    const tree = (await readIfFound(api, `${root}/tree?${new URLSearchParams({ path, ref, per_page: "1" })}`)) ?? [];
    if (!Array.isArray(tree)) throw api.toOddAnswerError(`list at ${root}/tree`);
    return tree.length > 0;
  },
};
