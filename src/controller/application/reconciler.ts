/** Reconciles one Application. */
import type { Application } from "../../argo/api/application.ts";
import { ANNOTATIONS } from "../../argo/api/names.ts";
import { parseApplicationStatus, parseOperation } from "../../argo/api/schema.ts";
import { decide } from "../../argo/operation/decide.ts";
import { type Decision, type Effect, INITIAL_BACKOFF, type ReconcileInput } from "../../argo/operation/decision.ts";
import { isApproved } from "../../argo/operation/state.ts";
import { type ResolvedApplication, resolveApplication } from "../../argo/resolve.ts";
import { buildApplicationStatus } from "../../argo/status/build.ts";
import { hashSpec, isEquivalent } from "../../argo/status/staleness.ts";
import { formatMessage } from "../../argo/status/wording.ts";
import { formatApp } from "../../core/app.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { formatRef } from "../../core/identity.ts";
import { getAnnotation } from "../../core/object.ts";
import { findEarliest } from "../../health/finding.ts";
import { withoutManagedFields } from "../../kube/cache/informer.ts";
import type { ClusterCache } from "../runtime/cluster-cache.ts";
import { ReconcileLoop } from "../runtime/reconcile-loop.ts";
import type { ControllerServices } from "../runtime/services.ts";
import { correctDrift, dryRunRetry } from "./background-task.ts";
import { Comparer } from "./comparer.ts";
import { getApprovalTime, getRefreshRequest, type ReconcileBranch, type ReconcileContext } from "./context.ts";
import { DeletionBranch } from "./deletion.ts";
import { OperationRunner } from "./runner.ts";
import { type StatusPatch, StatusPatcher } from "./status-patcher.ts";
import { createApplicationTarget } from "./target.ts";

/** The app's hold on the cluster that it deploys to. */
interface DestinationState {
  readonly lookout: ClusterCache;
  readonly comparer: Comparer;
}

interface BackgroundTask {
  readonly abort: AbortController;
  readonly done: Promise<void>;
  isOutdatedBy(facts: ReconcileInput): boolean;
}

/**
 * Keeps one Application. Comparing and syncing go on in the background and only report. A step gathers the facts,
 * decides, stores the decision, and acts only once it is stored.
 */
export class NormalBranch implements ReconcileBranch {
  readonly #host: ReconcileContext;
  #station: DestinationState | undefined;
  #run: OperationRunner | undefined;
  #errand: BackgroundTask | undefined;
  /** The basis at which the last probe found nothing in the way. */
  #clearedAt: string | undefined;
  #memory = INITIAL_BACKOFF;
  #isClosed = false;

  constructor(host: ReconcileContext) {
    this.#host = host;
  }

