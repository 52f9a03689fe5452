/** Gitea and Forgejo. */
import { getText } from "../../core/json.ts";
import type { ScmDriver } from "./client.ts";
import { createIssueCalls } from "./issues.ts";

export const GITEA: ScmDriver = {
  // Gitea has no limit of its own. With JSON's escapes, this stays under the 1 MiB that nginx lets through by default.
  commentLimit: 500_000,
  commentAccess: "It needs the scopes write:issue, read:repository and read:user.",
  createClient: (api, repository) => ({
    ...createIssueCalls(api, repository),
    async readViewer() {
      const login = getText(await api.send("GET", "user"), "login");
      if (!login) throw api.toOddAnswerError("user for the token");
      return login;
    },
  }),
};
