/**
 * The files of commits. An entry is made apart, appears by one rename and never changes, so runs need no lock, and one
 * that is killed leaves nothing that another would use. Others may still damage it, so it is checked at each use.
 */
import { mkdir, mkdtemp, readdir, readFile, realpath, rename, rm, stat, utimes, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { toDigest } from "../../../core/json.ts";
import { HOUR } from "../../../core/units.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import { createDamageError, type FileInventory, findDamage } from "../inventory.ts";

/** How long an entry counts as in use: longer than any render takes, so that nothing is removed from under one. */
const IN_USE = HOUR;
const MAX_IDLE = 14 * 24 * HOUR;
const MAX_IDLE_ENTRIES = 32;
const PARTIAL = "partial-";
/** The two parts of an entry. */
const [FILES, NOTES] = ["files", "inventory.json"];
/** The version of an entry's layout. It is part of the name, so a Fairlead with another layout never finds it. */
const LAYOUT = 2;

export interface Checkout {
  readonly root: string;
  readonly revision: string;
  readonly inventory: FileInventory;
  /** Whether it has files in Git LFS that were not fetched. */
  readonly lacksLfs: boolean;
}

type CacheEntryInfo = Pick<FileInventory, "stamps"> & Pick<Checkout, "lacksLfs">;

export class CommitCache {
  readonly #folder: string;
  readonly #prefix: string;
  readonly #warn: Workspace["warn"];

  private constructor(folder: string, repoURL: string, { warn }: Workspace) {
    this.#folder = folder;
    this.#warn = warn;
    // The credentials are part of the key: what one caller may read, another may not.
    this.#prefix = `${toDigest([LAYOUT, repoURL])}-`;
  }

  static async open(repoURL: string, workspace: Workspace): Promise<CommitCache> {
    const { XDG_CACHE_HOME: cache, HOME: home } = workspace.env;
    const folder = join(cache && isAbsolute(cache) ? cache : join(home || homedir(), ".cache"), "fairlead", "git");
    try {
      await mkdir(folder, { recursive: true, mode: 0o700 });
      return new CommitCache(await realpath(folder), repoURL, workspace);
    } catch {
      workspace.warn(`${folder} cannot be made, so the repository is not cached. Set XDG_CACHE_HOME.`);
      return new CommitCache(await mkdtemp(join(await workspace.ensureScratch(), "git-")), repoURL, workspace);
    }
  }

  /** Finds an entry by a commit or its first digits. An entry that is damaged is removed. */
  async find(commit: string): Promise<Checkout | undefined> {
    const start = this.#prefix + commit.toLowerCase();
    const [name, other] = (await readdir(this.#folder)).filter((entry) => entry.startsWith(start));
    if (name === undefined || other !== undefined) return undefined;
    const revision = name.slice(this.#prefix.length);
    const found = await this.#read(revision);
    const damage = found ? await findDamage(found.inventory) : "its inventory cannot be read";
    if (!damage) return found;
    this.#warn(`The cached copy of ${revision.slice(0, 7)} is damaged, and is fetched again: ${damage}.`);
    await this.remove(revision);
    return undefined;
  }

  /** Adds an entry. `fill` puts a commit's files in an empty folder. */
  async add(fill: (folder: string) => Promise<Checkout>): Promise<Checkout> {
    await this.#evict();
    const partial = await mkdtemp(join(this.#folder, PARTIAL));
    try {
      await mkdir(join(partial, FILES));
      const { revision, inventory, lacksLfs } = await fill(join(partial, FILES));
      const info: CacheEntryInfo = { stamps: inventory.stamps, lacksLfs };
      await writeFile(join(partial, NOTES), JSON.stringify(info));
      await rename(partial, this.#locate(revision)).catch((error: NodeJS.ErrnoException) => {
        // Another run was first, with the same files.
        if (error.code !== "ENOTEMPTY" && error.code !== "EEXIST") throw error;
      });
      const added = await this.#read(revision);
      if (!added) throw createDamageError("its inventory cannot be read");
      return added;
    } finally {
      await rm(partial, { recursive: true, force: true, maxRetries: 3 });
    }
  }

  /** Removes an entry. It is renamed first, so that a half-removed entry is never found. */
  async remove(revision: string): Promise<void> {
    const trash = await mkdtemp(join(this.#folder, PARTIAL));
    await rename(this.#locate(revision), trash).catch((error: NodeJS.ErrnoException) => {
      // Another run was first.
      if (error.code !== "ENOENT") throw error;
    });
    // What is left is evicted later.
    await rm(trash, { recursive: true, force: true }).catch(() => {});
  }

  #locate(revision: string): string {
    return join(this.#folder, this.#prefix + revision);
  }

  /** Reads an entry, and marks it as in use. */
  async #read(revision: string): Promise<Checkout | undefined> {
    const entry = this.#locate(revision);
    const root = join(entry, FILES);
    try {
      await utimes(entry, new Date(), new Date());
      const { stamps, lacksLfs }: CacheEntryInfo = JSON.parse(await readFile(join(entry, NOTES), "utf8"));
      return Array.isArray(stamps) ? { root, revision, inventory: { root, stamps }, lacksLfs } : undefined;
    } catch {
      return undefined;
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
      const trash = join(this.#folder, name.startsWith(PARTIAL) ? name : PARTIAL + name);
      try {
        if ((await idleTime(name)) <= IN_USE) continue;
        await rename(join(this.#folder, name), trash);
        await rm(trash, { recursive: true, force: true });
      } catch {
        // The next run tries again.
      }
    }
  }
}