  async reconcile(application: Application, now: number): Promise<number | undefined> {
    const { brief, invalid } = this.#briefOf(application);
    const refresh = getRefreshRequest(application);
    const comparer = this.#stationFor(brief)?.comparer;
    const operatingSince = this.#run?.hasEnded === false ? this.#run.startedAt : undefined;
    if (refresh === undefined) comparer?.forgetRefresh();
    const compareAt = brief && comparer?.refreshIfDue(brief, refresh, operatingSince, now);
    const facts = this.#factsOf(application, brief, invalid, now);
    if (this.#errand?.isOutdatedBy(facts)) this.#errand.abort.abort();
    const course = decide(facts);
    const draft = this.#draftOf(application, facts, course, invalid);
    if (!draft.status.sync && !draft.status.operationState) return compareAt;

    const publication = await this.#host.publish(application, draft, now);
    if (publication.type === "overtaken" || this.#isClosed) return undefined;
    if (publication.type === "stored" && draft.answersRefresh) comparer?.forgetRefresh();
    this.#follow(course, facts);
    return findEarliest([compareAt, course.wakeAt, publication.type === "put-off" ? publication.until : undefined]);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#run?.interrupt("restarted");
    this.#errand?.abort.abort();
    this.#stationFor(undefined);
    await Promise.all([this.#run?.done, this.#errand?.done]);
  }

  #briefOf(application: Application): { brief?: ResolvedApplication; invalid?: string } {
    try {
      return { brief: resolveApplication(application, this.#host.services.settings) };
    } catch (error) {
      if (!(error instanceof FairleadError)) throw error;
      return { invalid: formatMessage(error) };
    }
  }

  #stationFor(brief: ResolvedApplication | undefined): DestinationState | undefined {
    const { lookouts } = this.#host.services;
    const cluster = brief?.charter.target.reader;
    const old = this.#station;
    if (old?.lookout.cluster === cluster) return old;
    old?.comparer.close();
    if (old) lookouts.release(old.lookout);
    const lookout = cluster && lookouts.acquire(cluster);
    this.#station = lookout && { lookout, comparer: new Comparer({ ...this.#host, lookout }) };
    return this.#station;
  }

  #factsOf(
    application: Application,
    brief: ResolvedApplication | undefined,
    invalid: string | undefined,
    now: number,
  ): ReconcileInput {
    const comparer = this.#station?.comparer;
    const isFresh = brief !== undefined && comparer?.isFreshFor(brief) === true;
    const sight = isFresh && !comparer?.last?.error ? comparer?.last?.sight : undefined;
    const asked = application.operation ? parseOperation(application.operation) : undefined;
    const hasPassed = sight !== undefined && this.#clearedAt === sight.basis;
    return {
      ...{ now, brief, isFresh, sight, memory: this.#memory },
      problem: invalid ?? asked?.problem,
      request: asked?.operation,
      status: parseApplicationStatus(application.status),
      approvedAt: getApprovalTime(application),
      healths: comparer?.healths ?? new Map(),
      run: this.#run?.getState(sight),
      errand: this.#errand ? "underway" : hasPassed ? "passed" : undefined,
    };
  }

  #draftOf(
    application: Application,
    facts: ReconcileInput,
    course: Decision,
    invalid: string | undefined,
  ): StatusPatch {
    const { brief, status: before, healths, now, isFresh } = facts;
    const { state, condition, request } = course;
    const outlook = isFresh ? this.#station?.comparer.last : undefined;
    const refresh = getRefreshRequest(application);
    return {
      status: buildApplicationStatus({ before, state, brief, outlook, invalid, healths, condition, now }),
      operation: request && request === facts.request ? application.operation : request,
      intent: invalid ? hashSpec(application) : outlook?.intent,
      answersRefresh: refresh !== undefined && (invalid !== undefined || outlook?.refresh === refresh),
    };
  }

  #follow({ deed, state, keepsRun, memory }: Decision, facts: ReconcileInput): void {
    const { brief } = facts;
    const station = this.#station;
    this.#memory = memory ?? this.#memory;
    if (!keepsRun) this.#run = undefined;
    if (deed?.type === "interrupt") this.#run?.interrupt(deed.why);
    if (!deed || !brief || !station) return;
    if (deed.type === "probe" || deed.type === "mend") this.#send(deed, facts, station);
    if (deed.type !== "launch" || !state) return;
    const { lookout, comparer } = station;
    const launch = { brief, state, isNew: deed.isNew, isApproved: isApproved(facts, state) };
    this.#clearedAt = undefined;
    this.#run = new OperationRunner(launch, { ...this.#host, lookout, subscription: comparer.subscription }, () =>
      this.#wrote(),
    );
  }

  #send(
    deed: Effect & { type: "probe" | "mend" },
    { brief, sight, request }: ReconcileInput,
    { lookout }: DestinationState,
  ): void {
    if (!brief || !sight) return;
    const { services, onWarning, onChange } = this.#host;
    const abort = new AbortController();
    const { signal } = abort;
    const ground = { brief, sight, signal, site: createApplicationTarget(brief, services) };
    const go = async (): Promise<void> => {
      if (deed.type === "probe") {
        const probing = lookout.limiter.run("bulk", signal, () => dryRunRetry(deed.keys, ground));
        this.#clearedAt = (await probing.catch(() => false)) ? sight.basis : undefined;
        return;
      }
      const failure = await correctDrift(deed.objects, ground).catch(formatMessage);
      const names = deed.objects.map(({ ref }) => formatRef(ref)).join(", ");
      if (failure && !signal.aborted) onWarning(formatMessage(`The drift of ${names} was not undone: ${failure}`));
      this.#wrote();
    };
    const done = go().then(() => {
      this.#errand = undefined;
      onChange();
    });
    const isOutdatedBy = (later: ReconcileInput): boolean =>
      later.brief?.key !== brief.key ||
      !isEquivalent(later.request, request) ||
      (later.sight ?? sight).basis !== sight.basis;
    this.#errand = { abort, done, isOutdatedBy };
  }

