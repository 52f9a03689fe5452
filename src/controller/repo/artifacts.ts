/** The pollers and fetched files that Applications share. */

import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import type { SourceCommit } from "../../argo/api/progress.ts";
import { onAbort } from "../../core/abort.ts";
import { computeDelay } from "../../core/backoff.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { RefCounted } from "../../core/ref-count.ts";
import { checkOutInto } from "../../source/fetch/git/checkout.ts";
import type { CommitListing } from "../../source/fetch/git/refs.ts";
import { FULL_COMMIT } from "../../source/fetch/git/refs.ts";
import { pullChart } from "../../source/fetch/helm.ts";
import { createDamageError, type FileInventory, findDamage, readFileInventory } from "../../source/fetch/inventory.ts";
import { isOciSource } from "../../source/fetch/oci/reference.ts";
import { pullOciSource } from "../../source/fetch/oci/source.ts";
import type { FetchedDir } from "../../source/fetch/source-dir.ts";
import type { RepoSource } from "../../source/resolve.ts";
import { toRepoIdentity, withoutCredentials } from "../../source/url.ts";
import { FAILURE_BACKOFF } from "../../source/workspace/limiter.ts";
import type { RenderPool } from "../../source/workspace/pool.ts";
import { SOURCES_CLOSED } from "../../source/workspace/scope.ts";
import type { Workspace } from "../../source/workspace/workspace.ts";
import type { Log } from "../options.ts";
import { type ResolvedRevision, RevisionPoller } from "./poller.ts";

interface FetchedFiles extends FetchedDir {
  /** What the commit holds. A chart or an OCI artifact has no listing. */
  readonly listing?: CommitListing;
  readonly inventory: FileInventory;
}

export interface Artifact extends FetchedFiles {
  /** What has gone or changed, by a check that starts after the call. Damaged files are not handed out again. */
  findDamage(): Promise<string | undefined>;
}

/** A source with its revision settled. */
export interface ResolvedSource {
  readonly repoSource: RepoSource;
  readonly target: ResolvedRevision;
}

/** A request that nothing older than `since` be trusted. */
export interface RefreshRequest {
  readonly since: number;
  readonly hard: boolean;
}

/** The poller of each source that needs one. */
export type SourcePollers = readonly (RevisionPoller | undefined)[];

export class ArtifactCache {
  readonly #pool: RenderPool;
  readonly #log: Log;
  readonly #pollers = new RefCounted<RevisionPoller>(SOURCES_CLOSED);
  readonly #artifacts = new RefCounted<(since?: number) => Promise<Artifact>>(SOURCES_CLOSED);

  constructor(pool: RenderPool, log: Log) {
    this.#pool = pool;
    this.#log = log;
  }

  /**
   * The pollers of these sources. Those of one repository and revision get one poller however they spell it, and so one
   * commit.
   */
  acquirePollers(repoSources: readonly RepoSource[], until: AbortSignal): SourcePollers {
    const nameOf = ({ source, revision, isGit, key }: RepoSource) =>
      `${isGit ? toRepoIdentity(source.repoURL) : key} ${revision}`;
    return repoSources.map((own) => {
      if (own.isFixed) return undefined;
      const repoSource = repoSources.find((other) => nameOf(other) === nameOf(own)) ?? own;
      const key = repoSource.isGit ? repoSource.key : nameOf(repoSource);
      return this.#pollers.hold(key, until, (scope) => new RevisionPoller(repoSource, this.#pool, this.#log, scope));
    });
  }

