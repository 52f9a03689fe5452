/** Finds a repository in its host's API, by the URL that it is cloned from. */
import { FairleadError } from "../core/errors.ts";
import { parseRepoAddress, trimSlashes } from "../source/url.ts";
import { type ScmProvider, type ScmRepository, toApiUrl } from "./pull-request.ts";

/** `apiUrl` is for a host whose API is not where its clone URL suggests. */
export function locateRepository(provider: ScmProvider, repoURL: string, apiUrl?: string): ScmRepository {
  const { scheme = "", host, port, path = "" } = parseRepoAddress(repoURL.trim()) ?? {};
  const parts = path
    .replace(/\.git\/?$/, "")
    .split("/")
    .filter(Boolean);
  if (!host || parts.length < 2 || parts.some((part) => /^\.+$/.test(part)))
    throw new FairleadError("input", "The repository's URL does not name a host, an owner and a repository.");
  // The port of SSH is not that of the API.
  const origin = scheme.startsWith("http") ? `${scheme}://${host}${port ? `:${port}` : ""}` : `https://${host}`;
  if (provider !== "gitlab") {
    const server = [origin, ...parts.slice(0, -2)].join("/");
    return {
      provider,
      apiUrl: trimSlashes(apiUrl) || toApiUrl(provider, server),
      repository: parts.slice(-2).join("/"),
    };
  }
  // A folder that GitLab is served under looks like a group. Only the API's address tells them apart.
  const root = trimSlashes(apiUrl) || toApiUrl(provider, origin);
  const folder = new URL(root).pathname.replace(/api\/v4$/, "").slice(1);
  const whole = parts.join("/");
  return { provider, apiUrl: root, repository: whole.startsWith(folder) ? whole.slice(folder.length) : whole };
}
