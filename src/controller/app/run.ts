import type { OperationState, ResourceResult } from "../../application/application.ts";
import { isAlike, revisionsIn, sourcesIn } from "../../application/currency.ts";
import { SECOND } from "../../resource/duration.ts";
import { FairleadError } from "../../resource/errors.ts";
import { formatRef, kindKey, kindKeyOf, type ObjectRef, splitApiVersion } from "../../resource/identity.ts";
import { digestOf } from "../../resource/json.ts";
import type { Source } from "../../source/render/source.ts";
import type { Order } from "../../sync/order.ts";
import { prepare } from "../../sync/prepare.ts";
import type { ObjectReport, SyncEvent, SyncResult } from "../../sync/report.ts";
import { supervised } from "../../sync/supervise.ts";
import { sync } from "../../sync/sync.ts";
import type { Lookout } from "../lookout/lookout.ts";
import type { Desired, Subscription } from "../sources/sources.ts";
import { type Brief, basisOf } from "./brief.ts";
import type { Ending, Interruption, RunState } from "./facts.ts";
import { optionsFor, revisedFor, sourcedFor } from "./request.ts";
import { failureOf, progressOf, resultsOf } from "./results.ts";
import type { Services } from "./services.ts";
import type { Sight } from "./sight.ts";
import { recipeFor, siteFor } from "./site.ts";
import { withCauseFirst, worded } from "./wording.ts";

/** How long a hook that is at work gets to end before a new commit takes over. A migration should not run twice at once. */
const HOOK_GRACE = 30 * SECOND;

export interface Launch {
  readonly brief: Brief;
  readonly state: OperationState;
  /** Whether no run of it has begun, here or on another replica. */
  readonly isNew: boolean;
  readonly isApproved: boolean;
}

export interface RunHost {
  readonly services: Services;
  readonly lookout: Lookout;
  readonly subscription: Subscription;
  onChange(): void;
  onWarning(message: string): void;
}

const contentOf = ({ manifests }: Desired): string => digestOf(manifests.map(({ object }) => object));

/** One try of an operation, on this replica. */
export class Run {
  /** Never rejects. */
  readonly done: Promise<void>;
  readonly startedAt: number;
  readonly #launch: Launch;
  readonly #host: RunHost;
  readonly #abort = new AbortController();
  readonly #reports = new Map<string, ObjectReport>();
  /** The API version of each declared kind. */
  readonly #versions = new Map<string, string>();
  #read: { readonly sources: readonly Source[]; readonly desired: Desired } | undefined;
  #checked: { readonly desired: Desired; readonly differs: boolean } | undefined;
  #result: SyncResult | undefined;
  #ending: Ending | undefined;
  #interruption: Interruption | undefined;
  #lockHolder: string | undefined;
  #progress: string | undefined;
  #deadline: NodeJS.Timeout | undefined;

