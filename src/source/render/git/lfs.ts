/** Replaces a checkout's Git LFS pointers with their files, by the real `git-lfs`. */
import { readFile } from "node:fs/promises";
import { join, posix } from "node:path";
import { FairleadError } from "../../../resource/errors.ts";
import type { Workspace } from "../workspace.ts";
import type { Git } from "./client.ts";

/** What `git lfs install` would have set. Without it, `pull` fetches the files and leaves the pointers in place. */
const LFS = [
  ...["-c", "filter.lfs.process=git-lfs filter-process", "-c", "filter.lfs.required=true"],
  ...["-c", "filter.lfs.clean=git-lfs clean -- %f", "-c", "filter.lfs.smudge=git-lfs smudge -- %f", "lfs"],
];

/** Whether any `.gitattributes` among these files puts something in LFS. */
export async function usesLfs(root: string, files: readonly string[]): Promise<boolean> {
  for (const file of files.filter((path) => posix.basename(path) === ".gitattributes")) {
    if ((await readFile(join(root, file), "utf8").catch(() => "")).includes("filter=lfs")) return true;
  }
  return false;
}

/** A tenant asks by `enableLfs`, as in Argo CD. A user asks by having `git-lfs`, as with `git clone`. */
export async function wantsLfs(git: Git, { tenant, env }: Workspace): Promise<boolean> {
  if (tenant ? !git.enableLfs : /^(?:1|t|true|on|yes)$/i.test(env.GIT_LFS_SKIP_SMUDGE ?? "")) return false;
  const { ok } = await git.attempt(["lfs", "version"]);
  if (ok || !tenant) return ok;
  throw new FairleadError(
    "input",
    `${git.url} has enableLfs, which needs git-lfs on the controller's PATH. Install it with \`apt install git-lfs\` or \`conda install -c conda-forge git-lfs\`.`,
  );
}

/** The bytes that the LFS files of a repository or submodule would take. */
export async function measureLfs(git: Git, folder: string): Promise<number> {
  const listing = await git.run([...LFS, "ls-files", "--debug"], folder);
  return [...listing.matchAll(/^ *size: (\d+)$/gm)].reduce((sum, [, size]) => sum + Number(size), 0);
}

export async function pullLfs(git: Git, folder: string, workspace: Workspace): Promise<void> {
  // A repository may name its own server in `.lfsconfig`, and GIT_ALLOW_PROTOCOL does not bind git-lfs.
  if (workspace.tenant?.allowLocalRepos === false) {
    const servers = (await git.run([...LFS, "env"], folder)).match(/^Endpoint\b.*/gm) ?? [];
    if (!servers.every((line) => /^[^=]*=https?:\/\//.test(line))) {
      throw new FairleadError("input", `The Git LFS server of ${git.url} must be reached by HTTP, HTTPS or SSH.`);
    }
  }
  workspace.outputOf(await git.attempt([...LFS, "pull"], folder), `git-lfs could not fetch the files of ${git.url}`);
}