  #wrote(): void {
    this.#station?.comparer.invalidate();
    this.#host.onChange();
  }
}

function chooseBranch(application: Application): typeof NormalBranch | typeof DeletionBranch | undefined {
  if (getAnnotation(application, ANNOTATIONS.skipReconcile)?.value === "true") return undefined;
  return application.metadata.deletionTimestamp ? DeletionBranch : NormalBranch;
}

/** Runs the steps of one Application, one at a time. Whatever goes wrong in here stays with that Application. */
export class ApplicationReconciler {
  /** The newest that is known, from the watch or from a write. */
  application: Application;
  readonly #services: ControllerServices;
  readonly #host: ReconcileContext;
  readonly #loop: ReconcileLoop;
  #duty: ReconcileBranch | undefined;

  /** `after` is the end of the last worker of this name. */
  constructor(application: Application, services: ControllerServices, after: Promise<void> | undefined) {
    const onError = (error: unknown): void => this.#logError(error);
    this.#loop = new ReconcileLoop({
      reconcile: () => this.#reconcile(),
      now: () => services.cluster.now(),
      onError,
      after,
    });
    const publisher = new StatusPatcher(services, this.#loop.signal);
    this.application = application;
    this.#services = services;
    this.#host = {
      services,
      publish: async (base, draft, now) => {
        const publication = await publisher.patch(base, draft, now);
        if (publication.type === "stored") this.update(withoutManagedFields(publication.application));
        return publication;
      },
      setFinalizers: (base, finalizers) => publisher.setFinalizers(base, finalizers),
      onChange: () => this.enqueue(),
      onCompared: (milliseconds) => services.telemetry.recordComparison(this.application, milliseconds),
      onWarning: (message) => this.#warn(message),
      onError,
    };
  }

  update(application: Application): void {
    const versionOf = ({ metadata }: Application): number => Number(metadata.resourceVersion);
    if (versionOf(application) <= versionOf(this.application)) return;
    this.application = application;
    this.enqueue();
  }

  enqueue(): void {
    this.#loop.enqueue();
  }

  /** An open operation is interrupted, and stays open for whoever gets the Application next. */
  async close(): Promise<void> {
    await Promise.all([this.#loop.close(), this.#duty?.close()]);
  }

  async #reconcile(): Promise<number | undefined> {
    const Wanted = chooseBranch(this.application);
    if (this.#duty && !(Wanted && this.#duty instanceof Wanted)) {
      await this.#duty.close();
      this.#duty = undefined;
      return 0;
    }
    this.#duty ??= Wanted && new Wanted(this.#host);
    return this.#duty?.reconcile(this.application, this.#services.cluster.now());
  }

  #warn(message: string): void {
    this.#services.telemetry.recordEvent(this.application, "Warning", "SyncWarning", message);
    this.#services.log({ level: "warn", application: formatApp(this.application.metadata), message });
  }

  #logError(error: unknown): void {
    if (this.#loop.signal.aborted) return;
    const application = formatApp(this.application.metadata);
    this.#services.log({ level: "error", application, message: `It could not be reconciled: ${getMessage(error)}` });
  }
}
