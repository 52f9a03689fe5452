/**
 * The files of commits. An entry is made apart, appears by one rename and never changes, so runs need no lock, and one
 * that is killed leaves nothing that another would use.
 */
import { mkdir, mkdtemp, readdir, realpath, rename, rm, stat, utimes } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { digestOf } from "../../../resource/json.ts";
import type { Environment } from "../program.ts";
import type { Workspace } from "../workspace.ts";

const HOUR = 60 * 60 * 1000;
/** Longer than any render takes, so that nothing is removed from under one. */
const IN_USE = HOUR;
const MAX_IDLE = 14 * 24 * HOUR;
const MAX_IDLE_ENTRIES = 32;
const PARTIAL = "partial-";

function cacheFolder({ XDG_CACHE_HOME: cache, HOME: home }: Environment): string {
  return join(cache && isAbsolute(cache) ? cache : join(home || homedir(), ".cache"), "fairlead", "git");
}

export interface Checkout {
  readonly root: string;
  readonly revision: string;
}

export class CommitCache {
  readonly #folder: string;
  readonly #prefix: string;

  private constructor(folder: string, repoURL: string) {
    this.#folder = folder;
    // The credentials are part of the key: what one caller may read, another may not.
    this.#prefix = `${digestOf(repoURL)}-`;
  }

  static async open(repoURL: string, workspace: Workspace): Promise<CommitCache> {
    const folder = cacheFolder(workspace.env);
    try {
      await mkdir(folder, { recursive: true, mode: 0o700 });
      return new CommitCache(await realpath(folder), repoURL);
    } catch {
      workspace.warn(`${folder} cannot be made, so the repository is not cached. Set XDG_CACHE_HOME.`);
      return new CommitCache(await mkdtemp(join(await workspace.scratch(), "git-")), repoURL);
    }
  }

  /** By a commit or its first digits. */
  async find(commit: string): Promise<Checkout | undefined> {
    const start = this.#prefix + commit.toLowerCase();
    const [name, other] = (await readdir(this.#folder)).filter((entry) => entry.startsWith(start));
    if (name === undefined || other !== undefined) return undefined;
    const found = { root: join(this.#folder, name), revision: name.slice(this.#prefix.length) };
    return touch(found.root).then(
      () => found,
      () => undefined,
    );
  }

  /** `fill` puts a commit's files in an empty folder, and says which commit that is. */
  async add(fill: (folder: string) => Promise<string>): Promise<Checkout> {
    await this.#evict();
    const partial = await mkdtemp(join(this.#folder, PARTIAL));
    try {
      const revision = await fill(partial);
      const root = join(this.#folder, this.#prefix + revision);
      await rename(partial, root).catch((error: NodeJS.ErrnoException) => {
        // Another run was first, with the same files.
        if (error.code !== "ENOTEMPTY" && error.code !== "EEXIST") throw error;
      });
      await touch(root);
      return { root, revision };
    } finally {
      await rm(partial, { recursive: true, force: true, maxRetries: 3 });
    }
  }

  async #evict(): Promise<void> {
    const idleTime = async (name: string) => Date.now() - (await stat(join(this.#folder, name))).mtimeMs;
    const names = await readdir(this.#folder);
    const entries = await Promise.all(names.map(async (name) => ({ name, idle: await idleTime(name).catch(() => 0) })));
    const unused = entries.filter(({ idle }) => idle > IN_USE).sort((a, b) => a.idle - b.idle);
    for (const [rank, { name, idle }] of unused.entries()) {
      if (rank < MAX_IDLE_ENTRIES && idle < MAX_IDLE && !name.startsWith(PARTIAL)) continue;
      // Renamed first, so that a half-removed entry is never found. Another run may be doing the same.
      const doomed = join(this.#folder, name.startsWith(PARTIAL) ? name : PARTIAL + name);
      try {
        if ((await idleTime(name)) <= IN_USE) continue;
        await rename(join(this.#folder, name), doomed);
        await rm(doomed, { recursive: true, force: true });
      } catch {
        // The next run tries again.
      }
    }
  }
}

function touch(path: string): Promise<void> {
  return utimes(path, new Date(), new Date());
}
