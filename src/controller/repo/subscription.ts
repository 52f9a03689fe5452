import { onAbort, raceAbort } from "../../core/abort.ts";
import { computeDelay } from "../../core/backoff.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { toDigest } from "../../core/json.ts";
import type { ManifestResponse } from "../../source/generate.ts";
import { checkRepoSources, type RepoSource } from "../../source/resolve.ts";
import { FAILURE_BACKOFF } from "../../source/workspace/limiter.ts";
import { createScope, SOURCES_CLOSED, withScope } from "../../source/workspace/scope.ts";
import { type RefreshRequest, type ResolvedSource, resolveRevisions, type SourcePollers } from "./artifacts.ts";
import { RenderTask, type RepoDeps } from "./render-task.ts";
import type { ManifestRequest, RepoReadOptions, RepoSubscription } from "./types.ts";

interface PollState {
  readonly key: string;
  readonly life: AbortController;
  readonly origins: readonly RepoSource[];
  readonly feeds: SourcePollers;
  /** The revisions, or the error, that the subscriber knows of. */
  seen?: string;
  /** Reads that are waiting for the feeds, and will see their answers by themselves. */
  waiting: number;
}

interface RenderAttempt {
  /** Of the recipe alone, and of that with its revisions. */
  readonly recipeKey: string;
  readonly key: string;
  readonly life: AbortController;
  readonly rendering: RenderTask;
  /** A failure stands until its retry is due. */
  state: "standing" | "failed" | "due";
}

export class PollingSubscription implements RepoSubscription {
  readonly #deps: RepoDeps;
  readonly #onChange: () => void;
  readonly #scope: AbortController;
  #polls: PollState | undefined;
  #attempt: RenderAttempt | undefined;
  /** What has been replaced. It ends when no read is under way, by when its successor holds whatever they share. */
  #retired: AbortController[] = [];
  #reads = 0;
  #failures = 0;
  #retry: NodeJS.Timeout | undefined;

