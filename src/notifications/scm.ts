/** Calls a Git host's API with a repository's or a service's credentials. */
import { FairleadError } from "../core/errors.ts";
import { ScmApi } from "../scm/api.ts";
import { hasStatus, ScmError } from "../scm/errors.ts";
import { ensureAppToken, forgetAppToken, hasGitHubApp } from "../source/fetch/git/github-app.ts";
import type { RepositoryCredentials } from "../source/source.ts";
import { OutageError } from "./errors.ts";

export interface ScmLogin {
  readonly apiUrl: string;
  /** Its owner chooses the installation of a GitHub App that names none. */
  readonly repoURL: string;
  readonly credentials: RepositoryCredentials;
  readonly username?: string;
  /** Where the credentials are from, and which rights they need, for the message of a refusal. */
  readonly tokenSource: string;
  readonly accessAdvice: string;
}

async function readToken({ repoURL, credentials, tokenSource }: ScmLogin, signal: AbortSignal): Promise<string> {
  if (hasGitHubApp(credentials)) return ensureAppToken(repoURL, credentials, { env: process.env, signal });
  const token = (credentials.bearerToken ?? credentials.password ?? "").trim();
  if (/^[!-~]+$/.test(token)) return token;
  throw new FairleadError("denied", `The token in ${tokenSource} has characters that no token has.`);
}

export async function withScmApi(
  login: ScmLogin,
  signal: AbortSignal,
  use: (api: ScmApi) => Promise<void>,
): Promise<void> {
  const { apiUrl, repoURL, credentials, tokenSource: source, accessAdvice } = login;
  const value = await readToken(login, signal).catch((error: unknown) => {
    throw error instanceof FairleadError ? new OutageError(error.message) : error;
  });
  const token = { value, source, username: login.username };
  try {
    await use(new ScmApi({ apiUrl, token, accessAdvice, transport: credentials, env: process.env, signal }));
  } catch (error) {
    if (hasStatus(error, 401) && hasGitHubApp(credentials)) forgetAppToken(repoURL, credentials);
    throw error instanceof ScmError && (error.retryAfter !== undefined || error.status === 401)
      ? new OutageError(error.message, error.retryAfter)
      : error;
  }
}
