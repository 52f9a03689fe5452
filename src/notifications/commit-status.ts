/** Sets the status of one Application on a commit. */
import { type Application, toInstanceName } from "../argo/api/application.ts";
import type { QueuedCommitStatus } from "../argo/notifications/state.ts";
import { toApplicationUrl } from "../argo/notifications/summary.ts";
import type { CommitStatusTarget } from "../argo/settings/commit-statuses.ts";
import { locateRepository } from "../scm/repository.ts";
import { createCommitStatus, STATUS_ACCESS } from "../scm/statuses.ts";
import { withScmApi } from "./scm.ts";

export function sendCommitStatus(
  { sha, state, description }: QueuedCommitStatus,
  application: Application,
  { provider, repoURL, apiUrl: given, prefix, credentials }: CommitStatusTarget,
  { baseUrl, signal }: { readonly baseUrl: string | undefined; readonly signal: AbortSignal },
): Promise<void> {
  const { apiUrl, repository } = locateRepository(provider, repoURL, given ?? credentials.githubApp?.apiUrl);
  const name = `${prefix}/${toInstanceName(application.metadata, application.status?.controllerNamespace)}`;
  const status = { sha, name, state, description, url: toApplicationUrl(baseUrl, application) };
  const login = {
    apiUrl,
    repoURL,
    credentials,
    tokenSource: "the repository's Secret",
    accessAdvice: STATUS_ACCESS[provider],
  };
  return withScmApi(login, signal, (api) => createCommitStatus(api, provider, repository, status));
}