  constructor(means: RepoDeps, onChange: () => void) {
    this.#deps = means;
    this.#onChange = onChange;
    this.#scope = createScope(means.life);
    onAbort(this.#scope.signal, () => this.#resetRetry());
  }

  async read(recipe: ManifestRequest, { refresh, signal }: RepoReadOptions): Promise<ManifestResponse> {
    const asked = refresh && { since: performance.now(), hard: refresh === "hard" };
    this.#reads++;
    try {
      return await withScope([signal, this.#scope.signal], (life) => this.#read(recipe, asked, life.signal));
    } finally {
      if (--this.#reads === 0) for (const life of this.#retired.splice(0)) life.abort(SOURCES_CLOSED);
    }
  }

  close(): void {
    this.#scope.abort(SOURCES_CLOSED);
  }

  async #read(
    recipe: ManifestRequest,
    refresh: RefreshRequest | undefined,
    signal: AbortSignal,
  ): Promise<ManifestResponse> {
    const following = this.#subscribe(recipe);
    const { origins, feeds } = following;
    following.waiting++;
    try {
      await raceAbort(Promise.all(feeds.map((feed) => feed?.waitForPoll(refresh?.since))), signal);
    } finally {
      following.waiting--;
    }
    const pinned = resolveRevisions(origins, feeds) ?? SOURCES_CLOSED;
    following.seen = summarizeRevisions(pinned);
    if (pinned instanceof FairleadError) {
      this.#retryLater();
      throw pinned;
    }
    const { name, namespace, project, config } = recipe;
    const sources = origins.map(({ source, key }) => [source, key]);
    const parts = [name, namespace, project, config.kustomizeBuildOptions, sources, recipe.generatePaths];
    const recipeKey = toDigest([...parts, recipe.patches, recipe.releaseOptions]);
    const key = `${recipeKey} ${following.seen}`;
    const last = this.#attempt;
    const mayStand =
      last?.key === key && !refresh?.hard && last.state !== "due" && !(refresh && last.state === "failed");
    const stands = mayStand && (await last.rendering.isValidFor(recipe));
    signal.throwIfAborted();
    const attempt =
      stands && last === this.#attempt ? last : this.#startRender({ recipeKey, key }, recipe, pinned, refresh);
    const desired = await attempt.rendering.desired;
    this.#resetRetry();
    return desired;
  }

  #subscribe(recipe: ManifestRequest): PollState {
    const { stock, allowLocalRepos, pollEvery = recipe.config.pollEvery } = this.#deps;
    const last = this.#polls;
    let origins: RepoSource[];
    try {
      origins = checkRepoSources(recipe, allowLocalRepos);
    } catch (error) {
      // Only another recipe can mend this, and the last one's repositories may no longer be permitted.
      this.#retire(last, this.#attempt);
      this.#polls = this.#attempt = undefined;
      this.#resetRetry();
      throw error;
    }
    const key = toDigest([pollEvery, origins.map((origin) => [origin.key, origin.source])]);
    if (last?.key === key) return last;
    this.#retire(last);
    const life = createScope(this.#scope.signal);
    const following = { key, life, origins, feeds: stock.acquirePollers(origins, life.signal), waiting: 0 };
    const follower = { pollEvery, onAnswer: () => this.#onPolled(following) };
    for (const feed of new Set(following.feeds)) feed?.subscribe(follower, life.signal);
    this.#polls = following;
    return following;
  }

  #onPolled(following: PollState): void {
    if (following !== this.#polls || following.waiting > 0) return;
    const pinned = resolveRevisions(following.origins, following.feeds);
    if (pinned === undefined || summarizeRevisions(pinned) === following.seen) return;
    following.seen = summarizeRevisions(pinned);
    this.#notify();
  }

  #startRender(
    keys: Pick<RenderAttempt, "recipeKey" | "key">,
    recipe: ManifestRequest,
    pinned: readonly ResolvedSource[],
    refresh: RefreshRequest | undefined,
  ): RenderAttempt {
    const last = this.#attempt;
    if (keys.key !== last?.key) this.#resetRetry();
    this.#retire(last);
    const earlier = last?.recipeKey === keys.recipeKey && !refresh?.hard ? last.rendering : undefined;
    const life = createScope(this.#scope.signal);
    const rendering = new RenderTask(recipe, pinned, this.#deps, life.signal, { refresh, earlier });
    const attempt: RenderAttempt = { ...keys, life, rendering, state: "standing" };
    rendering.desired.catch(() => {
      attempt.state = "failed";
      if (attempt === this.#attempt) this.#retryLater();
    });
    this.#attempt = attempt;
    return attempt;
  }

  /** It asks the repositories first, since what was missing may have been pushed after the last poll. */
  #retryLater(): void {
    if (this.#retry || this.#scope.signal.aborted) return;
    const failedAt = performance.now();
    const retry = setTimeout(
      async () => {
        await Promise.all(this.#polls?.feeds.map((feed) => feed?.waitForPoll(failedAt)) ?? []);
        if (this.#retry !== retry) return;
        this.#retry = undefined;
        if (this.#attempt?.state === "failed") this.#attempt.state = "due";
        this.#notify();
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

  #retire(...replaced: readonly (PollState | RenderAttempt | undefined)[]): void {
    for (const each of replaced) if (each) this.#retired.push(each.life);
  }

  /** One subscriber's fault must not keep the news from the rest. */
  #notify(): void {
    try {
      this.#onChange();
    } catch (error) {
      this.#deps.log({ level: "error", message: `A change of the sources was not handled: ${getMessage(error)}` });
    }
  }
}

export function summarizeRevisions(pinned: readonly ResolvedSource[] | FairleadError): string {
  return pinned instanceof FairleadError ? pinned.message : pinned.map(({ pin }) => pin.revision).join(" ");
}
