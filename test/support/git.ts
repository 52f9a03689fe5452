import { execFile } from "node:child_process";
import { mkdir, mkdtemp, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { dump } from "js-yaml";

/** Objects are written as YAML documents, and null deletes. */
export type Files = Record<string, string | object | object[] | null>;

export interface TestRepository {
  readonly url: string;
  /** Its work tree. */
  readonly folder: string;
  /** Commits to the current branch, at first `main`, and gives the commit. */
  commit(files: Files): Promise<string>;
  git(...args: string[]): Promise<string>;
  remove(): Promise<void>;
}

const IDENTITY = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];

/** A real repository with no commit yet, made with none of the developer's settings. */
export async function createRepository(): Promise<TestRepository> {
  const folder = await realpath(await mkdtemp(join(tmpdir(), "fairlead-repository-")));
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1", GIT_CONFIG_GLOBAL: "/dev/null" };
  const git = async (...args: string[]) =>
    (await promisify(execFile)("git", [...IDENTITY, ...args], { cwd: folder, env })).stdout.trim();
  await git("init", "--quiet", "--initial-branch=main");
  return {
    url: `file://${folder}`,
    folder,
    git,
    async commit(files) {
      for (const [name, content] of Object.entries(files)) await write(join(folder, name), content);
      await git("add", "--all");
      await git("commit", "--quiet", "--allow-empty", "--message=Change");
      return git("rev-parse", "HEAD");
    },
    remove: () => rm(folder, { recursive: true, force: true, maxRetries: 3 }),
  };
}

async function write(path: string, content: Files[string]): Promise<void> {
  if (content === null) return rm(path, { recursive: true, force: true });
  await mkdir(dirname(path), { recursive: true });
  const yamlOf = (object: unknown) => dump(object, { noRefs: true, skipInvalid: true });
  await writeFile(path, typeof content === "string" ? content : [content].flat().map(yamlOf).join("---\n"));
}
