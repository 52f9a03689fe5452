/** A loopback stand-in for the parts of GitHub Enterprise's and GitLab's APIs that generators read, and for a plugin. */
import { hash } from "node:crypto";
import { text } from "node:stream/consumers";
import { listen, type Reply, TOKEN } from "../scm/stand-in.ts";

export { TOKEN };

export interface Pull {
  number: number;
  branch?: string;
  title?: string;
  sha?: string;
  labels?: string[];
  state?: "opened" | "closed";
}

export interface Repo {
  name: string;
  /** The files of each branch. With none, it is empty. */
  branches: Record<string, string[]>;
  topics?: string[];
  archived?: boolean;
}

export interface Host {
  origin: string;
  /** Those of acme/shop. */
  pulls: Pull[];
  /** Those of acme. */
  repos: Repo[];
  readonly requests: { path: string; status: number; authorization?: string; body: string }[];
  /** What the plugin answers. */
  output: unknown;
  /** May answer in the host's place. */
  intercept?(path: string): Reply | undefined;
}

const NOT_FOUND = { status: 404, body: { message: "Not Found" } };
const ok = (body: unknown): Reply => ({ status: 200, body });
export const shaOf = (seed: unknown) => hash("sha1", String(seed));
export const pullsUpTo = (count: number): Pull[] =>
  Array.from({ length: count }, (_, index) => ({ number: index + 1 }));

const withDefaults = (pull: Pull) => ({
  ...{ branch: `feature-${pull.number}`, title: "A change", sha: shaOf(pull.number), labels: [], state: "opened" },
  ...pull,
});

/** GitHub links to the next page, and GitLab numbers it. */
function servePage(all: unknown[], url: URL): Reply {
  const query = url.searchParams;
  const [size, page] = [Math.min(Number(query.get("per_page") ?? 20), 100), Number(query.get("page") ?? 1)];
  const hasMore = page * size < all.length;
  query.set("page", String(page + 1));
  const headers: Record<string, string> = url.pathname.startsWith("/api/v4")
    ? { "x-next-page": hasMore ? String(page + 1) : "" }
    : { ...(hasMore && { link: `<${url}>; rel="next"` }) };
  return { status: 200, headers, body: all.slice((page - 1) * size, page * size) };
}

function listFiles(repo: Repo, url: URL): string[] {
  return Object.entries(repo.branches).find(([name]) => shaOf(name) === url.searchParams.get("ref"))?.[1] ?? [];
}

function serveGitHub(host: Host, url: URL): Reply {
  const path = decodeURIComponent(url.pathname.slice("/api/v3/".length));
  if (path === "repos/acme/shop/pulls") {
    const open = host.pulls.map(withDefaults).filter(({ state }) => state === "opened");
    const items = open.map(({ number, title, branch, sha, labels }) => ({
      ...{ number, title, user: { login: "ann" }, head: { ref: branch, sha }, base: { ref: "main" } },
      labels: labels.map((name) => ({ name })),
    }));
    return servePage(url.searchParams.get("direction") === "asc" ? items : items.toReversed(), url);
  }
  if (path === "orgs/acme/repos") {
    const items = host.repos.map(({ name, topics = [], archived = false }, index) => ({
      ...{ id: index + 1, name, owner: { login: "acme" }, default_branch: "main", topics, archived },
      ...{ ssh_url: `git@git.invalid:acme/${name}.git`, clone_url: `https://git.invalid/acme/${name}.git` },
    }));
    return servePage(items, url);
  }
  const [, name, kind, rest] = /^repos\/acme\/([^/]+)\/(branches|contents|git\/commits)(?:\/(.+))?$/.exec(path) ?? [];
  const repo = host.repos.find((each) => each.name === name);
  if (!repo) return NOT_FOUND;
  if (kind === "git/commits") return ok({ sha: rest });
  if (kind === "contents") {
    const files = listFiles(repo, url);
    if (files.includes(rest)) return ok({ type: "file" });
    return files.some((file) => file.startsWith(`${rest}/`)) ? ok([{ type: "file" }]) : NOT_FOUND;
  }
  const toBranch = (branch: string) => ({ name: branch, commit: { sha: shaOf(branch) } });
  if (!rest) return servePage(Object.keys(repo.branches).map(toBranch), url);
  return repo.branches[rest] ? ok(toBranch(rest)) : NOT_FOUND;
}

