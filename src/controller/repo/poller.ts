/** Polls a repository for what its branches, tags and ranges mean, for all who subscribe to it. */
import { onAbort } from "../../core/abort.ts";
import { computeDelay } from "../../core/backoff.ts";
import { FairleadError } from "../../core/errors.ts";
import { LONGEST_TIMER } from "../../core/units.ts";
import { listRefs } from "../../source/fetch/git/checkout.ts";
import { COMMIT, createUnknownRevisionError, findTip } from "../../source/fetch/git/refs.ts";
import { pullChart } from "../../source/fetch/helm.ts";
import { isOciSource } from "../../source/fetch/oci/reference.ts";
import { type OciRevision, resolveOciSource } from "../../source/fetch/oci/source.ts";
import type { RepoSource } from "../../source/resolve.ts";
import { toRepoIdentity, withoutCredentials } from "../../source/url.ts";
import { FAILURE_BACKOFF } from "../../source/workspace/limiter.ts";
import type { RenderPool } from "../../source/workspace/pool.ts";
import { SOURCES_CLOSED } from "../../source/workspace/scope.ts";
import type { Workspace, WorkspaceTask } from "../../source/workspace/workspace.ts";
import type { Log } from "../options.ts";

/** What a revision means now. */
export interface ResolvedRevision {
  /** A commit, a chart's version or a digest. */
  readonly revision: string;
  /** Where a commit was seen. */
  readonly ref?: string;
}

export interface PollSubscriber {
  /** The time between polls, in milliseconds. 0 is never. */
  readonly pollEvery: number;
  onPolled(): void;
}

type RevisionLookup = (revision: string) => ResolvedRevision | FairleadError;

export class RevisionPoller {
  readonly identity: string;
  readonly isGit: boolean;
  readonly #url: string;
  readonly #fetchLookup: () => Promise<RevisionLookup>;
  readonly #signal: AbortSignal;
  readonly #log: Log;
  readonly #subscribers = new Set<PollSubscriber>();
  #lookup: RevisionLookup | undefined;
  /** The last answer that was no error, and when it was asked for. */
  answer: { readonly lookup: RevisionLookup; readonly at: number } | undefined;
  #polling: Promise<void> | undefined;
  #next: Promise<void> | undefined;
  #polledAt = -Infinity;
  #failures = 0;
  #pollEvery = Infinity;
  #timer: NodeJS.Timeout | undefined;

  constructor(repoSource: RepoSource, pool: RenderPool, log: Log, scope: AbortSignal) {
    this.#url = withoutCredentials(repoSource.source.repoURL);
    this.identity = toRepoIdentity(this.#url);
    this.isGit = repoSource.isGit;
    const poll = createPoll(repoSource);
    this.#fetchLookup = () => pool.fetch("poll", repoSource, scope, poll);
    this.#signal = scope;
    this.#log = log;
    onAbort(scope, () => clearTimeout(this.#timer));
  }

  subscribe(subscriber: PollSubscriber, until: AbortSignal): void {
    this.#subscribers.add(subscriber);
    onAbort(until, () => this.#subscribers.delete(subscriber));
    if (subscriber.pollEvery > 0 && subscriber.pollEvery < this.#pollEvery && !this.#polling) this.#schedule();
  }

  /** What a revision means by the last answer, if there has been one. */
  resolve(revision: string): ResolvedRevision | FairleadError | undefined {
    return this.#lookup?.(revision);
  }

  /** Resolves once there is the result of a poll, which began after `since` if that is given. Never rejects. */
  async waitForPoll(since?: number): Promise<void> {
    if (since === undefined && this.#lookup) return;
    if (this.#polledAt > (since ?? -Infinity)) return this.#polling;
    // All who come while a question is out share the next one.
    this.#next ??= Promise.resolve(this.#polling).then(() => {
      this.#next = undefined;
      this.#polling = this.#poll();
      return this.#polling;
    });
    return this.#next;
  }

  async #poll(): Promise<void> {
    clearTimeout(this.#timer);
    this.#polledAt = performance.now();
    try {
      this.#lookup = await this.#fetchLookup();
      this.answer = { lookup: this.#lookup, at: this.#polledAt };
      this.#failures = 0;
    } catch (thrown) {
      const error = thrown instanceof FairleadError ? thrown : SOURCES_CLOSED;
      this.#lookup = () => error;
      if (this.#failures++ === 0 && !this.#signal.aborted) {
        this.#log({ level: "warn", message: error.message, repository: this.#url });
      }
    }
    this.#polling = undefined;
    this.#schedule();
    for (const subscriber of [...this.#subscribers]) subscriber.onPolled();
  }

  #schedule(): void {
    clearTimeout(this.#timer);
    const wanted = () =>
      [...this.#subscribers].reduce((least, each) => Math.min(least, each.pollEvery || least), Infinity);
    this.#pollEvery = wanted();
    if (this.#signal.aborted || this.#pollEvery === Infinity) return;
    const wait = Math.min(Math.max(this.#pollEvery, computeDelay(this.#failures, FAILURE_BACKOFF)), LONGEST_TIMER);
    this.#timer = setTimeout(
      () => (wanted() === Infinity ? this.#schedule() : this.waitForPoll(performance.now())),
      wait,
    );
  }
}

/** The work of each poll. For an `oci://` address it keeps the last answer, which spares the registry a pull. */
function createPoll(repoSource: RepoSource): WorkspaceTask<RevisionLookup> {
  if (!isOciSource(repoSource.source)) return (workspace) => fetchRevisions(repoSource, workspace);
  let last: OciRevision | undefined;
  return async (workspace) => {
    last = await resolveOciSource(repoSource.source, workspace, last);
    const { revision } = last;
    return () => ({ revision });
  };
}

async function fetchRevisions({ source, isGit }: RepoSource, workspace: Workspace): Promise<RevisionLookup> {
  if (!isGit) {
    // Helm itself chooses, so that a range means what it does there.
    const { revision } = await pullChart(source, workspace);
    return () => ({ revision });
  }
  const refs = await listRefs(source.repoURL, workspace);
  const targets = new Map<string, ResolvedRevision | FairleadError>();
  const find: RevisionLookup = (revision) => {
    const tip = findTip(refs, revision);
    if (tip) return { revision: tip.commit, ref: tip.ref };
    return COMMIT.test(revision)
      ? { revision }
      : createUnknownRevisionError(withoutCredentials(source.repoURL), revision);
  };
  return (revision) => {
    const target = targets.get(revision) ?? find(revision);
    targets.set(revision, target);
    return target;
  };
}
