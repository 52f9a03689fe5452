import {
  getRevisions,
  getSources,
  isEquivalent,
  type OperationState,
  type ResourceResult,
} from "../../argo/api/application.ts";
import { isRollback } from "../../argo/api/operation.ts";
import { SignatureError } from "../../argo/integrity/verdict.ts";
import type { Interruption, RunnerState, RunResult } from "../../argo/operation/decision.ts";
import { buildOperationOptions, isFullSync, toRevisionFields, toSourceFields } from "../../argo/operation/request.ts";
import { getDeadline } from "../../argo/operation/state.ts";
import { hashInputs, pinSources, type ResolvedApplication } from "../../argo/resolve.ts";
import type { ComparisonResult } from "../../argo/status/comparison.ts";
import {
  buildResourceResults,
  describeHookWait,
  describeProgress,
  describeSyncFailure,
} from "../../argo/status/results.ts";
import { formatMessage, formatOperationError } from "../../argo/status/wording.ts";
import { withTimeout } from "../../core/deadline.ts";
import { FairleadError } from "../../core/errors.ts";
import { formatRef, getKindKey, type ObjectRef, splitApiVersion, toKindKey } from "../../core/identity.ts";
import { toDigest } from "../../core/json.ts";
import { SECOND } from "../../core/units.ts";
import { readHistory } from "../../engine/history/revisions.ts";
import { dryRunSync } from "../../engine/prepare/prepare.ts";
import type { InternalSyncOptions } from "../../engine/request.ts";
import type { ObjectReport, SyncEvent, SyncResult } from "../../engine/result.ts";
import { supervise } from "../../engine/supervise.ts";
import { rollback, sync } from "../../engine/sync.ts";
import type { SyncTarget } from "../../engine/target.ts";
import type { ManifestResponse } from "../../source/generate.ts";
import type { Source } from "../../source/source.ts";
import { readClusterValues } from "../../source/values-from.ts";
import type { RepoSubscription } from "../repo/types.ts";
import type { DestinationContext } from "./context.ts";
import { refuseDamagedFiles } from "./damaged-files.ts";
import { createSyncHandoverWait } from "./handover-wait.ts";
import { createApplicationTarget, createCachedTarget, createManifestRequest } from "./target.ts";

export interface OperationStart {
  readonly resolved: ResolvedApplication;
  readonly state: OperationState;
  /** The manifests that it was decided on. An operation for their revisions applies these very ones. */
  readonly compared?: ManifestResponse;
  /** Whether no run of it has begun, here or on another replica. */
  readonly isNew: boolean;
  readonly isApproved: boolean;
  /** Whether it follows an operation that someone has ended, and so need not wait for that one's hooks. */
  readonly replacesHooks: boolean;
}

interface OperationRunnerContext extends DestinationContext {
  readonly subscription: RepoSubscription;
}

const hashManifests = ({ manifests }: ManifestResponse): string => toDigest(manifests.map(({ object }) => object));

/** The time limit of one run: the Application's own, or what is left of the administrator's if that is less. */
function computeTimeout(resolved: ResolvedApplication, state: OperationState, now: number): number | undefined {
  const [own, deadline] = [resolved.options.timeout, getDeadline(resolved, state)];
  if (deadline === undefined) return own;
  return Math.min(own || Number.POSITIVE_INFINITY, Math.max(1, Math.ceil((deadline - now) / SECOND)) * SECOND);
}

/** One attempt at an operation, on this replica. */
export class OperationRunner {
  /** Never rejects. */
  readonly done: Promise<void>;
  readonly startedAt: number;
  readonly #start: OperationStart;
  readonly #context: OperationRunnerContext;
  readonly #abort = new AbortController();
  readonly #reports = new Map<string, ObjectReport>();
  /** The API version of each declared kind. */
  readonly #versions = new Map<string, string>();
  #fetched: { readonly sources: readonly Source[]; readonly desired: ManifestResponse } | undefined;
  #checked: { readonly desired: ManifestResponse; readonly differs: boolean } | undefined;
  #syncResult: SyncResult | undefined;
  #result: RunResult | undefined;
  #interruption: Interruption | undefined;
  /** What it waits for before its first step. */
  #blocker: string | undefined;
  #progress: string | undefined;

