/** GitHub and GitHub Enterprise. */
import { getText } from "../../core/json.ts";
import type { ScmApi } from "../api.ts";
import { hasStatus } from "../errors.ts";
import type { ScmDriver } from "./client.ts";
import { createIssueCalls } from "./issues.ts";

/** The login of an app, as in `github-actions[bot]`. An app's token may not call `/user`, but may ask GraphQL. */
async function readAppLogin(api: ScmApi): Promise<string | undefined> {
  // That is /graphql beside a REST API at the root, and /api/graphql beside Enterprise Server's /api/v3.
  const answer = await api.send("POST", "../graphql", { query: "query { viewer { login } }" });
  // A user may have the app's name without the suffix.
  return getText(answer, "data", "viewer", "login")?.replace(/(\[bot\])?$/, "[bot]");
}

async function readViewer(api: ScmApi): Promise<string> {
  const login = await api.send("GET", "user").then(
    (user) => getText(user, "login"),
    (error: unknown) => (hasStatus(error, 403) ? readAppLogin(api) : Promise.reject(error)),
  );
  if (!login) throw api.toOddAnswerError("user for the token");
  return login;
}

export const GITHUB: ScmDriver = {
  commentLimit: 65_536,
  commentAccess: "It needs the permission `pull-requests: write`, or as a classic token the repo scope.",
  createClient: (api, repository) => ({ ...createIssueCalls(api, repository), readViewer: () => readViewer(api) }),
};
