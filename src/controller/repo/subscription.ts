/** Keeps one Application's manifests current as its repositories move, and retries what fails. */
import { listTargetRevisions, type SourceCommit } from "../../argo/api/progress.ts";
import { createChildAbort, onAbort, raceAbort } from "../../core/abort.ts";
import { computeDelay } from "../../core/backoff.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { toDigest } from "../../core/json.ts";
import type { ManifestResponse } from "../../source/generate.ts";
import { checkRepoSources, type RepoSource } from "../../source/resolve.ts";
import { FAILURE_BACKOFF } from "../../source/workspace/limiter.ts";
import { SOURCES_CLOSED, withScope } from "../../source/workspace/scope.ts";
import { type RefreshRequest, resolveRevisions, type SourcePollers } from "./artifacts.ts";
import type { ArtifactListing, ResolvedSource } from "./fetch.ts";
import { RenderTask, type RenderTaskOptions, type RepoDeps } from "./render-task.ts";
import type { ManifestRequest, RepoReadOptions, RepoSubscription, SourcesChange } from "./types.ts";

interface PollState {
  readonly key: string;
  readonly scope: AbortController;
  readonly repoSources: readonly RepoSource[];
  readonly pollers: SourcePollers;
  /** The revisions, or the error, that the subscriber knows of. */
  seen?: string;
  /** How many reads are waiting for the pollers. They will see the results by themselves. */
  waiting: number;
}

interface RenderAttempt {
  /** The digests of the request alone, and of the request with its revisions. */
  readonly requestKey: string;
  readonly key: string;
  readonly scope: AbortController;
  readonly task: RenderTask;
  readonly revisions: readonly string[];
  /** Whether the render has failed. A failure stands until its retry is due. */
  state: "current" | "failed" | "due";
}

export class PollingSubscription implements RepoSubscription {
  readonly #deps: RepoDeps;
  readonly #onChange: (change: SourcesChange) => void;
  readonly #scope: AbortController;
  #polls: PollState | undefined;
  #attempt: RenderAttempt | undefined;
  /** The scope that holds the reports on signatures of the last read, if the project demanded any. */
  #verification: { readonly scope: AbortController } | undefined;
  /**
   * The scopes of what has been replaced. They end when no read is under way, by when their successors hold whatever
   * they share.
   */
  #retired: AbortController[] = [];
  #reads = 0;
  /** How often a poll has found other revisions. */
  #moves = 0;
  #failures = 0;
  #retry: NodeJS.Timeout | undefined;