function serveGitLab(host: Host, url: URL): Reply {
  const [path, query] = [url.pathname.slice("/api/v4/".length), url.searchParams];
  if (/^projects\/(acme%2Fshop|42)\/merge_requests$/.test(path)) {
    const items = host.pulls
      .map(withDefaults)
      .filter(({ state }) => state === (query.get("state") ?? state))
      .filter(({ labels }) => (query.get("labels")?.split(",") ?? []).every((label) => labels.includes(label)))
      .map(({ number, title, branch, sha, labels }) => ({
        ...{ iid: number, title, sha, labels, source_branch: branch, target_branch: "main" },
        author: { username: "ann" },
      }));
    return servePage(query.get("sort") === "asc" ? items : items.toReversed(), url);
  }
  if (path === "groups/acme/projects") {
    const items = host.repos.map(({ name, topics = [], archived = false, branches }, index) => ({
      ...{ id: index + 1, path: name, namespace: { full_path: "acme" }, default_branch: "main", topics, archived },
      empty_repo: Object.keys(branches).length === 0,
      ssh_url_to_repo: `git@git.invalid:acme/${name}.git`,
      http_url_to_repo: `https://git.invalid/acme/${name}.git`,
    }));
    return servePage(query.get("archived") ? items.filter(({ archived }) => archived) : items, url);
  }
  const [, name, kind, encoded = ""] = /^projects\/acme%2F([^/]+)\/repository\/(\w+)(?:\/([^/]+))?$/.exec(path) ?? [];
  const [repo, rest] = [host.repos.find((each) => each.name === name), decodeURIComponent(encoded)];
  if (!repo) return NOT_FOUND;
  if (kind === "commits") return ok({ id: rest });
  if (kind === "files") return listFiles(repo, url).includes(rest) ? ok({ file_path: rest }) : NOT_FOUND;
  if (kind === "tree")
    return ok(listFiles(repo, url).flatMap((file) => (file.startsWith(`${query.get("path")}/`) ? { path: file } : [])));
  const toBranch = (branch: string) => ({ name: branch, commit: { id: shaOf(branch) } });
  if (!rest) return servePage(Object.keys(repo.branches).map(toBranch), url);
  return repo.branches[rest] ? ok(toBranch(rest)) : NOT_FOUND;
}

export async function startHost(given: Partial<Host> = {}): Promise<Host> {
  const host: Host = { origin: "", pulls: [], repos: [], requests: [], output: { parameters: [] }, ...given };
  const serve = (url: URL, authorization?: string): Reply => {
    if (authorization && authorization !== `Bearer ${TOKEN}`)
      return { status: 401, body: { message: `Bad credentials: ${authorization}` } };
    if (url.pathname === "/api/v1/getparams.execute") return ok({ output: host.output });
    return url.pathname.startsWith("/api/v4") ? serveGitLab(host, url) : serveGitHub(host, url);
  };
  host.origin = await listen(async (message, response) => {
    const [{ url: path = "", headers }, sent] = [message, await text(message)];
    const reply = host.intercept?.(path) ?? serve(new URL(path, host.origin), headers.authorization);
    const body = typeof reply.body === "string" ? reply.body : (JSON.stringify(reply.body) ?? "");
    const etag = `W/"${shaOf(body)}"`;
    const status = reply.status === 200 && headers["if-none-match"] === etag ? 304 : reply.status;
    host.requests.push({ path, status, authorization: headers.authorization, body: sent });
    if (status === 304) response.writeHead(status, { etag }).end();
    else response.writeHead(status, { etag, "content-type": "application/json", ...reply.headers }).end(body);
  });
  return host;
}
