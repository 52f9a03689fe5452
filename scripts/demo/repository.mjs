// The demo's temporary Git repository.
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

export const EXAMPLES = resolve(import.meta.dirname, "../../examples");

/** Makes a repository of the examples, with nothing committed. Its own settings let it commit whatever the user's are. */
export function createRepository() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "fairlead-demo-")));
  const git = (...args) => execFileSync("git", args, { cwd: folder, env: { PATH: process.env.PATH } });
  cpSync(join(EXAMPLES, "demo/repository"), folder, { recursive: true });
  cpSync(join(EXAMPLES, "gitops/app"), join(folder, "app"), { recursive: true });
  git("init", "--quiet", "--initial-branch=main");
  git("config", "user.name", "Example");
  git("config", "user.email", "example@example.invalid");
  git("config", "commit.gpgSign", "false");
  return {
    folder,
    url: pathToFileURL(folder).href,
    replace(file, text, replacement) {
      const path = join(folder, file);
      writeFileSync(path, readFileSync(path, "utf8").replaceAll(text, replacement));
    },
    delete: (file) => rmSync(join(folder, file)),
    /** Commits every change, and gives the commit's SHA. */
    commit(author, message) {
      git("add", "--all");
      git("commit", "--quiet", `--author=${author} <${author.toLowerCase()}@example.invalid>`, `--message=${message}`);
      return String(git("rev-parse", "HEAD")).trim();
    },
    remove: () => rmSync(folder, { recursive: true, force: true }),
  };
}
