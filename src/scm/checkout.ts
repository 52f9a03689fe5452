/** What a local checkout says of the pull request that it is for. */
import { stat } from "node:fs/promises";
import { dirname } from "node:path";
import { FairleadError } from "../core/errors.ts";
import { runProgram } from "../source/workspace/program.ts";

/** The output of a Git command in the repository that holds `path`. It is empty if the command fails. */
async function runGit(path: string, args: readonly string[], signal: AbortSignal | undefined): Promise<string> {
  const cwd = (await stat(path).catch(() => undefined))?.isDirectory() ? path : dirname(path);
  const { ok, stdout } = await runProgram("git", args, { cwd, env: process.env, signal });
  return ok ? stdout.trim() : "";
}

/** The commits that a checkout may stand for: its own, and if that is a merge, as Jenkins makes one, its parents. */
export async function readCheckedOutCommits(path: string, signal?: AbortSignal): Promise<string[]> {
  const head = await runGit(path, ["rev-parse", "--verify", "--quiet", "HEAD"], signal);
  if (!head) return [];
  // In a shallow clone, only the commit's own text still names its parents.
  const [header = ""] = (await runGit(path, ["cat-file", "commit", head], signal)).split("\n\n");
  const parents = header.match(/(?<=^parent )\w+$/gm) ?? [];
  return parents.length > 1 ? [head, ...parents] : [head];
}

/** The checkout's name for a branch of the host's, as in `origin/main`. No tag or other branch can pass for it. */
export async function findBranchRef(path: string, branch: string, signal?: AbortSignal): Promise<string> {
  const tracking = `refs/remotes/origin/${branch}`;
  for (const ref of [tracking, `refs/heads/${branch}`]) {
    const name = await runGit(path, ["rev-parse", "--verify", "--quiet", "--abbrev-ref=strict", ref], signal);
    if (name) return name;
  }
  throw new FairleadError(
    "input",
    `The pull request's base branch, ${branch}, is not in this checkout. ` +
      `Run \`git fetch origin +refs/heads/${branch}:${tracking}\`, with --unshallow in a shallow clone.`,
  );
}
