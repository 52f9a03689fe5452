/** The controller's counterpart of Argo CD's repo-server: it polls, fetches and renders for all Applications and sets. */
import type { SourceCommit } from "../../argo/api/progress.ts";
import type { RepoRevision } from "../../argo/appset/generators/params.ts";
import { createChildAbort, raceAbort } from "../../core/abort.ts";
import { FairleadError } from "../../core/errors.ts";
import { PacedLimiter } from "../../core/limiter.ts";
import { createCommitReader } from "../../source/fetch/commit-reader.ts";
import { createDamageError } from "../../source/fetch/inventory.ts";
import { openCheckoutTree } from "../../source/fetch/tree.ts";
import type { ManifestResponse } from "../../source/generate.ts";
import { checkRepoSource, checkRepoSources } from "../../source/resolve.ts";
import { RenderPool } from "../../source/workspace/pool.ts";
import { SOURCES_CLOSED, withScope } from "../../source/workspace/scope.ts";
import type { Log } from "../options.ts";
import { ArtifactCache, findDamageIn, type RefreshRequest, resolveRevisions } from "./artifacts.ts";
import type { Artifact } from "./fetch.ts";
import { RenderTask, type RepoDeps } from "./render-task.ts";
import { PollingSubscription, summarizeRevisions } from "./subscription.ts";
import type { CommitTree, ManifestRequest, RepoService, RepoTreeReader, TreeReadOptions } from "./types.ts";
import { SignatureVerifier } from "./verifier.ts";

/** Reads whole repositories, through the polls and checkouts that their Applications use too. */
export class CachedTreeReader implements RepoTreeReader {
  readonly #deps: RepoDeps;
  readonly #onChange: () => void;
  readonly #scope: AbortController;
  /** The scope that holds the pollers and files of the last read. */
  #lastRead: AbortController | undefined;

  constructor(deps: RepoDeps, onChange: () => void) {
    this.#deps = deps;
    this.#onChange = onChange;
    this.#scope = createChildAbort(deps.scope);
  }

  async browse<T>(
    options: TreeReadOptions,
    work: (open: (revision: RepoRevision) => Promise<CommitTree>) => Promise<T>,
  ): Promise<T> {
    const [last, scope] = [this.#lastRead, createChildAbort(this.#scope.signal)];
    this.#lastRead = scope;
    const refresh = options.refresh && { since: performance.now(), hard: false };
    // A matrix opens one repository for each of its rows, and must see one commit in all.
    const trees = new Map<string, Promise<CommitTree>>();
    const used: Artifact[] = [];
    const reading = createChildAbort(scope.signal);
    const open = (revision: RepoRevision): Promise<CommitTree> => {
      const key = `${revision.repoURL} ${revision.revision}`;
      const tree =
        trees.get(key) ??
        this.#fetch(revision, options, refresh, scope.signal, reading.signal).then(async (files) => {
          used.push(files);
          return { ...(await openCheckoutTree(files.inventory)), commit: files.revision };
        });
      trees.set(key, tree);
      return tree;
    };
    const refuseDamage = async (): Promise<void> => {
      const damage = await findDamageIn(used);
      if (damage) throw createDamageError(damage);
    };
    try {
      return await withScope([options.signal, scope.signal], () => work(open).finally(refuseDamage));
    } finally {
      for (const ended of [reading, last]) ended?.abort(SOURCES_CLOSED);
    }
  }

  close(): void {
    this.#scope.abort(SOURCES_CLOSED);
  }

  async #fetch(
    wanted: RepoRevision,
    options: TreeReadOptions,
    refresh: RefreshRequest | undefined,
    until: AbortSignal,
    reading: AbortSignal,
  ): Promise<Artifact> {
    const { cache, verifier, allowLocalRepos, pollEvery = options.pollEvery } = this.#deps;
    const source = { repoURL: wanted.repoURL, targetRevision: wanted.revision, path: "." };
    const repoSources = [checkRepoSource(source, options.repositories, allowLocalRepos)];
    if (repoSources.some(({ isGit }) => !isGit)) throw new FairleadError("input", "repoURL must be a Git repository.");
    const pollers = cache.acquirePollers(repoSources, until);
    await pollers[0]?.waitForPoll(refresh?.since);
    const resolved = resolveRevisions(repoSources, pollers) ?? SOURCES_CLOSED;
    const onPolled = (): void => {
      if (summarizeRevisions(resolveRevisions(repoSources, pollers) ?? SOURCES_CLOSED) !== summarizeRevisions(resolved))
        this.#onChange();
    };
    pollers[0]?.subscribe({ pollEvery: wanted.pollEvery ?? pollEvery, onPolled }, until);
    if (resolved instanceof FairleadError) throw resolved;
    const [verified] = await verifier.verify(resolved, options.integrity, until, refresh);
    if (!verified) throw SOURCES_CLOSED;
    const files = await cache.open(verified, until, reading, refresh);
    // Damaged files are not handed out again. A generator may read any of them.
    return (await files.findDamage()) ? cache.open(verified, until, reading, refresh) : files;
  }
}

