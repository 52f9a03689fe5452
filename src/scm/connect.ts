/** Connects to the host of a pull request, with the environment's token. */
import { ScmApi } from "./api.ts";
import { getToken } from "./environment.ts";
import type { ScmOptions } from "./options.ts";
import type { ScmClient } from "./providers/client.ts";
import { DRIVERS } from "./providers/drivers.ts";
import type { PullRequest } from "./pull-request.ts";

const FORK_ADVICE =
  "This pull request comes from a fork, and the `pull_request` event gives a fork's run a token that can only read.";

export function openClient(
  pullRequest: PullRequest,
  { env = process.env, signal, requestTimeout }: ScmOptions,
): ScmClient {
  const { provider, apiUrl, repository, isFromFork } = pullRequest;
  const { commentAccess, createClient } = DRIVERS[provider];
  const accessAdvice = isFromFork && provider !== "gitlab" ? `${commentAccess} ${FORK_ADVICE}` : commentAccess;
  const token = getToken(pullRequest, env);
  return createClient(new ScmApi({ apiUrl, token, accessAdvice, env, signal, requestTimeout }), repository);
}
