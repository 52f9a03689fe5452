import type { Revision } from "../../appset/world.ts";
import { FairleadError } from "../../resource/errors.ts";
import { reportDamage } from "../../source/render/inventory.ts";
import { treeOfCheckout } from "../../source/tree.ts";
import { originOf } from "./origins.ts";
import type { Means } from "./rendering.ts";
import { during, ENDED, lifeWithin } from "./sharing.ts";
import type { BrowseOptions, Browser, CommitTree } from "./sources.ts";
import { type Files, findDamageIn, pinsOf, type Refresh } from "./stock.ts";
import { summaryOf } from "./subscription.ts";

/** Reads whole repositories, through the polls and checkouts that their Applications use too. */
export class TreeBrowser implements Browser {
  readonly #means: Means;
  readonly #onChange: () => void;
  readonly #life: AbortController;
  /** Holds the feeds and files of the last visit. */
  #visit: AbortController | undefined;

  constructor(means: Means, onChange: () => void) {
    this.#means = means;
    this.#onChange = onChange;
    this.#life = lifeWithin(means.life);
  }

  async browse<T>(
    options: BrowseOptions,
    work: (open: (revision: Revision) => Promise<CommitTree>) => Promise<T>,
  ): Promise<T> {
    const [last, visit] = [this.#visit, lifeWithin(this.#life.signal)];
    this.#visit = visit;
    const refresh = options.refresh && { since: performance.now(), hard: false };
    // A matrix opens one repository for each of its rows, and must see one commit in all.
    const trees = new Map<string, Promise<CommitTree>>();
    const used: Files[] = [];
    const open = (revision: Revision): Promise<CommitTree> => {
      const key = `${revision.repoURL} ${revision.revision}`;
      const tree =
        trees.get(key) ??
        this.#fetch(revision, options, refresh, visit.signal).then(async (files) => {
          used.push(files);
          return { ...(await treeOfCheckout(files.inventory)), commit: files.revision };
        });
      trees.set(key, tree);
      return tree;
    };
    const refuseDamage = async (): Promise<void> => {
      const damage = await findDamageIn(used);
      if (damage) throw reportDamage(damage);
    };
    try {
      return await during([options.signal, visit.signal], () => work(open).finally(refuseDamage));
    } finally {
      last?.abort(ENDED);
    }
  }

  close(): void {
    this.#life.abort(ENDED);
  }

  async #fetch(
    wanted: Revision,
    options: BrowseOptions,
    refresh: Refresh | undefined,
    until: AbortSignal,
  ): Promise<Files> {
    const { stock, allowLocalRepos, pollEvery = options.pollEvery } = this.#means;
    const source = { repoURL: wanted.repoURL, targetRevision: wanted.revision, path: "." };
    const origins = [originOf(source, options.repositories, allowLocalRepos)];
    if (origins[0]?.isChart) throw new FairleadError("input", "repoURL must be a Git repository.");
    const feeds = stock.feedsOf(origins, until);
    await feeds[0]?.answered(refresh?.since);
    const pinned = pinsOf(origins, feeds) ?? ENDED;
    const onAnswer = (): void => {
      if (summaryOf(pinsOf(origins, feeds) ?? ENDED) !== summaryOf(pinned)) this.#onChange();
    };
    feeds[0]?.follow({ pollEvery: wanted.pollEvery ?? pollEvery, onAnswer }, until);
    if (pinned instanceof FairleadError) throw pinned;
    const [files] = await stock.readWhole(pinned, until, refresh, async (whole) => whole);
    if (!files) throw ENDED;
    return files;
  }
}
