/** Asks a repository who made a commit, and why. It fetches the commit alone, with none of its files. */
import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import type { Workspace } from "../../workspace/workspace.ts";
import { fetchCommit } from "./checkout.ts";
import { openGit } from "./client.ts";
import { parseRefs } from "./refs.ts";

export interface CommitMetadata {
  /** As in `Ada Lovelace <ada@example.com>`. */
  readonly author: string;
  readonly message: string;
  /** When it was authored, in the form of RFC 3339. */
  readonly date: string;
  readonly tags: readonly string[];
}

const TAGS = "refs/tags/";
const LONGEST_MESSAGE = 4000;

export async function fetchCommitMetadata(
  repoURL: string,
  wanted: string,
  workspace: Workspace,
): Promise<CommitMetadata> {
  const git = await openGit(repoURL, workspace, { GIT_NO_LAZY_FETCH: "1" });
  const folder = await mkdtemp(join(await workspace.ensureScratch(), "commit-"));
  const [commit, listing] = await Promise.all([
    fetchCommit(git, wanted, folder, { limits: ["--filter=tree:0", "--depth=1"] }),
    git.run(["ls-remote", "--tags", "--", git.url]),
  ]);
  const log = ["log", "-1", "--no-use-mailmap", "--no-show-signature", "--format=%an <%ae>%n%aI%n%B", commit, "--"];
  const [author = "", date = "", ...lines] = (await git.run(log, folder)).split("\n");
  const tags = [...parseRefs(listing)].flatMap(([ref, target]) => (target === commit ? ref.slice(TAGS.length) : []));
  return { author, date, message: lines.join("\n").trim().slice(0, LONGEST_MESSAGE), tags };
}
