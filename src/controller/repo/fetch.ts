/** One revision of a source on disk, for all who read it. */

import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { onAbort } from "../../core/abort.ts";
import { computeDelay } from "../../core/backoff.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { PacedLimiter } from "../../core/limiter.ts";
import { SECOND } from "../../core/units.ts";
import { advanceCheckout } from "../../source/fetch/git/advance.ts";
import { checkOutInto, type ListedCheckout } from "../../source/fetch/git/checkout.ts";
import type { CommitListing } from "../../source/fetch/git/refs.ts";
import { pullChart } from "../../source/fetch/helm.ts";
import { type FileInventory, findDamage, narrowInventory, readFileInventory } from "../../source/fetch/inventory.ts";
import { isOciSource } from "../../source/fetch/oci/reference.ts";
import { pullOciSource } from "../../source/fetch/oci/source.ts";
import type { FetchedDir } from "../../source/fetch/source-dir.ts";
import type { RepoSource } from "../../source/resolve.ts";
import { withoutCredentials } from "../../source/url.ts";
import { FAILURE_BACKOFF } from "../../source/workspace/limiter.ts";
import type { RenderPool } from "../../source/workspace/pool.ts";
import type { Workspace } from "../../source/workspace/workspace.ts";
import type { Log } from "../options.ts";
import type { ResolvedRevision } from "./poller.ts";

/** How many renders of one revision start together, and after how long a slow one lets the next start. */
const RENDERS_AT_ONCE = 16;
const RENDER_TURN = 0.25 * SECOND;

/** A source with its revision settled. */
export interface ResolvedSource {
  readonly repoSource: RepoSource;
  readonly target: ResolvedRevision;
}

/** What stays true of a fetched source when its files have gone. */
export interface ArtifactListing {
  readonly revision: string;
  /** What the commit holds. A chart or an OCI artifact has no listing. */
  readonly listing?: CommitListing;
}

interface FetchedFiles extends FetchedDir, ArtifactListing {
  readonly revision: string;
  readonly inventory: FileInventory;
  readonly checkout?: ListedCheckout;
}

export interface Artifact extends FetchedFiles {
  /** Paces its renders, so that ten thousand apps of one repository do not hold ten thousand renders' memory. */
  readonly renders: PacedLimiter;
  /** What has gone or changed at these paths or at any, by a check that starts after the call. */
  findDamage(paths?: readonly string[]): Promise<string | undefined>;
}

/** Where a source is put. Git's own folder is apart, and out of a render's reach. */
interface Folders {
  readonly files: string;
  readonly git: string;
}

/** The folders of an earlier commit, for a later one to go on from. */
interface ReusableCheckout {
  readonly folders: Folders;
  readonly checkout: ListedCheckout;
}

interface SharedFetchDeps {
  readonly pool: RenderPool;
  readonly log: Log;
  /** Aborts when nobody holds it any more. */
  readonly scope: AbortSignal;
  /** Called when its files are damaged or have been released, so that the next reader gets another fetch. */
  onUnusable(): void;
}

export class SharedFetch {
  readonly #resolved: ResolvedSource;
  readonly #deps: SharedFetchDeps;
  #result: Promise<Artifact> | undefined;
  #failedAt: number | undefined;
  #failures = 0;
  #readers = 0;
  #reusable: ReusableCheckout | undefined;
  /** What it has on disk, and removes at its end. */
  #owned: { readonly folders: Folders; readonly checkout?: ListedCheckout } | undefined;
  #isDamaged = false;

  constructor(resolved: ResolvedSource, deps: SharedFetchDeps, reusable?: ReusableCheckout) {
    this.#resolved = resolved;
    this.#deps = deps;
    this.#reusable = reusable;
  }