/** So many apps are told of a commit that has not touched them, every so many milliseconds. */
const UNTOUCHED_PACE = { apps: 100, every: 10 };

export interface RepoServiceOptions {
  readonly allowLocalRepos?: boolean;
  /** The time between polls, in milliseconds. It wins over each request's own, and 0 is never. */
  readonly pollEvery?: number;
  /** The time limit for one poll, fetch or render, in milliseconds. Default: 90 s. */
  readonly timeLimit?: number;
  /** The folder of a render server. Default: this process starts the programs that render. */
  readonly renderServer?: string;
  readonly pluginSockets?: string;
  readonly log: Log;
}

export function openRepoService({
  allowLocalRepos = false,
  pollEvery,
  timeLimit = 90_000,
  renderServer,
  pluginSockets,
  log,
}: RepoServiceOptions): RepoService {
  const scope = new AbortController();
  const pool = new RenderPool({ allowLocalRepos, timeLimit, renderServer });
  const cache = new ArtifactCache(pool, log);
  const verifier = new SignatureVerifier(pool);
  const untouchedPace = new PacedLimiter(UNTOUCHED_PACE.apps, UNTOUCHED_PACE.every);
  const deps = {
    cache,
    verifier,
    pool,
    untouchedPace,
    log,
    allowLocalRepos,
    pollEvery,
    pluginSockets,
    scope: scope.signal,
  };
  return {
    subscribe: (onChange) => new PollingSubscription(deps, onChange),
    readOnce: (request, signal) => withScope([signal, scope.signal], (read) => readOnce(request, deps, read.signal)),
    openTreeReader: (onChange) => new CachedTreeReader(deps, onChange),
    follow: (revisions, options, onPolled) => follow(revisions, options, onPolled, deps),
    readCommit: createCommitReader(pool, allowLocalRepos, scope.signal),
    resolveCommit: (commit) => cache.resolveCommit(commit),
    onPush: ({ urls }) => cache.poll(urls),
    close() {
      scope.abort(SOURCES_CLOSED);
      pool.close();
    },
  };
}

async function readOnce(request: ManifestRequest, deps: RepoDeps, scope: AbortSignal): Promise<ManifestResponse> {
  const since = performance.now();
  const repoSources = checkRepoSources(request, deps.allowLocalRepos);
  const pollers = deps.cache.acquirePollers(repoSources, scope);
  await Promise.all(pollers.map((poller) => poller?.waitForPoll(since)));
  const resolved = resolveRevisions(repoSources, pollers) ?? SOURCES_CLOSED;
  if (resolved instanceof FairleadError) throw resolved;
  const refresh = { since, hard: false };
  const verified = await deps.verifier.verify(resolved, request.integrity, scope, refresh);
  return new RenderTask(request, verified, deps, scope, { refresh }).response;
}

async function follow(
  revisions: readonly SourceCommit[],
  { repositories, pollEvery, signal }: TreeReadOptions,
  onPolled: () => void,
  deps: RepoDeps,
): Promise<void> {
  const since = performance.now();
  const allowed = revisions.flatMap(({ repoURL, revision }) => {
    try {
      return checkRepoSource({ repoURL, targetRevision: revision, path: "." }, repositories, deps.allowLocalRepos);
    } catch (error) {
      if (error instanceof FairleadError) return [];
      throw error;
    }
  });
  const pollers = deps.cache.acquirePollers(
    allowed.filter(({ isGit }) => isGit),
    signal,
  );
  for (const poller of pollers) poller?.subscribe({ pollEvery: deps.pollEvery ?? pollEvery, onPolled }, signal);
  await raceAbort(Promise.all(pollers.map((poller) => poller?.waitForPoll(since))), signal);
}
