/** The feeds and files that Applications share. */
import { rm } from "node:fs/promises";
import { onAbort } from "../../cluster/abort.ts";
import { FairleadError, messageOf } from "../../resource/errors.ts";
import { identityOf } from "../../source/render/git/address.ts";
import { checkOutInto } from "../../source/render/git/checkout.ts";
import type { Listing } from "../../source/render/git/listing.ts";
import { pullChart } from "../../source/render/helm/pull.ts";
import { findDamage, type Inventory, reportDamage, takeInventory } from "../../source/render/inventory.ts";
import type { Place } from "../../source/render/place.ts";
import { withoutCredentials } from "../../source/render/url.ts";
import type { Workspace } from "../../source/render/workspace.ts";
import type { Log } from "../log.ts";
import { Feed, type Pin } from "./feed.ts";
import type { Origin } from "./origins.ts";
import { Shared } from "./sharing.ts";
import { backOff } from "./turns.ts";
import type { Workshop } from "./workshop.ts";

interface Fetched extends Required<Place> {
  /** A chart has none. */
  readonly listing?: Listing;
  readonly inventory: Inventory;
}

export interface Files extends Fetched {
  /** What has gone or changed, by a look that starts after the call. Damaged files are not handed out again. */
  findDamage(): Promise<string | undefined>;
}

/** A source with its revision settled. */
export interface Pinned {
  readonly origin: Origin;
  readonly pin: Pin;
}

/** Someone has asked that nothing older than this be trusted. */
export interface Refresh {
  readonly since: number;
  readonly hard: boolean;
}

/** The feed of each source that needs one. */
export type Feeds = readonly (Feed | undefined)[];

export class Stock {
  readonly #workshop: Workshop;
  readonly #log: Log;
  readonly #feeds = new Shared<Feed>();
  readonly #files = new Shared<(since?: number) => Promise<Files>>();

  constructor(workshop: Workshop, log: Log) {
    this.#workshop = workshop;
    this.#log = log;
  }

  /** Sources of one repository and revision get one feed however they spell it, and so one commit. */
  feedsOf(origins: readonly Origin[], until: AbortSignal): Feeds {
    const nameOf = ({ source, revision, isChart, key }: Origin) =>
      `${isChart ? key : identityOf(source.repoURL)} ${revision}`;
    return origins.map((own) => {
      if (own.isFixed) return undefined;
      const origin = origins.find((other) => nameOf(other) === nameOf(own)) ?? own;
      const key = origin.isChart ? nameOf(origin) : origin.key;
      return this.#feeds.hold(key, until, (life) => new Feed(origin, this.#workshop, this.#log, life));
    });
  }

