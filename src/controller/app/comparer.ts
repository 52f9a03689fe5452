import { MINUTE, SECOND } from "../../resource/duration.ts";
import { FairleadError } from "../../resource/errors.ts";
import { redactError, redactorFor } from "../../resource/redact.ts";
import { compare } from "../../sync/compare.ts";
import { migrateRecord } from "../../sync/migration.ts";
import type { Healths } from "../lookout/health.ts";
import type { Lookout } from "../lookout/lookout.ts";
import type { Lane } from "../lookout/turnstile.ts";
import { Vigil } from "../lookout/vigil.ts";
import type { Desired, ReadOptions, Subscription } from "../sources/sources.ts";
import type { Brief } from "./brief.ts";
import { dueAt, LOOKS, NEVER, tallied } from "./pace.ts";
import type { Services } from "./services.ts";
import { isInSync, type Sight, sightOf } from "./sight.ts";
import { recipeFor, siteFor } from "./site.ts";
import { worded } from "./wording.ts";

/** Between comparisons that drift asks for. An operation's own writes look like drift, and are in no hurry. */
const PAUSE = { idle: 0.25 * SECOND, operating: 2 * SECOND };
/** For what no watch would tell of, such as an object with no label or a kind that is not served. */
const LOOK_AGAIN_AFTER = 2 * MINUTE;

/** How the last comparison went. */
export interface Outlook {
  readonly key: string;
  readonly intent: string;
  /** While the sources cannot be read it is the last one there was, since its objects still have a health. */
  readonly sight?: Sight;
  readonly error?: string;
  /** The request for a refresh that it answers. */
  readonly refresh?: string;
}

export interface ComparerHost {
  readonly services: Services;
  readonly lookout: Lookout;
  onChange(): void;
  onCompared(milliseconds: number): void;
  onError(error: unknown): void;
}

interface Underway {
  readonly key: string;
  readonly refresh: string | undefined;
  readonly abort: AbortController;
}

/** Compares one app with its sources whenever either may have changed, and only then. */
export class Comparer {
  outlook: Outlook | undefined;
  readonly subscription: Subscription;
  readonly #host: ComparerHost;
  readonly #vigil: Vigil;
  #underway: Underway | undefined;
  #hasNewSources = false;
  /** The controller has written to the app since the last comparison began. */
  #isOvertaken = false;
  #endedAt = 0;
  #againAt = Number.POSITIVE_INFINITY;
  #failures = NEVER;

  constructor(host: ComparerHost) {
    this.#host = host;
    this.#vigil = new Vigil(host);
    this.subscription = host.services.sources.subscribe(() => {
      this.#hasNewSources = true;
      host.onChange();
    });
  }

  get healths(): Healths {
    return this.#vigil.healths;
  }

  /** Whether the outlook is one to act on. */
  isFreshFor({ key }: Brief): boolean {
    return this.outlook?.key === key && !this.#isOvertaken;
  }

  overtake(): void {
    this.#isOvertaken = true;
    this.#giveUp();
  }

  /** The annotation has been removed, so the next one with that value is another request. */
  forgetRefresh(): void {
    if (this.outlook?.refresh !== undefined) this.outlook = { ...this.outlook, refresh: undefined };
  }