  poll(urls: readonly string[]): void {
    const identities = new Set(urls.map(toRepoIdentity));
    const now = performance.now();
    for (const poller of this.#pollers.values()) if (identities.has(poller.identity)) void poller.waitForPoll(now);
  }

  /** The commit that a revision means, by the latest poll of its repository under any credentials. */
  resolveCommit({ repoURL, revision }: SourceCommit): string | undefined {
    if (FULL_COMMIT.test(revision)) return revision;
    const identity = toRepoIdentity(repoURL);
    const pollers = [...this.#pollers.values()].filter((each) => each.isGit && each.identity === identity);
    const [latest] = pollers.flatMap(({ answer }) => answer ?? []).sort((a, b) => b.at - a.at);
    const found = latest?.lookup(revision);
    return found instanceof FairleadError ? undefined : found?.revision;
  }

  /** Fetches a source's files, which stay on disk until no one holds them. */
  fetchArtifact(resolved: ResolvedSource, until: AbortSignal, refresh?: RefreshRequest): Promise<Artifact> {
    const key = `${resolved.repoSource.key} ${resolved.target.revision}`;
    // Unlike a commit, a chart's version can be published again.
    if (refresh?.hard && !resolved.repoSource.isGit) this.#artifacts.forget(key);
    return this.#artifacts.hold(key, until, (scope) => memoizeWithRetry(() => this.#fetch(resolved, key, scope)))(
      refresh?.since,
    );
  }

  /** Gives what `read` makes of whole files. If they turn out damaged, it runs once more, on files fetched anew. */
  async readIntact<T>(
    resolved: readonly ResolvedSource[],
    until: AbortSignal,
    refresh: RefreshRequest | undefined,
    read: (files: readonly Artifact[]) => Promise<T>,
  ): Promise<T> {
    for (let isLastTry = false; ; isLastTry = true) {
      const files = await Promise.all(resolved.map((each) => this.fetchArtifact(each, until, refresh)));
      const [outcome] = await Promise.allSettled([read(files)]);
      // Only a check afterwards shows that they were whole all along. Damage may also be why it failed.
      const damage = await findDamageIn(files);
      until.throwIfAborted();
      if (damage && isLastTry) throw createDamageError(damage);
      if (damage) continue;
      if (outcome.status === "rejected") throw outcome.reason;
      return outcome.value;
    }
  }

  async #fetch(resolved: ResolvedSource, key: string, scope: AbortSignal): Promise<Artifact> {
    const folder = await this.#pool.createFolder().catch((error: unknown) => {
      throw new FairleadError("failed", `There is no folder to fetch the source into: ${getMessage(error)}`);
    });
    const remove = () => rm(folder, { recursive: true, force: true, maxRetries: 3 }).catch(() => {});
    try {
      const files = await this.#pool.fetch("checkout", resolved.repoSource, scope, (workspace) =>
        fetchInto(folder, resolved, workspace),
      );
      onAbort(scope, remove);
      const onDamage = (damage: string): void => {
        if (scope.aborted) return;
        this.#artifacts.forget(key);
        const message = `The fetched copy of ${files.revision} is damaged, and is fetched again: ${damage}.`;
        this.#log({ level: "warn", message, repository: withoutCredentials(resolved.repoSource.source.repoURL) });
      };
      return { ...files, findDamage: shareDamageChecks(files.inventory, onDamage) };
    } catch (error) {
      await remove();
      throw error;
    }
  }
}

/** The revision of every source, read at one moment. Undefined until every poller has an answer. */
export function resolveRevisions(
  repoSources: readonly RepoSource[],
  pollers: SourcePollers,
): ResolvedSource[] | FairleadError | undefined {
  const resolved: ResolvedSource[] = [];
  for (const [index, repoSource] of repoSources.entries()) {
    const target = repoSource.isFixed
      ? { revision: repoSource.revision }
      : pollers[index]?.resolve(repoSource.revision);
    if (target === undefined || target instanceof FairleadError) return target;
    resolved.push({ repoSource, target });
  }
  return resolved;
}

async function fetchInto(
  folder: string,
  { repoSource, target }: ResolvedSource,
  workspace: Workspace,
): Promise<FetchedFiles> {
  const { source } = repoSource;
  // An earlier try may have been stopped half way.
  for (const name of await readdir(folder)) await rm(join(folder, name), { recursive: true, maxRetries: 3 });
  if (!repoSource.isGit) {
    const pull = isOciSource(source) ? pullOciSource : pullChart;
    const pulled = await pull({ ...source, targetRevision: target.revision }, workspace, folder);
    return { ...pulled, inventory: await readFileInventory(folder) };
  }
  workspace.alias(`${folder}/`, "");
  const wanted = { repoURL: source.repoURL, commit: target.revision, ref: target.ref };
  return { path: folder, ...(await checkOutInto(folder, wanted, workspace)) };
}

export async function findDamageIn(files: readonly Artifact[]): Promise<string | undefined> {
  return (await Promise.all([...new Set(files)].map((each) => each.findDamage()))).find(Boolean);
}

/**
 * Checks files for damage. All who come while a check is under way share the next one, so many apps of one repository
 * cost few checks.
 */
function shareDamageChecks(inventory: FileInventory, onDamage: (damage: string) => void): Artifact["findDamage"] {
  let last: Promise<string | undefined> = Promise.resolve(undefined);
  let isWaiting = false;
  const check = async (known: string | undefined): Promise<string | undefined> => {
    isWaiting = false;
    if (known) return known;
    const damage = await findDamage(inventory);
    if (damage) onDamage(damage);
    return damage;
  };
  return () => {
    if (!isWaiting) last = last.then(check);
    isWaiting = true;
    return last;
  };
}

/** Shares a success for good, and a failure for a while, unless it is from before `since`. */
function memoizeWithRetry<T>(work: () => Promise<T>): (since?: number) => Promise<T> {
  let result: Promise<T> | undefined;
  let failedAt: number | undefined;
  let failures = 0;
  return (since = -Infinity) => {
    // Half, so that it has passed when a subscription that failed with it comes back.
    const stale = Math.max(since, performance.now() - computeDelay(failures, FAILURE_BACKOFF) / 2);
    if (result && (failedAt === undefined || failedAt > stale)) return result;
    failedAt = undefined;
    result = work();
    result.catch(() => {
      failedAt = performance.now();
      failures++;
    });
    return result;
  };
}
