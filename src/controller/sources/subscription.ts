import { onAbort, unlessAborted } from "../../cluster/abort.ts";
import { FairleadError, messageOf } from "../../resource/errors.ts";
import { digestOf } from "../../resource/json.ts";
import { type Origin, originsOf } from "./origins.ts";
import { type Means, Rendering } from "./rendering.ts";
import { during, ENDED, lifeWithin } from "./sharing.ts";
import type { Desired, ReadOptions, Recipe, Subscription } from "./sources.ts";
import { type Feeds, type Pinned, pinsOf, type Refresh } from "./stock.ts";
import { backOff } from "./turns.ts";

interface Following {
  readonly key: string;
  readonly life: AbortController;
  readonly origins: readonly Origin[];
  readonly feeds: Feeds;
  /** The revisions, or the error, that the subscriber knows of. */
  seen?: string;
  /** Reads that are waiting for the feeds, and will see their answers by themselves. */
  waiting: number;
}

interface Attempt {
  /** Of the recipe alone, and of that with its revisions. */
  readonly recipeKey: string;
  readonly key: string;
  readonly life: AbortController;
  readonly rendering: Rendering;
  /** A failure stands until its retry is due. */
  state: "standing" | "failed" | "due";
}

export class SourceSubscription implements Subscription {
  readonly #means: Means;
  readonly #onChange: () => void;
  readonly #life: AbortController;
  #following: Following | undefined;
  #attempt: Attempt | undefined;
  /** What has been replaced. It ends when no read is under way, by when its successor holds whatever they share. */
  #retired: AbortController[] = [];
  #reads = 0;
  #failures = 0;
  #retry: NodeJS.Timeout | undefined;

  constructor(means: Means, onChange: () => void) {
    this.#means = means;
    this.#onChange = onChange;
    this.#life = lifeWithin(means.life);
    onAbort(this.#life.signal, () => this.#calm());
  }

  async read(recipe: Recipe, { refresh, signal }: ReadOptions): Promise<Desired> {
    const asked = refresh && { since: performance.now(), hard: refresh === "hard" };
    this.#reads++;
    try {
      return await during([signal, this.#life.signal], (life) => this.#read(recipe, asked, life.signal));
    } finally {
      if (--this.#reads === 0) for (const life of this.#retired.splice(0)) life.abort(ENDED);
    }
  }

  close(): void {
    this.#life.abort(ENDED);
  }

  async #read(recipe: Recipe, refresh: Refresh | undefined, signal: AbortSignal): Promise<Desired> {
    const following = this.#follow(recipe);
    const { origins, feeds } = following;
    following.waiting++;
    try {
      await unlessAborted(Promise.all(feeds.map((feed) => feed?.answered(refresh?.since))), signal);
    } finally {
      following.waiting--;
    }
    const pinned = pinsOf(origins, feeds) ?? ENDED;
    following.seen = summaryOf(pinned);
    if (pinned instanceof FairleadError) {
      this.#retryLater();
      throw pinned;
    }
    const { name, namespace, project, config } = recipe;
    const sources = origins.map(({ source, key }) => [source, key]);
    const parts = [name, namespace, project, config.kustomizeBuildOptions, sources, recipe.generatePaths];
    const recipeKey = digestOf([...parts, recipe.patches, recipe.releaseOptions]);
    const key = `${recipeKey} ${following.seen}`;
    const last = this.#attempt;
    const mayStand =
      last?.key === key && !refresh?.hard && last.state !== "due" && !(refresh && last.state === "failed");
    const stands = mayStand && (await last.rendering.holdsFor(recipe));
    signal.throwIfAborted();
    const attempt = stands && last === this.#attempt ? last : this.#begin({ recipeKey, key }, recipe, pinned, refresh);
    const desired = await attempt.rendering.desired;
    this.#calm();
    return desired;
  }

  #follow(recipe: Recipe): Following {
    const { stock, allowLocalRepos, pollEvery = recipe.config.pollEvery } = this.#means;
    const last = this.#following;
    let origins: Origin[];
    try {
      origins = originsOf(recipe, allowLocalRepos);
    } catch (error) {
      // Only another recipe can mend this, and the last one's repositories may no longer be permitted.
      this.#retire(last, this.#attempt);
      this.#following = this.#attempt = undefined;
      this.#calm();
      throw error;
    }
    const key = digestOf([pollEvery, origins.map((origin) => [origin.key, origin.source])]);
    if (last?.key === key) return last;
    this.#retire(last);
    const life = lifeWithin(this.#life.signal);
    const following = { key, life, origins, feeds: stock.feedsOf(origins, life.signal), waiting: 0 };
    const follower = { pollEvery, onAnswer: () => this.#notice(following) };
    for (const feed of new Set(following.feeds)) feed?.follow(follower, life.signal);
    this.#following = following;
    return following;
  }

  #notice(following: Following): void {
    if (following !== this.#following || following.waiting > 0) return;
    const pinned = pinsOf(following.origins, following.feeds);
    if (pinned === undefined || summaryOf(pinned) === following.seen) return;
    following.seen = summaryOf(pinned);
    this.#tell();
  }

  #begin(
    keys: Pick<Attempt, "recipeKey" | "key">,
    recipe: Recipe,
    pinned: readonly Pinned[],
    refresh: Refresh | undefined,
  ): Attempt {
    const last = this.#attempt;
    if (keys.key !== last?.key) this.#calm();
    this.#retire(last);
    const earlier = last?.recipeKey === keys.recipeKey && !refresh?.hard ? last.rendering : undefined;
    const life = lifeWithin(this.#life.signal);
    const rendering = new Rendering(recipe, pinned, this.#means, life.signal, { refresh, earlier });
    const attempt: Attempt = { ...keys, life, rendering, state: "standing" };
    rendering.desired.catch(() => {
      attempt.state = "failed";
      if (attempt === this.#attempt) this.#retryLater();
    });
    this.#attempt = attempt;
    return attempt;
  }

  /** It asks the repositories first, since what was missing may have been pushed after the last poll. */
  #retryLater(): void {
    if (this.#retry || this.#life.signal.aborted) return;
    const failedAt = performance.now();
    const retry = setTimeout(
      async () => {
        await Promise.all(this.#following?.feeds.map((feed) => feed?.answered(failedAt)) ?? []);
        if (this.#retry !== retry) return;
        this.#retry = undefined;
        if (this.#attempt?.state === "failed") this.#attempt.state = "due";
        this.#tell();
      },
      backOff(++this.#failures),
    );
    this.#retry = retry;
  }

  #calm(): void {
    clearTimeout(this.#retry);
    this.#retry = undefined;
    this.#failures = 0;
  }

  #retire(...replaced: readonly (Following | Attempt | undefined)[]): void {
    for (const each of replaced) if (each) this.#retired.push(each.life);
  }

  /** One subscriber's fault must not keep the news from the rest. */
  #tell(): void {
    try {
      this.#onChange();
    } catch (error) {
      this.#means.log({ level: "error", message: `A change of the sources was not handled: ${messageOf(error)}` });
    }
  }
}

export function summaryOf(pinned: readonly Pinned[] | FairleadError): string {
  return pinned instanceof FairleadError ? pinned.message : pinned.map(({ pin }) => pin.revision).join(" ");
}