  /** Starts a comparison if one is due. Otherwise it says when one will be. */
  keepUp(brief: Brief, asked: string | undefined, operatingSince: number | undefined, now: number): number | undefined {
    const refresh = asked === this.outlook?.refresh ? undefined : asked;
    const underway = this.#underway;
    if (underway?.key === brief.key && (refresh === undefined || refresh === underway.refresh)) return undefined;
    const hasDrifted = this.#vigil.hasDrifted && !this.outlook?.error;
    const isAwaited = refresh !== undefined || this.#isOvertaken;
    const isOutdated = underway || this.#hasNewSources || this.outlook?.key !== brief.key;
    const pause = operatingSince === undefined ? PAUSE.idle : PAUSE.operating;
    const forDrift = hasDrifted ? Math.max(this.#endedAt, operatingSince ?? 0) + pause : Number.POSITIVE_INFINITY;
    const forBlindness = this.#vigil.isBlind ? this.#endedAt + LOOK_AGAIN_AFTER : Number.POSITIVE_INFINITY;
    const due = isAwaited || isOutdated ? now : Math.min(forDrift, forBlindness, this.#againAt);
    if (due > now) return due;
    const isEdited = this.outlook !== undefined && this.outlook.intent !== brief.intent;
    this.#begin(brief, refresh, isAwaited || isEdited || (hasDrifted && !operatingSince) ? "urgent" : "bulk");
    return undefined;
  }

  close(): void {
    this.#giveUp();
    this.subscription.close();
    this.#vigil.close();
  }

  #giveUp(): void {
    this.#underway?.abort.abort();
    this.#underway = undefined;
  }

  #begin(brief: Brief, refresh: string | undefined, lane: Lane): void {
    const { key, intent } = brief;
    const { cluster } = this.#host.services;
    const abort = new AbortController();
    const { signal } = abort;
    const startedAt = performance.now();
    this.#giveUp();
    this.#underway = { key, refresh, abort };
    this.#hasNewSources = false;
    this.#againAt = Number.POSITIVE_INFINITY;
    // A new spec often comes with a commit that it needs, which the last poll was too early for.
    const asksRepository = refresh !== undefined || intent !== this.outlook?.intent;
    const depth = refresh?.startsWith("hard") ? "hard" : asksRepository ? "normal" : undefined;
    void this.#look(brief, { refresh: depth, signal }, lane).then((found) => {
      if (signal.aborted) return;
      this.#underway = undefined;
      this.#isOvertaken = false;
      this.#endedAt = cluster.now();
      this.outlook = { key, intent, ...found, refresh: refresh ?? this.outlook?.refresh };
      this.#host.onCompared(performance.now() - startedAt);
      this.#host.onChange();
    });
  }

  async #look(brief: Brief, reading: ReadOptions, lane: Lane): Promise<Pick<Outlook, "sight" | "error">> {
    const { services } = this.#host;
    let desired: Desired | undefined;
    try {
      desired = await this.subscription.read(recipeFor(brief, this.#host), reading);
      const sight = await this.#compare(brief, desired, lane, reading.signal);
      this.#failures = NEVER;
      if (!isInSync(sight)) this.#againAt = services.cluster.now() + LOOK_AGAIN_AFTER;
      return { sight };
    } catch (error) {
      // The subscription says when to try again.
      if (!desired || reading.signal.aborted) return { sight: this.outlook?.sight, error: worded(error) };
      this.#failures = tallied(this.#failures, LOOKS, services.cluster.now());
      this.#againAt = dueAt(this.#failures, LOOKS);
      return { error: worded(redactError(error, redactorFor(desired.manifests.map(({ object }) => object)))) };
    }
  }

  /** An operation that holds the lock migrates the record itself, and otherwise the next comparison tries again. */
  async #migrate(brief: Brief, signal: AbortSignal): Promise<void> {
    await migrateRecord(siteFor(brief, this.#host.services), signal).catch((error) => {
      signal.throwIfAborted();
      if (!(error instanceof FairleadError && error.code === "locked")) this.#host.onError(error);
    });
  }

  async #compare(brief: Brief, desired: Desired, lane: Lane, signal: AbortSignal): Promise<Sight> {
    const { lookout, services } = this.#host;
    // What awaits confirmation counts as prunable, since it is an operation that asks for that.
    const order = { ...brief.options, manifests: desired.manifests, confirmDeletion: true, signal };
    const comparison = await lookout.turnstile.pass(lane, signal, () => compare(siteFor(brief, services), order));
    signal.throwIfAborted();
    if (comparison.needsMigration) await this.#migrate(brief, signal);
    await this.#vigil.take(comparison, brief.options);
    signal.throwIfAborted();
    return sightOf(brief, desired, comparison);
  }
}
