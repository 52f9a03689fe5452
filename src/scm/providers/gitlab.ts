/** GitLab, where a pull request is a merge request, and a comment is a note. */
import { getIn, getNumber, getText } from "../../core/json.ts";
import type { ScmApi } from "../api.ts";
import type { ScmClient, ScmDriver } from "./client.ts";

function createClient(api: ScmApi, repository: string): ScmClient {
  const root = `projects/${encodeURIComponent(repository)}/merge_requests`;
  return {
    async readViewer() {
      const username = getText(await api.send("GET", "user"), "username");
      if (!username) throw api.toOddAnswerError("user for the token");
      return username;
    },
    async readPullRequest(number) {
      const request = await api.send("GET", `${root}/${number}`);
      const baseBranch = getText(request, "target_branch");
      if (!baseBranch) throw api.toOddAnswerError("merge request");
      return { baseBranch, headCommit: getText(request, "sha") };
    },
    async listComments(number) {
      // Oldest first, so that a new note does not move the others between pages.
      const notes = await api.list(`${root}/${number}/notes?per_page=100&order_by=created_at&sort=asc`);
      return notes.flatMap((note) => {
        const id = getNumber(note, "id");
        if (!id || getIn(note, "system")) return [];
        return { id, author: getText(note, "author", "username"), body: getText(note, "body") ?? "" };
      });
    },
    async createComment(number, body) {
      const created = await api.send("POST", `${root}/${number}/notes`, { body });
      if (!getNumber(created, "id")) throw api.toOddAnswerError("new note");
    },
    async updateComment(number, id, body) {
      await api.send("PUT", `${root}/${number}/notes/${id}`, { body });
    },
    async deleteComment(number, id) {
      await api.send("DELETE", `${root}/${number}/notes/${id}`);
    },
  };
}

export const GITLAB: ScmDriver = {
  commentLimit: 1_000_000,
  commentAccess: "It needs the api scope, and at least the Reporter role.",
  // A line such as `/merge` is a quick action, which runs with the token's rights. Code blocks are not spared here,
  // because some versions of GitLab find them with a pattern that a block's own text can end.
  escapeComment: (body) => body.replace(/^\//gm, " /"),
  createClient,
};
