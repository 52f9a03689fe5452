/** The controller's counterpart of Argo CD's repo-server: it polls, fetches and renders for all Applications and sets. */
import type { RepoRevision } from "../../argo/appset/generators/params.ts";
import { FairleadError } from "../../core/errors.ts";
import { createDamageError } from "../../source/fetch/inventory.ts";
import { openCheckoutTree } from "../../source/fetch/tree.ts";
import type { ManifestResponse } from "../../source/generate.ts";
import { checkRepoSource, checkRepoSources } from "../../source/resolve.ts";
import { RenderPool } from "../../source/workspace/pool.ts";
import { createScope, SOURCES_CLOSED, withScope } from "../../source/workspace/scope.ts";
import type { Log } from "../options.ts";
import { type Artifact, ArtifactCache, findDamageIn, type RefreshRequest, resolveRevisions } from "./artifacts.ts";
import { RenderTask, type RepoDeps } from "./render-task.ts";
import { PollingSubscription, summarizeRevisions } from "./subscription.ts";
import type { CommitTree, ManifestRequest, RepoService, RepoTreeReader, TreeReadOptions } from "./types.ts";

/** Reads whole repositories, through the polls and checkouts that their Applications use too. */
export class CachedTreeReader implements RepoTreeReader {
  readonly #deps: RepoDeps;
  readonly #onChange: () => void;
  readonly #scope: AbortController;
  /** Holds the feeds and files of the last visit. */
  #lastRead: AbortController | undefined;

  constructor(means: RepoDeps, onChange: () => void) {
    this.#deps = means;
    this.#onChange = onChange;
    this.#scope = createScope(means.life);
  }

  async browse<T>(
    options: TreeReadOptions,
    work: (open: (revision: RepoRevision) => Promise<CommitTree>) => Promise<T>,
  ): Promise<T> {
    const [last, visit] = [this.#lastRead, createScope(this.#scope.signal)];
    this.#lastRead = visit;
    const refresh = options.refresh && { since: performance.now(), hard: false };
    // A matrix opens one repository for each of its rows, and must see one commit in all.
    const trees = new Map<string, Promise<CommitTree>>();
    const used: Artifact[] = [];
    const open = (revision: RepoRevision): Promise<CommitTree> => {
      const key = `${revision.repoURL} ${revision.revision}`;
      const tree =
        trees.get(key) ??
        this.#fetch(revision, options, refresh, visit.signal).then(async (files) => {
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
      return await withScope([options.signal, visit.signal], () => work(open).finally(refuseDamage));
    } finally {
      last?.abort(SOURCES_CLOSED);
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
  ): Promise<Artifact> {
    const { stock, allowLocalRepos, pollEvery = options.pollEvery } = this.#deps;
    const source = { repoURL: wanted.repoURL, targetRevision: wanted.revision, path: "." };
    const origins = [checkRepoSource(source, options.repositories, allowLocalRepos)];
    if (origins[0]?.isChart) throw new FairleadError("input", "repoURL must be a Git repository.");
    const feeds = stock.acquirePollers(origins, until);
    await feeds[0]?.waitForPoll(refresh?.since);
    const pinned = resolveRevisions(origins, feeds) ?? SOURCES_CLOSED;
    const onAnswer = (): void => {
      if (summarizeRevisions(resolveRevisions(origins, feeds) ?? SOURCES_CLOSED) !== summarizeRevisions(pinned))
        this.#onChange();
    };
    feeds[0]?.subscribe({ pollEvery: wanted.pollEvery ?? pollEvery, onAnswer }, until);
    if (pinned instanceof FairleadError) throw pinned;
    const [files] = await stock.readIntact(pinned, until, refresh, async (whole) => whole);
    if (!files) throw SOURCES_CLOSED;
    return files;
  }
}

export interface RepoServiceOptions {
  readonly allowLocalRepos?: boolean;
  /** In milliseconds. It wins over each recipe's own, and 0 is never. */
  readonly pollEvery?: number;
  /** For one poll, fetch or render, in milliseconds. Default: 90 s. */
  readonly timeLimit?: number;
  readonly log: Log;
}

export function openRepoService({
  allowLocalRepos = false,
  pollEvery,
  timeLimit = 90_000,
  log,
}: RepoServiceOptions): RepoService {
  const life = new AbortController();
  const workshop = new RenderPool({ allowLocalRepos, timeLimit });
  const stock = new ArtifactCache(workshop, log);
  const means = { stock, workshop, log, allowLocalRepos, pollEvery, life: life.signal };
  return {
    subscribe: (onChange) => new PollingSubscription(means, onChange),
    readOnce: (recipe, signal) => withScope([signal, life.signal], (read) => readOnce(recipe, means, read.signal)),
    browser: (onChange) => new CachedTreeReader(means, onChange),
    pushed: ({ urls }) => stock.poll(urls),
    close() {
      life.abort(SOURCES_CLOSED);
      workshop.close();
    },
  };
}

async function readOnce(recipe: ManifestRequest, means: RepoDeps, life: AbortSignal): Promise<ManifestResponse> {
  const since = performance.now();
  const origins = checkRepoSources(recipe, means.allowLocalRepos);
  const feeds = means.stock.acquirePollers(origins, life);
  await Promise.all(feeds.map((feed) => feed?.waitForPoll(since)));
  const pinned = resolveRevisions(origins, feeds) ?? SOURCES_CLOSED;
  if (pinned instanceof FairleadError) throw pinned;
  return new RenderTask(recipe, pinned, means, life, { refresh: { since, hard: false } }).desired;
}
