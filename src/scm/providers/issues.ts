/** The calls that GitHub and Gitea share: both keep a pull request's comments on the issue of the same number. */
import { getNumber, getText } from "../../core/json.ts";
import type { ScmApi } from "../api.ts";
import type { ScmClient } from "./client.ts";

export function createIssueCalls(api: ScmApi, repository: string): Omit<ScmClient, "readViewer"> {
  const root = `repos/${repository.split("/").map(encodeURIComponent).join("/")}`;
  return {
    async readPullRequest(number) {
      const pull = await api.send("GET", `${root}/pulls/${number}`);
      const baseBranch = getText(pull, "base", "ref");
      if (!baseBranch) throw api.toOddAnswerError("pull request");
      return { baseBranch, headCommit: getText(pull, "head", "sha") || undefined };
    },
    async listComments(number) {
      return (await api.list(`${root}/issues/${number}/comments?per_page=100`)).flatMap((comment) => {
        const id = getNumber(comment, "id");
        return id ? { id, author: getText(comment, "user", "login"), body: getText(comment, "body") ?? "" } : [];
      });
    },
    async createComment(number, body) {
      const created = await api.send("POST", `${root}/issues/${number}/comments`, { body });
      if (!getNumber(created, "id")) throw api.toOddAnswerError("new comment");
    },
    async updateComment(_number, id, body) {
      await api.send("PATCH", `${root}/issues/comments/${id}`, { body });
    },
    async deleteComment(_number, id) {
      await api.send("DELETE", `${root}/issues/comments/${id}`);
    },
  };
}