  constructor(launch: Launch, host: RunHost, onEnd: () => void) {
    this.#launch = launch;
    this.#host = host;
    this.startedAt = host.services.cluster.now();
    this.done = this.#perform()
      .catch((error) => this.#endingOf(error))
      .then((ending) => {
        clearTimeout(this.#deadline);
        this.#ending = ending;
        onEnd();
      });
  }

  get hasEnded(): boolean {
    return this.#ending !== undefined;
  }

  /** `sight` is the latest. */
  stateFor(sight: Sight | undefined): RunState {
    const { brief, state, isApproved } = this.#launch;
    const reports = this.#result?.objects ?? [...this.#reports.values()];
    const locked = this.#lockHolder && `Waiting for the lock, which ${this.#lockHolder} holds.`;
    // Between two waves nothing is awaited, which is not worth a write.
    this.#progress = progressOf(reports) ?? locked ?? this.#progress;
    return {
      ...{ operation: state.operation, brief, isApproved, ending: this.#ending },
      message: this.#progress,
      syncResult: this.#read ? this.#syncResultOf(this.#read, reports) : state.syncResult,
      hasOtherManifests: sight !== undefined && this.#differsFrom(sight.desired),
    };
  }

  interrupt(why: Interruption): void {
    if (why === "superseded" && this.#isHookAtWork()) this.#deadline ??= setTimeout(() => this.#stop(why), HOOK_GRACE);
    else this.#stop(why);
  }

  #stop(why: Interruption): void {
    this.#interruption ??= why;
    this.#abort.abort();
  }

  #isHookAtWork(): boolean {
    return [...this.#reports.values()].some(({ hook, verdict }) => hook && verdict?.state === "progressing");
  }

  #differsFrom(desired: Desired): boolean {
    const own = this.#read?.desired;
    if (!own || own === desired) return false;
    if (this.#checked?.desired !== desired) this.#checked = { desired, differs: contentOf(own) !== contentOf(desired) };
    return this.#checked.differs;
  }

  #syncResultOf(
    { sources, desired }: { sources: readonly Source[]; desired: Desired },
    reports: readonly ObjectReport[],
  ): OperationState["syncResult"] {
    const { brief } = this.#launch;
    const versionOf = (ref: ObjectRef): string => this.#versions.get(kindKey(ref)) ?? "";
    const resources: ResourceResult[] = resultsOf(reports, versionOf, this.#result);
    // Argo CD's CRD demands a revision even beside revisions.
    return { revision: "", ...revisedFor(brief, desired.revisions), ...sourcedFor(brief, sources), resources };
  }

  /** A try that another replica began goes on at the commit that it had, wherever the branch is by now. */
  async #desiredOf(sources: readonly Source[]): Promise<Desired> {
    const { brief, state } = this.#launch;
    const { services, subscription } = this.#host;
    const { signal } = this.#abort;
    const isLatest = Boolean(state.retryCount) && state.operation.retry?.refresh;
    const asked = [state.syncResult, isLatest ? undefined : state.operation.sync].map((each) => revisionsIn(each));
    const revisions = asked.find((each) => each.length > 0) ?? [];
    const pinned = sources.map((each, index) =>
      revisions[index] ? { ...each, targetRevision: revisions[index] } : each,
    );
    const recipe = recipeFor(brief, this.#host);
    if (isAlike(pinned, brief.sources)) return subscription.read(recipe, { refresh: "normal", signal });
    if (isAlike(sources, brief.sources)) {
      const compared = await subscription.read(recipe, { signal }).catch(() => undefined);
      if (compared && isAlike(compared.revisions, revisions)) return compared;
    }
    return services.sources.readOnce({ ...recipe, sources: pinned }, signal);
  }

  async #perform(): Promise<Ending> {
    const { brief, state, isNew, isApproved } = this.#launch;
    const { services, lookout } = this.#host;
    const { signal } = this.#abort;
    const own = sourcesIn(state.operation.sync);
    const sources = own.length > 0 ? own : brief.sources;
    const desired = await this.#desiredOf(sources);
    this.#read = { sources, desired };
    for (const { object } of desired.manifests) {
      this.#versions.set(kindKeyOf(object), splitApiVersion(object.apiVersion).version);
    }
    const options = optionsFor(state.operation, brief);
    const order: Order = {
      ...{ ...brief.options, ...options, manifests: desired.manifests, confirmDeletion: isApproved, signal },
      source: desired.revisions.join(", "),
      basis: basisOf(brief, sources, desired.revisions),
      continues: options.continues ?? (isNew ? undefined : Date.parse(state.startedAt)),
      onEvent: (event) => this.#take(event),
    };
    const site = siteFor(brief, services);
    if (state.operation.sync?.dryRun) {
      await lookout.turnstile.pass("urgent", signal, () =>
        supervised(order, undefined, async (checked) => void (await prepare(site, checked, "plan"))),
      );
      return { type: "ended", phase: "Succeeded", message: "The dry run passed, and nothing was written." };
    }
    this.#result = await lookout.turnstile.pass("urgent", signal, () =>
      supervised(order, undefined, (checked) => sync(site, checked)),
    );
    return this.#endingAfter(this.#result);
  }

  #take(event: SyncEvent): void {
    if (event.type === "warning") this.#warn(event);
    if (event.type === "lock-wait") this.#lockHolder = event.holder;
    if (event.type === "started") {
      this.#lockHolder = undefined;
      for (const { reason, message } of event.plan.hazards) if (reason) this.#host.onWarning(message);
    }
    if (event.type === "object") this.#reports.set(event.object.id, event.object);
    if (this.#deadline && !this.#isHookAtWork()) this.#stop("superseded");
    this.#host.onChange();
  }

  #warn({ ref, message }: SyncEvent & { type: "warning" }): void {
    const subject = ref && !message.includes(formatRef(ref)) ? `${formatRef(ref)}: ` : "";
    this.#host.onWarning(worded(`${subject}${message}`));
  }

  #endingAfter(result: SyncResult): Ending {
    const { outcome, objects } = result;
    if (outcome === "succeeded") return { type: "ended", phase: "Succeeded", message: "Successfully synced." };
    if (outcome === "interrupted") return { type: "interrupted", why: this.#interruption ?? "restarted" };
    if (outcome !== "suspended") return { type: "ended", phase: "Failed", message: failureOf(result) };
    const holders = objects.flatMap(({ ref, verdict }) => (verdict?.state === "suspended" ? ref : []));
    return { type: "suspended", holders };
  }

  #endingOf(error: unknown): Ending {
    if (this.#interruption) return { type: "interrupted", why: this.#interruption };
    const code = error instanceof FairleadError ? error.code : undefined;
    if (code === "locked") return { type: "interrupted", why: "restarted" };
    const hasFailed =
      this.#read && (code === "input" || code === "refused" || code === "denied" || code === "timed-out");
    return { type: "ended", phase: hasFailed ? "Failed" : "Error", message: withCauseFirst(worded(error)) };
  }
}
