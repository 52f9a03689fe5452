import { FairleadError } from "../../resource/errors.ts";
import type { Log } from "../log.ts";
import { TreeBrowser } from "./browser.ts";
import { originsOf } from "./origins.ts";
import { type Means, Rendering } from "./rendering.ts";
import { during, ENDED } from "./sharing.ts";
import type { Desired, Recipe, Sources } from "./sources.ts";
import { pinsOf, Stock } from "./stock.ts";
import { SourceSubscription } from "./subscription.ts";
import { Workshop } from "./workshop.ts";

export interface SourcesOptions {
  readonly allowLocalRepos?: boolean;
  /** In milliseconds. It wins over each recipe's own, and 0 is never. */
  readonly pollEvery?: number;
  /** For one poll, fetch or render, in milliseconds. Default: 90 s. */
  readonly timeLimit?: number;
  readonly log: Log;
}

export function openSources({ allowLocalRepos = false, pollEvery, timeLimit = 90_000, log }: SourcesOptions): Sources {
  const life = new AbortController();
  const workshop = new Workshop({ allowLocalRepos, timeLimit });
  const stock = new Stock(workshop, log);
  const means = { stock, workshop, log, allowLocalRepos, pollEvery, life: life.signal };
  return {
    subscribe: (onChange) => new SourceSubscription(means, onChange),
    readOnce: (recipe, signal) => during([signal, life.signal], (read) => readOnce(recipe, means, read.signal)),
    browser: (onChange) => new TreeBrowser(means, onChange),
    pushed: ({ urls }) => stock.poll(urls),
    close() {
      life.abort(ENDED);
      workshop.close();
    },
  };
}

async function readOnce(recipe: Recipe, means: Means, life: AbortSignal): Promise<Desired> {
  const since = performance.now();
  const origins = originsOf(recipe, means.allowLocalRepos);
  const feeds = means.stock.feedsOf(origins, life);
  await Promise.all(feeds.map((feed) => feed?.answered(since)));
  const pinned = pinsOf(origins, feeds) ?? ENDED;
  if (pinned instanceof FairleadError) throw pinned;
  return new Rendering(recipe, pinned, means, life, { refresh: { since, hard: false } }).desired;
}
