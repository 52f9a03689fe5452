import type { Exit } from "../program.ts";
import type { Workspace } from "../workspace.ts";
import { gitEnvironment } from "./environment.ts";
import { gitRemoteOf, isLocal } from "./revision.ts";

/** Runs `git` with the credentials of one repository. */
export interface Git {
  readonly url: string;
  readonly enableLfs: boolean;
  attempt(args: readonly string[], cwd?: string): Promise<Exit>;
  run(args: readonly string[], cwd?: string): Promise<string>;
}

export async function openGit(repoURL: string, workspace: Workspace): Promise<Git> {
  const remote = gitRemoteOf(repoURL);
  const login = { remote, credentials: workspace.tenant?.credentialsFor(repoURL), wholeHost: true };
  // Whether files in LFS are fetched is decided here, and not by the filters that the user happens to have.
  const env = {
    ...(await gitEnvironment(workspace, { logins: [login], local: isLocal(remote) })),
    GIT_LFS_SKIP_SMUDGE: "1",
  };
  const attempt: Git["attempt"] = (args, cwd) => workspace.attempt("git", args, { cwd, env });
  return {
    url: remote.url,
    enableLfs: login.credentials?.enableLfs ?? false,
    attempt,
    run: async (args, cwd) => workspace.outputOf(await attempt(args, cwd), `git could not fetch ${remote.url}`),
  };
}
