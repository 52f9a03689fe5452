/** Sets the status of one Application on a commit. */
import type { QueuedCommitStatus } from "../argo/notifications/state.ts";
import type { CommitStatusTarget } from "../argo/settings/commit-statuses.ts";
import { locateRepository } from "../scm/repository.ts";
import { createCommitStatus, STATUS_ACCESS } from "../scm/statuses.ts";
import { withScmApi } from "./scm.ts";

export function sendCommitStatus(
  { sha, state, description }: QueuedCommitStatus,
  application: { readonly name: string; readonly url: string },
  { provider, repoURL, apiUrl: given, prefix, credentials }: CommitStatusTarget,
  signal: AbortSignal,
): Promise<void> {
  const { apiUrl, repository } = locateRepository(provider, repoURL, given ?? credentials.githubApp?.apiUrl);
  const status = { sha, name: `${prefix}/${application.name}`, state, description, url: application.url };
  const login = {
    apiUrl,
    repoURL,
    credentials,
    username: provider === "gitea" && !credentials.bearerToken ? credentials.username : undefined,
    tokenSource: "the repository's Secret",
    accessAdvice: STATUS_ACCESS[provider],
  };
  return withScmApi(login, signal, (api) => createCommitStatus(api, provider, repository, status));
}