  poll(urls: readonly string[]): void {
    const identities = new Set(urls.map(identityOf));
    const now = performance.now();
    for (const feed of this.#feeds.values()) if (identities.has(feed.identity)) void feed.answered(now);
  }

  /** They stay on disk until no one holds them. */
  filesOf(pinned: Pinned, until: AbortSignal, refresh?: Refresh): Promise<Files> {
    const key = `${pinned.origin.key} ${pinned.pin.revision}`;
    // Unlike a commit, a chart's version can be published again.
    if (refresh?.hard && pinned.origin.isChart) this.#files.forget(key);
    return this.#files.hold(key, until, (life) => retrying(() => this.#fetch(pinned, key, life)))(refresh?.since);
  }

  /** Gives what `read` makes of whole files. If they turn out damaged, it runs once more, on files fetched anew. */
  async readWhole<T>(
    pinned: readonly Pinned[],
    until: AbortSignal,
    refresh: Refresh | undefined,
    read: (files: readonly Files[]) => Promise<T>,
  ): Promise<T> {
    for (let isLastTry = false; ; isLastTry = true) {
      const files = await Promise.all(pinned.map((each) => this.filesOf(each, until, refresh)));
      const [outcome] = await Promise.allSettled([read(files)]);
      // Only a look afterwards shows that they were whole all along. Damage may also be why it failed.
      const damage = await findDamageIn(files);
      until.throwIfAborted();
      if (damage && isLastTry) throw reportDamage(damage);
      if (damage) continue;
      if (outcome.status === "rejected") throw outcome.reason;
      return outcome.value;
    }
  }

  async #fetch(pinned: Pinned, key: string, life: AbortSignal): Promise<Files> {
    const folder = await this.#workshop.newFolder().catch((error: unknown) => {
      throw new FairleadError("failed", `There is no folder to fetch the source into: ${messageOf(error)}`);
    });
    const remove = () => rm(folder, { recursive: true, force: true, maxRetries: 3 }).catch(() => {});
    try {
      const files = await this.#workshop.fetch(pinned.origin, life, (workspace) => fill(folder, pinned, workspace));
      onAbort(life, remove);
      const onDamage = (damage: string): void => {
        if (life.aborted) return;
        this.#files.forget(key);
        const message = `The fetched copy of ${files.revision} is damaged, and is fetched again: ${damage}.`;
        this.#log({ level: "warn", message, repository: withoutCredentials(pinned.origin.source.repoURL) });
      };
      return { ...files, findDamage: shareLooks(files.inventory, onDamage) };
    } catch (error) {
      await remove();
      throw error;
    }
  }
}

/** Undefined until every feed has answered. It reads them all at one moment. */
export function pinsOf(origins: readonly Origin[], feeds: Feeds): Pinned[] | FairleadError | undefined {
  const pinned: Pinned[] = [];
  for (const [index, origin] of origins.entries()) {
    const pin = origin.isFixed ? { revision: origin.revision } : feeds[index]?.pin(origin.revision);
    if (pin === undefined || pin instanceof FairleadError) return pin;
    pinned.push({ origin, pin });
  }
  return pinned;
}

async function fill(folder: string, { origin, pin }: Pinned, workspace: Workspace): Promise<Fetched> {
  const { source } = origin;
  if (origin.isChart) {
    const chart = await pullChart({ ...source, targetRevision: pin.revision }, workspace, folder);
    return { ...chart, inventory: await takeInventory(folder) };
  }
  workspace.alias(`${folder}/`, "");
  const wanted = { repoURL: source.repoURL, commit: pin.revision, ref: pin.ref };
  return { path: folder, ...(await checkOutInto(folder, wanted, workspace)) };
}

export async function findDamageIn(files: readonly Files[]): Promise<string | undefined> {
  return (await Promise.all([...new Set(files)].map((each) => each.findDamage()))).find(Boolean);
}

/** All who come while a look is under way share the next one, so many apps of one repository cost few looks. */
function shareLooks(inventory: Inventory, onDamage: (damage: string) => void): Files["findDamage"] {
  let last: Promise<string | undefined> = Promise.resolve(undefined);
  let isWaiting = false;
  const look = async (known: string | undefined): Promise<string | undefined> => {
    isWaiting = false;
    if (known) return known;
    const damage = await findDamage(inventory);
    if (damage) onDamage(damage);
    return damage;
  };
  return () => {
    if (!isWaiting) last = last.then(look);
    isWaiting = true;
    return last;
  };
}

/** Shares a success for good, and a failure for a while, unless it is from before `since`. */
function retrying<T>(work: () => Promise<T>): (since?: number) => Promise<T> {
  let result: Promise<T> | undefined;
  let failedAt: number | undefined;
  let failures = 0;
  return (since = -Infinity) => {
    // Half, so that it has passed when a subscription that failed with it comes back.
    const stale = Math.max(since, performance.now() - backOff(failures) / 2);
    if (result && (failedAt === undefined || failedAt > stale)) return result;
    failedAt = undefined;
    result = work();
    result.catch(() => {
      failedAt = performance.now();
      failures++;
    });
    return result;
  };
}