  constructor(deps: RepoDeps, onChange: (change: SourcesChange) => void) {
    this.#deps = deps;
    this.#onChange = onChange;
    this.#scope = createChildAbort(deps.scope);
    onAbort(this.#scope.signal, () => this.#resetRetry());
  }

  async read(request: ManifestRequest, options: RepoReadOptions): Promise<ManifestResponse> {
    const { refresh, signal } = options;
    const asked = refresh && { since: performance.now(), hard: refresh === "hard" };
    this.#reads++;
    try {
      return await withScope([signal, this.#scope.signal], (scope) =>
        this.#read(request, asked, { ...options, signal: scope.signal }),
      );
    } finally {
      if (--this.#reads === 0) for (const scope of this.#retired.splice(0)) scope.abort(SOURCES_CLOSED);
    }
  }

  poll(): void {
    for (const poller of this.#polls?.pollers ?? []) void poller?.waitForPoll(performance.now());
  }

  close(): void {
    this.#scope.abort(SOURCES_CLOSED);
  }

  async #read(
    request: ManifestRequest,
    refresh: RefreshRequest | undefined,
    { signal, onResolved, trustsWatches }: RepoReadOptions,
  ): Promise<ManifestResponse> {
    const polls = this.#subscribe(request);
    const { repoSources, pollers } = polls;
    polls.waiting++;
    try {
      await raceAbort(Promise.all(pollers.map((poller) => poller?.waitForPoll(refresh?.since))), signal);
    } finally {
      polls.waiting--;
    }
    const resolved = resolveRevisions(repoSources, pollers) ?? SOURCES_CLOSED;
    polls.seen = summarizeRevisions(resolved);
    if (resolved instanceof FairleadError) {
      this.#retryLater();
      throw resolved;
    }
    onResolved?.(resolved.flatMap(toSourceCommit));
    const verified = await this.#verify(request, resolved, refresh, signal);
    const { name, namespace, project, config } = request;
    const sources = repoSources.map(({ source, key }) => [source, key]);
    const parts = [
      name,
      request.instanceName,
      namespace,
      project,
      config.kustomizeBuildOptions,
      sources,
      request.generatePaths,
    ];
    const requestKey = toDigest([
      ...parts,
      request.patches,
      request.releaseOptions,
      request.valuesFrom,
      request.limits,
    ]);
    const key = `${requestKey} ${summarizeRevisions(verified)}`;
    const last = this.#attempt;
    const mayReuse =
      last?.key === key && !refresh?.hard && last.state !== "due" && !(refresh && last.state === "failed");
    const isReusable = mayReuse && (await last.task.isValidFor(request, trustsWatches));
    signal.throwIfAborted();
    const attempt =
      isReusable && last === this.#attempt
        ? last
        : this.#startRender({ requestKey, key }, request, verified, { refresh, trustsWatches });
    const response = await attempt.task.response;
    this.#resetRetry();
    return response;
  }

  /** Verifies signatures. It comes before any render is begun or reused, so that no render stands in for a verdict. */
  async #verify(
    { integrity }: ManifestRequest,
    resolved: readonly ResolvedSource[],
    refresh: RefreshRequest | undefined,
    signal: AbortSignal,
  ): Promise<readonly ResolvedSource[]> {
    this.#retire(this.#verification);
    const scope = createChildAbort(this.#scope.signal);
    this.#verification = { scope };
    try {
      const verified = await raceAbort(this.#deps.verifier.verify(resolved, integrity, scope.signal, refresh), signal);
      if (verified.every((each, index) => each === resolved[index]) && this.#verification?.scope === scope) {
        scope.abort(SOURCES_CLOSED);
        this.#verification = undefined;
      }
      return verified;
    } catch (error) {
      if (!signal.aborted) this.#retryLater();
      throw error;
    }
  }

  #subscribe(request: ManifestRequest): PollState {
    const { cache, allowLocalRepos, pollEvery = request.config.pollEvery } = this.#deps;
    const last = this.#polls;
    let repoSources: RepoSource[];
    try {
      repoSources = checkRepoSources(request, allowLocalRepos);
    } catch (error) {
      // Only another request can mend this, and the last one's repositories may no longer be permitted.
      this.#retire(last, this.#attempt, this.#verification);
      this.#polls = this.#attempt = this.#verification = undefined;
      this.#resetRetry();
      throw error;
    }
    const key = toDigest([pollEvery, repoSources.map((repoSource) => [repoSource.key, repoSource.source])]);
    if (last?.key === key) return last;
    this.#retire(last);
    const scope = createChildAbort(this.#scope.signal);
    const polls = { key, scope, repoSources, pollers: cache.acquirePollers(repoSources, scope.signal), waiting: 0 };
    const subscriber = { pollEvery, onPolled: () => this.#onPolled(polls) };
    for (const poller of new Set(polls.pollers)) poller?.subscribe(subscriber, scope.signal);
    this.#polls = polls;
    return polls;
  }

  #onPolled(polls: PollState): void {
    if (polls !== this.#polls || polls.waiting > 0) return;
    const resolved = resolveRevisions(polls.repoSources, polls.pollers);
    if (resolved === undefined || summarizeRevisions(resolved) === polls.seen) return;
    polls.seen = summarizeRevisions(resolved);
    void this.#reportMove(polls, resolved);
  }

  async #reportMove(polls: PollState, resolved: readonly ResolvedSource[] | FairleadError): Promise<void> {
    const move = ++this.#moves;
    const attempt = this.#attempt;
    const untouched =
      !(resolved instanceof FairleadError) && (await this.#isUntouchedBy(resolved)) ? resolved : undefined;
    if (untouched) await this.#deps.untouchedPace.enter(undefined);
    // A later commit has its own word, and has ended the fetch of this one.
    if (move !== this.#moves || polls !== this.#polls || this.#scope.signal.aborted) return;
    this.#notify({ sameManifestsAt: attempt === this.#attempt ? untouched?.flatMap(toSourceCommit) : undefined });
  }

  /** Whether new commits have left the last render's inputs alone. It looks at their listings, which all apps share. */
  async #isUntouchedBy(resolved: readonly ResolvedSource[]): Promise<boolean> {
    const attempt = this.#attempt;
    // Nothing is checked out of a commit whose signature has yet to be verified.
    if (attempt?.state !== "current" || this.#verification) return false;
    const listings: (ArtifactListing | undefined)[] = [];
    for (const [index, each] of resolved.entries()) {
      const hasMoved = each.target.revision !== attempt.revisions[index];
      const listing = hasMoved ? await this.#deps.cache.prefetchListing(each) : undefined;
      if (hasMoved && !listing) return false;
      listings.push(listing);
    }
    return attempt.task.isUntouchedBy(listings);
  }

  #startRender(
    keys: Pick<RenderAttempt, "requestKey" | "key">,
    request: ManifestRequest,
    resolved: readonly ResolvedSource[],
    options: RenderTaskOptions,
  ): RenderAttempt {
    const last = this.#attempt;
    if (keys.key !== last?.key) this.#resetRetry();
    this.#retire(last);
    const earlier = last?.requestKey === keys.requestKey && !options.refresh?.hard ? last.task : undefined;
    const scope = createChildAbort(this.#scope.signal);
    const task = new RenderTask(request, resolved, this.#deps, scope.signal, { ...options, earlier });
    const revisions = resolved.map(({ target }) => target.revision);
    const attempt: RenderAttempt = { ...keys, scope, task, revisions, state: "current" };
    task.response.catch(() => {
      attempt.state = "failed";
      if (attempt === this.#attempt) this.#retryLater();
    });
    this.#attempt = attempt;
    return attempt;
  }

  /**
   * Schedules another try. It asks the repositories first, since what was missing may have been pushed after the last
   * poll.
   */
  #retryLater(): void {
    if (this.#retry || this.#scope.signal.aborted) return;
    const failedAt = performance.now();
    const retry = setTimeout(
      async () => {
        await Promise.all(this.#polls?.pollers.map((poller) => poller?.waitForPoll(failedAt)) ?? []);
        if (this.#retry !== retry) return;
        this.#retry = undefined;
        if (this.#attempt?.state === "failed") this.#attempt.state = "due";
        this.#notify({});
      },
      computeDelay(++this.#failures, FAILURE_BACKOFF),
    );
    this.#retry = retry;
  }

  #resetRetry(): void {
    clearTimeout(this.#retry);
    this.#retry = undefined;
    this.#failures = 0;
  }

  #retire(...replaced: readonly ({ readonly scope: AbortController } | undefined)[]): void {
    for (const each of replaced) if (each) this.#retired.push(each.scope);
  }

  /** Calls `onChange`. One subscriber's error must not keep a change from the rest. */
  #notify(change: SourcesChange): void {
    try {
      this.#onChange(change);
    } catch (error) {
      this.#deps.log({ level: "error", message: `A change of the sources was not handled: ${getMessage(error)}` });
    }
  }
}

export function summarizeRevisions(resolved: readonly ResolvedSource[] | FairleadError): string {
  return resolved instanceof FairleadError ? resolved.message : resolved.map(({ target }) => target.revision).join(" ");
}

function toSourceCommit({ repoSource, target }: ResolvedSource): SourceCommit[] {
  return !repoSource.isGit
    ? []
    : listTargetRevisions([repoSource.source]).map((each) => ({ ...each, id: target.revision }));
}
