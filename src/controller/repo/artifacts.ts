/** The pollers and fetched files that Applications share. */

import type { SourceCommit } from "../../argo/api/progress.ts";
import { createChildAbort, onAbort } from "../../core/abort.ts";
import { FairleadError } from "../../core/errors.ts";
import { RefCounted } from "../../core/ref-count.ts";
import { FULL_COMMIT } from "../../source/fetch/git/refs.ts";
import { createDamageError } from "../../source/fetch/inventory.ts";
import type { RepoSource } from "../../source/resolve.ts";
import { toRepoIdentity } from "../../source/url.ts";
import type { RenderPool } from "../../source/workspace/pool.ts";
import { SOURCES_CLOSED, withScope } from "../../source/workspace/scope.ts";
import type { Log } from "../options.ts";
import { type Artifact, type ArtifactListing, type ResolvedSource, SharedFetch } from "./fetch.ts";
import { RevisionPoller } from "./poller.ts";

/** A request that nothing older than `since` be trusted. */
export interface RefreshRequest {
  readonly since: number;
  readonly hard: boolean;
}

/** The poller of each source that needs one. */
export type SourcePollers = readonly (RevisionPoller | undefined)[];

/** What is known of a branch or a tag that Applications follow. */
interface TrackedRef {
  readonly scope: AbortSignal;
  /** The last fetch of it, whose files the next one may move on. */
  last?: SharedFetch;
  /** The commit that was fetched as soon as a poll found it, and the scope that holds it. */
  prefetched?: {
    readonly revision: string;
    readonly scope: AbortController;
    readonly listing: Promise<ArtifactListing | undefined>;
  };
}

/** What a read of some artifacts has given. */
export interface ArtifactRead<T> {
  readonly value: T;
  /** For each artifact, the paths that the value came from. Without them, it may be any. */
  readonly paths?: readonly (readonly string[] | undefined)[];
}

const toRefKey = ({ key, revision }: RepoSource): string => `${key} ${revision}`;

export class ArtifactCache {
  readonly #pool: RenderPool;
  readonly #log: Log;
  readonly #pollers = new RefCounted<RevisionPoller>(SOURCES_CLOSED);
  readonly #pollersByIdentity = new RefCounted<Set<RevisionPoller>>(SOURCES_CLOSED);
  readonly #fetches = new RefCounted<SharedFetch>(SOURCES_CLOSED);
  readonly #refs = new RefCounted<TrackedRef>(SOURCES_CLOSED);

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
      if (own.isGit) this.#refs.hold(toRefKey(own), until, (scope) => ({ scope }));
      const repoSource = repoSources.find((other) => nameOf(other) === nameOf(own)) ?? own;
      const key = repoSource.isGit ? repoSource.key : nameOf(repoSource);
      return this.#pollers.hold(key, until, (scope) => this.#createPoller(repoSource, scope));
    });
  }

  poll(urls: readonly string[]): void {
    const now = performance.now();
    for (const poller of urls.flatMap((url) => this.#findPollers(url))) void poller.waitForPoll(now);
  }

  /** The commit that a revision means, by the latest poll of its repository under any credentials. */
  resolveCommit({ repoURL, revision }: SourceCommit): string | undefined {
    if (FULL_COMMIT.test(revision)) return revision;
    const pollers = this.#findPollers(repoURL).filter(({ isGit }) => isGit);
    const [latest] = pollers.flatMap(({ answer }) => answer ?? []).sort((a, b) => b.at - a.at);
    const found = latest?.lookup(revision);
    return found instanceof FairleadError ? undefined : found?.revision;
  }

  /** Fetches a source, and says what it holds. Its files are kept for later reads until the signal aborts. */
  fetchListing(resolved: ResolvedSource, until: AbortSignal, refresh?: RefreshRequest): Promise<ArtifactListing> {
    return this.#hold(resolved, until, refresh).fetch(refresh?.since);
  }

  /** As `fetchListing`, for the commit that a branch has moved to. It is once for all who follow that, and leaves a failure for a read to report. */
  prefetchListing(resolved: ResolvedSource): Promise<ArtifactListing | undefined> | undefined {
    const ref = this.#refs.get(toRefKey(resolved.repoSource));
    const [last, { revision }] = [ref?.prefetched, resolved.target];
    if (!ref || last?.revision === revision) return last?.listing;
    const scope = createChildAbort(ref.scope);
    ref.prefetched = { revision, scope, listing: this.fetchListing(resolved, scope.signal).catch(() => undefined) };
    last?.scope.abort(SOURCES_CLOSED);
    return ref.prefetched.listing;
  }

  /** Fetches a source, whose files then stay as they are for as long as `reading` lasts. */
  open(
    resolved: ResolvedSource,
    until: AbortSignal,
    reading: AbortSignal,
    refresh?: RefreshRequest,
  ): Promise<Artifact> {
    const shared = this.#hold(resolved, until, refresh);
    shared.addReader(reading);
    return shared.fetch(refresh?.since);
  }

  /** Gives what `read` makes of whole files. If they turn out damaged, it runs once more, on files fetched anew. */
  async readIntact<T>(
    resolved: readonly ResolvedSource[],
    until: AbortSignal,
    refresh: RefreshRequest | undefined,
    read: (files: readonly Artifact[]) => Promise<ArtifactRead<T>>,
  ): Promise<T> {
    for (let isLastTry = false; ; isLastTry = true) {
      const { outcome, damage } = await withScope([until], async ({ signal }) => {
        const files = await Promise.all(resolved.map((each) => this.open(each, until, signal, refresh)));
        const [outcome] = await Promise.allSettled([read(files)]);
        // Only a check afterwards shows that they were whole all along. Damage may also be why it failed.
        const paths = outcome.status === "fulfilled" ? outcome.value.paths : undefined;
        return { outcome, damage: await findDamageIn(files, paths) };
      });
      if (damage && isLastTry) throw createDamageError(damage);
      if (damage) continue;
      if (outcome.status === "rejected") throw outcome.reason;
      return outcome.value.value;
    }
  }

  #createPoller(repoSource: RepoSource, scope: AbortSignal): RevisionPoller {
    const poller = new RevisionPoller(repoSource, this.#pool, this.#log, scope);
    const others = this.#pollersByIdentity.hold(poller.identity, scope, () => new Set()).add(poller);
    onAbort(scope, () => others.delete(poller));
    return poller;
  }

  #findPollers(url: string): RevisionPoller[] {
    return [...(this.#pollersByIdentity.get(toRepoIdentity(url)) ?? [])];
  }

  #hold(resolved: ResolvedSource, until: AbortSignal, refresh: RefreshRequest | undefined): SharedFetch {
    const key = `${resolved.repoSource.key} ${resolved.target.revision}`;
    // Unlike a commit, a chart's version can be published again.
    if (refresh?.hard && !resolved.repoSource.isGit) this.#fetches.forget(key);
    const ref = this.#refs.get(toRefKey(resolved.repoSource));
    const shared = this.#fetches.hold(key, until, (scope) => {
      const onUnusable = () => this.#fetches.get(key) === shared && this.#fetches.forget(key);
      return new SharedFetch(
        resolved,
        { pool: this.#pool, log: this.#log, scope, onUnusable },
        ref?.last?.releaseCheckout(),
      );
    });
    if (ref) ref.last = shared;
    return shared;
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

export async function findDamageIn(
  files: readonly Artifact[],
  paths: ArtifactRead<unknown>["paths"] = [],
): Promise<string | undefined> {
  return (await Promise.all(files.map((each, index) => each.findDamage(paths[index])))).find(Boolean);
}
