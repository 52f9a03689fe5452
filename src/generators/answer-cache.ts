/** The answers that one set has had from hosts and plugins, kept until a poll or a webhook makes them stale. */
import type { AskRemote, RemoteQuery, ScmHost } from "../argo/appset/generators/remote.ts";
import { toDigest } from "../core/json.ts";
import { LONGEST_TIMER, SECOND } from "../core/units.ts";
import type { SharedAnswer } from "./client.ts";

/** The repository that a webhook is about. */
export interface ChangedRepository {
  readonly provider: string;
  /** As in `owner/name`. */
  readonly path: string;
  readonly id?: number;
}

/** Sends a query. An answer that was asked for before `since`, by `performance.now()`, will not do. */
export type SendQuery = (query: RemoteQuery, since: number) => Promise<SharedAnswer<unknown>>;

interface Entry {
  readonly query: RemoteQuery;
  /** An answer counts only if it was asked for after this. */
  since: number;
  /** `readAt` is the start of the run that read it, so that a run's answers are all polled together. */
  known?: { readonly askedAt: number; readonly readAt: number; readonly value: unknown };
}

const SHORTEST_POLL = SECOND;

/** The host's address is not compared: a set may reach it by another than its webhooks give. */
function isNamed(name: string, { provider }: ScmHost, matches: (name: string) => boolean, byId: boolean): boolean {
  return provider === "gitlab" && /^\d+$/.test(name) ? byId : matches(name.toLowerCase());
}

/** Whether a webhook may have changed a query's answer. As in Argo CD, that holds for every plugin. */
export function isAffected(query: RemoteQuery, { provider, path, id }: ChangedRepository): boolean {
  if (query.kind === "plugin") return true;
  if (query.kind === "path" || query.host.provider !== provider) return false;
  const changed = path.toLowerCase();
  return query.kind === "repositories"
    ? isNamed(query.owner, query.host, (owner) => changed.startsWith(`${owner}/`), true)
    : isNamed(query.repository, query.host, (name) => name === changed, query.repository === String(id));
}

export class AnswerCache {
  readonly #onChange: () => void;
  readonly #entries = new Map<string, Entry>();
  #since = performance.now();
  #timer: NodeJS.Timeout | undefined;
  #isClosed = false;

  /** `onChange` is called when a run may give something else than the last. */
  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  /** Runs a set's generators, and has `send` answer only what is new or stale. One run ends before the next starts. */
  async run<T>(send: SendQuery, work: (ask: AskRemote) => Promise<T>): Promise<T> {
    clearTimeout(this.#timer);
    const startedAt = performance.now();
    // A matrix asks the same for each of its rows, and must get one answer in all.
    const asked = new Map<string, Promise<unknown>>();
    let dueAt = Number.POSITIVE_INFINITY;
    const ask = async (query: RemoteQuery, pollEvery = Number.POSITIVE_INFINITY): Promise<unknown> => {
      const key = toDigest(query);
      const entry = this.#entries.get(key) ?? { query, since: this.#since };
      this.#entries.set(key, entry);
      const answer = asked.get(key) ?? this.#answer(entry, send, startedAt, pollEvery);
      asked.set(key, answer);
      const value = await answer;
      dueAt = Math.min(dueAt, (entry.known?.readAt ?? startedAt) + pollEvery);
      return value;
    };
    const result = await work(ask as AskRemote);
    for (const key of this.#entries.keys()) if (!asked.has(key)) this.#entries.delete(key);
    const delay = Math.max(dueAt - performance.now(), SHORTEST_POLL) + 1;
    if (Number.isFinite(delay) && !this.#isClosed)
      this.#timer = setTimeout(this.#onChange, Math.min(delay, LONGEST_TIMER)).unref();
    return result;
  }

  /** Has the next run ask everything again. */
  refresh(): void {
    this.#expire(() => true);
  }

  /** Has the next run ask for the lists again, as after a failure that an item which has since gone may have caused. */
  refreshLists(): void {
    this.#expire(({ kind }) => kind === "pullRequests" || kind === "repositories" || kind === "plugin");
  }

  onWebhook(repository: ChangedRepository): void {
    if (this.#expire((query) => isAffected(query, repository))) this.#onChange();
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }

  async #answer(entry: Entry, send: SendQuery, startedAt: number, pollEvery: number): Promise<unknown> {
    const { query, known, since } = entry;
    if (known && known.askedAt > since && startedAt < known.readAt + pollEvery) return known.value;
    try {
      const { askedAt, answer } = await send(query, Math.max(since, known?.askedAt ?? 0));
      const value = await answer;
      entry.known = { askedAt, readAt: startedAt, value };
      return value;
    } catch (error) {
      // Its branch may have gone.
      if (query.kind === "path")
        this.#expire((each) => each.kind === "branches" && each.repository === query.repository);
      throw error;
    }
  }

  /** Marks answers as stale, also those that are on their way, and says whether there were any. */
  #expire(isStale: (query: RemoteQuery) => boolean): boolean {
    this.#since = performance.now();
    const stale = [...this.#entries.values()].filter(({ query }) => isStale(query));
    for (const entry of stale) entry.since = this.#since;
    return stale.length > 0;
  }
}
