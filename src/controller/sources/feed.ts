/** Asks a repository what its names mean, for all who follow it. */
import { onAbort } from "../../cluster/abort.ts";
import { FairleadError } from "../../resource/errors.ts";
import { identityOf } from "../../source/render/git/address.ts";
import { listRefs } from "../../source/render/git/checkout.ts";
import { COMMIT, findTip, unknownRevision } from "../../source/render/git/revision.ts";
import { pullChart } from "../../source/render/helm/pull.ts";
import { withoutCredentials } from "../../source/render/url.ts";
import type { Workspace } from "../../source/render/workspace.ts";
import type { Log } from "../log.ts";
import type { Origin } from "./origins.ts";
import { ENDED } from "./sharing.ts";
import { backOff } from "./turns.ts";
import type { Workshop } from "./workshop.ts";

/** What a revision means now. */
export interface Pin {
  /** A commit or a chart's version. */
  readonly revision: string;
  /** Where a commit was seen. */
  readonly ref?: string;
}

export interface Follower {
  /** 0 is never. */
  readonly pollEvery: number;
  onAnswer(): void;
}

type Answer = (revision: string) => Pin | FairleadError;

/** `setTimeout` takes anything longer for 1 ms. */
const LONGEST_WAIT = 2 ** 31 - 1;

export class Feed {
  readonly identity: string;
  readonly #url: string;
  readonly #ask: () => Promise<Answer>;
  readonly #life: AbortSignal;
  readonly #log: Log;
  readonly #followers = new Set<Follower>();
  #answer: Answer | undefined;
  #asking: Promise<void> | undefined;
  #next: Promise<void> | undefined;
  #askedAt = -Infinity;
  #failures = 0;
  #pollEvery = Infinity;
  #timer: NodeJS.Timeout | undefined;

  constructor(origin: Origin, workshop: Workshop, log: Log, life: AbortSignal) {
    this.#url = withoutCredentials(origin.source.repoURL);
    this.identity = identityOf(this.#url);
    this.#ask = () => workshop.fetch(origin, life, (workspace) => ask(origin, workspace));
    this.#life = life;
    this.#log = log;
    onAbort(life, () => clearTimeout(this.#timer));
  }

  follow(follower: Follower, until: AbortSignal): void {
    this.#followers.add(follower);
    onAbort(until, () => this.#followers.delete(follower));
    if (follower.pollEvery > 0 && follower.pollEvery < this.#pollEvery && !this.#asking) this.#schedule();
  }

  /** By the last answer, if there has been one. */
  pin(revision: string): Pin | FairleadError | undefined {
    return this.#answer?.(revision);
  }

  /** Resolves once there is an answer, to a question that was put after `since` if that is given. Never rejects. */
  async answered(since?: number): Promise<void> {
    if (since === undefined && this.#answer) return;
    if (this.#askedAt > (since ?? -Infinity)) return this.#asking;
    // All who come while a question is out share the next one.
    this.#next ??= Promise.resolve(this.#asking).then(() => {
      this.#next = undefined;
      this.#asking = this.#poll();
      return this.#asking;
    });
    return this.#next;
  }

  async #poll(): Promise<void> {
    clearTimeout(this.#timer);
    this.#askedAt = performance.now();
    try {
      this.#answer = await this.#ask();
      this.#failures = 0;
    } catch (thrown) {
      const error = thrown instanceof FairleadError ? thrown : ENDED;
      this.#answer = () => error;
      if (this.#failures++ === 0 && !this.#life.aborted) {
        this.#log({ level: "warn", message: error.message, repository: this.#url });
      }
    }
    this.#asking = undefined;
    this.#schedule();
    for (const follower of [...this.#followers]) follower.onAnswer();
  }

  #schedule(): void {
    clearTimeout(this.#timer);
    const wanted = () =>
      [...this.#followers].reduce((least, each) => Math.min(least, each.pollEvery || least), Infinity);
    this.#pollEvery = wanted();
    if (this.#life.aborted || this.#pollEvery === Infinity) return;
    const wait = Math.min(Math.max(this.#pollEvery, backOff(this.#failures)), LONGEST_WAIT);
    this.#timer = setTimeout(() => (wanted() === Infinity ? this.#schedule() : this.answered(performance.now())), wait);
  }
}

async function ask({ source, isChart }: Origin, workspace: Workspace): Promise<Answer> {
  if (isChart) {
    // Helm itself chooses, so that a range means what it does there.
    const { revision } = await pullChart(source, workspace);
    return () => ({ revision });
  }
  const refs = await listRefs(source.repoURL, workspace);
  const pins = new Map<string, Pin | FairleadError>();
  const find: Answer = (revision) => {
    const tip = findTip(refs, revision);
    if (tip) return { revision: tip.commit, ref: tip.ref };
    return COMMIT.test(revision) ? { revision } : unknownRevision(withoutCredentials(source.repoURL), revision);
  };
  return (revision) => {
    const pin = pins.get(revision) ?? find(revision);
    pins.set(revision, pin);
    return pin;
  };
}