  /** Shares a success for good, and a failure for a while, unless it is from before `since`. */
  fetch(since = Number.NEGATIVE_INFINITY): Promise<Artifact> {
    // Half, so that it has passed when a subscription that failed with it comes back.
    const stale = Math.max(since, performance.now() - computeDelay(this.#failures, FAILURE_BACKOFF) / 2);
    if (this.#result && (this.#failedAt === undefined || this.#failedAt > stale)) return this.#result;
    this.#failedAt = undefined;
    this.#result = this.#fetch();
    this.#result.catch(() => {
      this.#failedAt = performance.now();
      this.#failures++;
    });
    return this.#result;
  }

  /** Keeps its files as they are until the signal aborts. */
  addReader(until: AbortSignal): void {
    this.#readers++;
    onAbort(until, () => this.#readers--);
  }

  /** Gives up its checkout, if nobody is reading that and it can be moved on. */
  releaseCheckout(): ReusableCheckout | undefined {
    const { folders, checkout } = this.#owned ?? {};
    if (!folders || !checkout?.gitDir || this.#readers > 0 || this.#isDamaged) return undefined;
    this.#owned = undefined;
    this.#deps.onUnusable();
    return { folders, checkout };
  }

  async #fetch(): Promise<Artifact> {
    const { pool, scope } = this.#deps;
    const folders = this.#reusable?.folders ?? (await createFolders(pool));
    try {
      const files = await pool.fetch("checkout", this.#resolved.repoSource, scope, (workspace) => {
        // A second try finds the folder in no known state.
        const earlier = this.#reusable?.checkout;
        this.#reusable = undefined;
        return fetchInto(folders, this.#resolved, workspace, earlier);
      });
      this.#owned = { folders, checkout: files.checkout };
      onAbort(scope, () => {
        if (this.#owned) void removeFolders(folders);
        this.#owned = undefined;
      });
      return {
        ...files,
        renders: new PacedLimiter(RENDERS_AT_ONCE, RENDER_TURN),
        findDamage: this.#createDamageCheck(files),
      };
    } catch (error) {
      this.#reusable = undefined;
      await removeFolders(folders);
      throw error;
    }
  }

  /** Makes the check for damage. All who want the whole checked while that is under way share the next such check. */
  #createDamageCheck({ inventory, revision }: FetchedFiles): Artifact["findDamage"] {
    const { scope, log, onUnusable } = this.#deps;
    let known: string | undefined;
    const check = async (some: FileInventory): Promise<string | undefined> => {
      const damage = known ?? (await findDamage(some));
      if (damage && !known && !scope.aborted) {
        this.#isDamaged = true;
        onUnusable();
        const message = `The fetched copy of ${revision} is damaged, and is fetched again: ${damage}.`;
        log({ level: "warn", message, repository: withoutCredentials(this.#resolved.repoSource.source.repoURL) });
      }
      known ??= damage;
      return damage;
    };
    let last: Promise<string | undefined> = Promise.resolve(undefined);
    let isWaiting = false;
    const checkAll = (): Promise<string | undefined> => {
      isWaiting = false;
      return check(inventory);
    };
    return (paths) => {
      if (paths) return check(narrowInventory(inventory, paths));
      if (!isWaiting) last = last.then(checkAll);
      isWaiting = true;
      return last;
    };
  }
}

async function createFolders(pool: RenderPool): Promise<Folders> {
  try {
    return { files: await pool.createFolder(), git: pool.choosePrivatePath() };
  } catch (error) {
    throw new FairleadError("failed", `There is no folder to fetch the source into: ${getMessage(error)}`);
  }
}

async function removeFolders({ files, git }: Folders): Promise<void> {
  for (const folder of [files, git]) await rm(folder, { recursive: true, force: true, maxRetries: 3 }).catch(() => {});
}

async function fetchInto(
  { files: folder, git }: Folders,
  { repoSource, target }: ResolvedSource,
  workspace: Workspace,
  earlier: ListedCheckout | undefined,
): Promise<FetchedFiles> {
  const { source } = repoSource;
  const wanted = { repoURL: source.repoURL, commit: target.revision, ref: target.ref };
  if (repoSource.isGit) workspace.alias(`${folder}/`, "");
  const advanced = earlier && (await advanceCheckout(earlier, wanted, workspace));
  if (advanced) return { ...advanced, path: folder, checkout: advanced };
  // An earlier try may have been stopped half way.
  for (const name of await readdir(folder)) await rm(join(folder, name), { recursive: true, maxRetries: 3 });
  await rm(git, { recursive: true, force: true, maxRetries: 3 });
  if (!repoSource.isGit) {
    const pull = isOciSource(source) ? pullOciSource : pullChart;
    const pulled = await pull({ ...source, targetRevision: target.revision }, workspace, folder);
    return { ...pulled, inventory: await readFileInventory(folder) };
  }
  const checkout = await checkOutInto(folder, wanted, workspace, repoSource.isFixed ? undefined : git);
  return { ...checkout, path: folder, checkout };
}