  constructor(start: OperationStart, context: OperationRunnerContext, onEnd: () => void) {
    this.#start = start;
    this.#context = context;
    this.startedAt = context.services.cluster.now();
    this.done = this.#run()
      .catch((error) => this.#toErrorResult(error))
      .then((result) => {
        this.#result = result;
        onEnd();
      });
  }

  get hasEnded(): boolean {
    return this.#result !== undefined;
  }

  /** Its progress, and how it stands to the latest comparison. */
  getState(comparison: ComparisonResult | undefined): RunnerState {
    const { resolved, state, isApproved } = this.#start;
    const reports = this.#syncResult?.objects ?? [...this.#reports.values()];
    // Between two waves nothing is awaited, which is not worth a write.
    this.#progress = describeProgress(reports) ?? this.#blocker ?? this.#progress;
    return {
      operation: state.operation,
      resolved,
      isApproved,
      result: this.#result,
      message: this.#progress,
      syncResult: this.#fetched ? this.#buildSyncResult(this.#fetched, reports) : state.syncResult,
      hasOtherManifests: comparison !== undefined && this.#differsFrom(comparison.desired),
    };
  }

  /** Stops the run. A hook that is at work goes on in the cluster, and the next run waits for it. */
  interrupt(why: Interruption): void {
    this.#interruption ??= why;
    this.#abort.abort();
  }

  #differsFrom(desired: ManifestResponse): boolean {
    const own = this.#fetched?.desired;
    if (!own || own === desired) return false;
    if (this.#checked?.desired !== desired)
      this.#checked = { desired, differs: hashManifests(own) !== hashManifests(desired) };
    return this.#checked.differs;
  }

  #buildSyncResult(
    { sources, desired }: { sources: readonly Source[]; desired: ManifestResponse },
    reports: readonly ObjectReport[],
  ): OperationState["syncResult"] {
    const { resolved } = this.#start;
    const versionOf = (ref: ObjectRef): string => this.#versions.get(toKindKey(ref)) ?? "";
    const resources: ResourceResult[] = buildResourceResults(reports, versionOf, this.#syncResult);
    // Argo CD's CRD demands a revision even beside revisions.
    return {
      revision: "",
      ...toRevisionFields(resolved, desired.revisions),
      ...toSourceFields(resolved, sources),
      resources,
    };
  }

  /** Fetches what to apply. An attempt that another replica began goes on at its commit, wherever the branch is by now. */
  async #fetchManifests(sources: readonly Source[]): Promise<ManifestResponse> {
    const { resolved, state } = this.#start;
    const { services, subscription } = this.#context;
    const { signal } = this.#abort;
    const isLatest = Boolean(state.retryCount) && state.operation.retry?.refresh;
    const asked = [state.syncResult, isLatest ? undefined : state.operation.sync].map((each) => getRevisions(each));
    const revisions = asked.find((each) => each.length > 0) ?? [];
    const pinned = pinSources(sources, revisions);
    const manifestRequest = createManifestRequest(resolved, this.#context);
    if (isEquivalent(pinned, resolved.sources))
      return subscription.read(manifestRequest, { refresh: "normal", signal });
    if (isEquivalent(sources, resolved.sources)) {
      const latest = await subscription.read(manifestRequest, { signal }).catch(() => undefined);
      const known = [latest, this.#start.compared].find((each) => each && isEquivalent(each.revisions, revisions));
      if (known) return known;
    }
    const readOnce = (some: readonly Source[]) =>
      services.sources.readOnce({ ...manifestRequest, sources: some }, signal);
    return readOnce(pinned).catch(async (error: unknown) => {
      // An earlier attempt has noted only the commit, and the signature may be on the tag that the operation names.
      const named = pinSources(sources, asked[1] ?? []);
      if (!(error instanceof SignatureError) || isEquivalent(named, pinned)) throw error;
      const byName = await readOnce(named).catch(() => undefined);
      if (!byName || !isEquivalent(byName.revisions, revisions)) throw error;
      return byName;
    });
  }

  /** Waits until the values from the cluster are there, for as long as the run itself may take. */
  async #waitForValues(): Promise<void> {
    const { resolved, state } = this.#start;
    if (resolved.valuesFrom.length === 0) return;
    const onValuesWait = (message: string): void => {
      this.#blocker = message;
      this.#context.onChange();
    };
    const request = createManifestRequest(resolved, this.#context);
    const timeout = computeTimeout(resolved, state, this.#context.services.cluster.now());
    await withTimeout({ timeout, signal: this.#abort.signal }, (signal) =>
      readClusterValues({ ...request, signal, onValuesWait }),
    );
  }

  async #run(): Promise<RunResult> {
    const { resolved, state, isNew } = this.#start;
    const { services } = this.#context;
    const own = getSources(state.operation.sync);
    const sources = own.length > 0 ? own : resolved.sources;
    if (isRollback(state.operation) && state.operation.initiatedBy?.automated) return this.#rollBack(sources);
    await this.#waitForValues();
    const desired = await this.#fetchManifests(sources);
    await refuseDamagedFiles(desired, createApplicationTarget(resolved, services), this.#abort.signal);
    const options = this.#prepare(sources, desired);
    const runRequest: InternalSyncOptions = {
      ...options,
      source: desired.revisions.join(", "),
      basis: hashInputs(resolved, sources, desired),
      resumesIfStartedSince: options.resumesIfStartedSince ?? (isNew ? undefined : Date.parse(state.startedAt)),
    };
    if (state.operation.sync?.dryRun) {
      await this.#execute(desired, runRequest, async (target, checked) => void (await dryRunSync(target, checked)));
      return { type: "ended", phase: "Succeeded", message: "The dry run passed, and nothing was written." };
    }
    this.#syncResult = await this.#execute(desired, runRequest, sync);
    return this.#toRunResult(this.#syncResult);
  }

  /**
   * Goes back to the last revision that succeeded, as the record has it. That needs no repository, and also undoes what
   * has changed outside one, such as values from the cluster.
   */
  async #rollBack(sources: readonly Source[]): Promise<RunResult> {
    const { resolved, state } = this.#start;
    const history = await readHistory(createApplicationTarget(resolved, this.#context.services), this.#abort.signal);
    const { revision } = history?.revisions.findLast(({ hasSucceeded }) => hasSucceeded) ?? {};
    const manifests = (revision !== undefined && history?.loadRevision(revision)?.manifests) || [];
    const desired = { manifests, revisions: getRevisions(state.operation.sync), types: [], repeated: [] };
    this.#syncResult = await this.#execute(desired, this.#prepare(sources, desired), (target, options) =>
      rollback(target, { ...options, revision }),
    );
    if (!this.#syncResult) throw new FairleadError("failed", "Its record has gone, so there is nothing to go back to.");
    return this.#toRunResult(this.#syncResult);
  }

  /** Notes what is to be applied, and gives the engine's options for that. */
  #prepare(sources: readonly Source[], desired: ManifestResponse): InternalSyncOptions {
    const { resolved, state, isApproved, replacesHooks } = this.#start;
    this.#fetched = { sources, desired };
    for (const { object } of desired.manifests) {
      this.#versions.set(getKindKey(object), splitApiVersion(object.apiVersion).version);
    }
    return {
      ...resolved.options,
      ...buildOperationOptions(state.operation, resolved),
      manifests: desired.manifests,
      confirmDeletion: isApproved,
      replacesHooks,
      timeout: computeTimeout(resolved, state, this.#context.services.cluster.now()),
      signal: this.#abort.signal,
      onEvent: (event) => this.#handleEvent(event),
    };
  }

  #execute<T>(
    desired: ManifestResponse,
    options: InternalSyncOptions,
    call: (target: SyncTarget, options: InternalSyncOptions) => Promise<T>,
  ): Promise<T> {
    const { resolved, state } = this.#start;
    const { services, cache, getApplication } = this.#context;
    const isAutomated = Boolean(state.operation.initiatedBy?.automated) && !isRollback(state.operation);
    const awaitHandover = createSyncHandoverWait(getApplication, services.index, { desired, isAutomated });
    // A person may have changed an object a moment ago, and expects this very sync to undo that.
    const caching = { bypassCache: !isAutomated, isTracked: !isFullSync(state.operation) };
    const target = { ...createCachedTarget(resolved, this.#context, caching), awaitHandover };
    return cache.limiter.runOn(target, { priority: "urgent", signal: this.#abort.signal }, (limited) =>
      supervise(options, undefined, (checked) => call(limited, checked)),
    );
  }

  #handleEvent(event: SyncEvent): void {
    if (event.type === "warning") this.#warn(event);
    if (event.type === "lock-wait") this.#blocker = `Waiting for the lock, which ${event.holder} holds.`;
    if (event.type === "hook-wait") this.#blocker = describeHookWait(event.hooks);
    if (event.type === "started") {
      this.#blocker = this.#progress = undefined;
      for (const { reason, message } of event.plan.hazards) if (reason) this.#context.onWarning(message);
      // Only its result says which commit a person's sync has taken.
      if (!this.#start.state.operation.initiatedBy?.automated) this.#context.onChange();
    }
    if (event.type === "object") this.#reports.set(event.object.id, event.object);
    this.#context.onProgress();
  }

  #warn({ ref, message }: SyncEvent & { type: "warning" }): void {
    const subject = ref && !message.includes(formatRef(ref)) ? `${formatRef(ref)}: ` : "";
    this.#context.onWarning(formatMessage(`${subject}${message}`));
  }

  #toRunResult(result: SyncResult): RunResult {
    const { outcome, objects } = result;
    if (outcome === "succeeded") return { type: "ended", phase: "Succeeded", message: "Successfully synced." };
    if (outcome === "interrupted") return { type: "interrupted", why: this.#interruption ?? "restarted" };
    if (outcome !== "suspended") return { type: "ended", phase: "Failed", message: describeSyncFailure(result) };
    const holders = objects.flatMap(({ ref, verdict }) => (verdict?.state === "suspended" ? ref : []));
    return { type: "suspended", holders };
  }

  #toErrorResult(error: unknown): RunResult {
    if (this.#interruption) return { type: "interrupted", why: this.#interruption };
    const code = error instanceof FairleadError ? error.code : undefined;
    if (code === "locked") return { type: "interrupted", why: "restarted" };
    const hasFailed =
      this.#fetched && (code === "input" || code === "refused" || code === "denied" || code === "timed-out");
    return { type: "ended", phase: hasFailed ? "Failed" : "Error", message: formatOperationError(error) };
  }
}
