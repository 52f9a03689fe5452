import type { Revision } from "../../appset/world.ts";
import { FairleadError } from "../../resource/errors.ts";
import { treeAt } from "../../source/tree.ts";
import { originOf } from "./origins.ts";
import type { Means } from "./rendering.ts";
import { during, ENDED, lifeWithin } from "./sharing.ts";
import type { BrowseOptions, Browser, CommitTree } from "./sources.ts";
import { pinsOf, type Refresh } from "./stock.ts";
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
    const open = (revision: Revision): Promise<CommitTree> => {
      const key = `${revision.repoURL} ${revision.revision}`;
      const tree = trees.get(key) ?? this.#open(revision, options, refresh, visit.signal);
      trees.set(key, tree);
      return tree;
    };
    try {
      return await during([options.signal, visit.signal], () => work(open));
    } finally {
      last?.abort(ENDED);
    }
  }

  close(): void {
    this.#life.abort(ENDED);
  }

  async #open(
    wanted: Revision,
    options: BrowseOptions,
    refresh: Refresh | undefined,
    until: AbortSignal,
  ): Promise<CommitTree> {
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
    const [files] = await Promise.all(pinned.map((each) => stock.filesOf(each, until, refresh)));
    if (!files) throw ENDED;
    return { ...(await treeAt(files.root)), commit: files.revision };
  }
}
