import { withStamp } from "../../core/app.ts";
import { type ApiKind, splitApiVersion, toKindKey, toRef } from "../../core/identity.ts";
import { withField } from "../../core/json.ts";
import { isBuiltInGroup, isWorkload } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { judgeExistence, toFinding } from "../../health/finding.ts";
import {
  findMissingNamespace,
  isMalformed,
  judgeImmutable,
  judgeMissingKind,
  judgeRejection,
  type Rejection,
} from "../../health/rejection.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ApiError, hasStatus } from "../../kube/errors.ts";
import { computeFingerprint } from "../../plan/apply/controller-fields.ts";
import {
  findImmutableFields,
  findRecreationObstacle,
  isAllocated,
  isRunOnEverySync,
} from "../../plan/apply/recreation.ts";
import { isJobOrPod, resolveHookRef } from "../../plan/desired/hooks.ts";
import { type DesiredObject, withNamespace } from "../../plan/desired/objects.ts";
import { EXPIRED, isExpiringJob } from "../../plan/desired/skips.ts";
import type { ApplyStep } from "../../plan/plan.ts";
import type { Task, TaskContext } from "../execute/executor.ts";
import { toInventoryEntry } from "../history/inventory.ts";
import type { Journal } from "../history/journal.ts";
import type { PreparedSync } from "../prepare/prepared.ts";
import { isLeftAsApplied } from "../prepare/prepared.ts";
import type { RunPolicy } from "../request.ts";
import type { StatusReader } from "../watch/status-watcher.ts";
import { detectExpiredRun, type HookDeps, runHook } from "./hook.ts";
import { createNamespace } from "./namespace.ts";
import type { Pruner } from "./pruner.ts";
import { toRejection } from "./rejection.ts";
import { createStatusReader, failStep, retryUntilAccepted, waitToRetry } from "./task.ts";
import { type ApplyTarget, ObjectWriter, type WriterDeps } from "./writer.ts";

/** How often a write is tried in silence while the server takes up a new schema or frees a port: about 3 s. */
const QUIET_TRIES = 7;

/** A step that starts later than this after the snapshot reads its object again. */
const SNAPSHOT_MAX_AGE = 2 * SECOND;

/** What the applier uses itself, and what it hands on to its writer and to hooks. */
type ApplierDeps = WriterDeps &
  HookDeps & {
    readonly prepared: Pick<PreparedSync, "digest" | "dryRuns" | "inventory" | "leavesDrift" | "restoresNamespace">;
    readonly cluster: Cluster;
    readonly policy: Pick<RunPolicy, "grace" | "recreate" | "pruneProtected" | "confirmDeletion">;
    readonly journal: Pick<Journal, "forget" | "markHookSucceeded" | "markJobSucceeded">;
    readonly pruner: Pick<Pruner, "retainClaims">;
  };

/** Carries out the steps that apply an object. */
export class Applier {
  readonly #deps: ApplierDeps;
  readonly #writer: ObjectWriter;
  /** When the snapshot is too old to trust. A hook may change anything, so the first one brings that on at once. */
  #snapshotExpiresAt: number;

  constructor(deps: ApplierDeps) {
    this.#deps = deps;
    this.#snapshotExpiresAt = deps.prepared.live.readAt + SNAPSHOT_MAX_AGE;
    this.#writer = new ObjectWriter(deps);
  }

  createTask(step: ApplyStep): Task {
    const { prepared, observer, journal, policy } = this.#deps;
    const declared = prepared.declared.get(step.id);
    if (!declared) throw new Error(`The plan's step ${step.id} has no manifest`);
    if (step.hook) this.#snapshotExpiresAt = 0;
    const trustsSnapshot = performance.now() < this.#snapshotExpiresAt;
    let refresh: Task["refresh"];
    return {
      isWorkload: isWorkload(declared.object) && isBuiltInGroup(step.ref.group),
      grace: declared.rules.grace ?? policy.grace,
      timeout: declared.rules.timeout,
      run: async (context) => {
        const target = await this.#resolveTarget(step, declared, context);
        refresh = (signal) => observer.refresh({ ...toRef(target.object), api: target.api }, signal);
        let tries = 0;
        const attempt = (): Promise<StatusReader> =>
          step.hook
            ? runHook(target, context, this.#writer, this.#deps)
            : tries++ === 0 && declared.api
              ? this.#applyFirst(target, trustsSnapshot, context)
              : this.#applyPlain(target, false, context);
        const attemptInNamespace = (): Promise<StatusReader> =>
          attempt().catch(async (error: unknown) => {
            await this.#restoreNamespace(error, context);
            throw error;
          });
        return retryUntilAccepted(context, attemptInNamespace, (rejection, failures) =>
          this.#explain(target, rejection, failures),
        );
      },
      onReady: () => {
        if (step.hook) journal.markHookSucceeded(step.id);
        else if (isExpiringJob(declared)) journal.markJobSucceeded(step.ref);
      },
      refresh: async (signal) => refresh?.(signal),
    };
  }

  async #resolveTarget(step: ApplyStep, declared: DesiredObject, context: TaskContext): Promise<ApplyTarget> {
    const { app, prepared, journal } = this.#deps;
    const api = declared.api ?? (await this.#awaitKind(declared, context));
    const intended = resolveHookRef(declared, step.stage.phase, prepared.digest, journal.operation);
    const namespace = api.namespaced ? (intended.namespace ?? app.namespace) : undefined;
    const isAsDeclared = intended === declared.ref && namespace === intended.namespace;
    const placed = isAsDeclared
      ? declared.object
      : withNamespace(withField(declared.object, ["metadata", "name"], intended.name), namespace);
    const object = withStamp(placed, app);
    if (namespace !== intended.namespace) {
      journal.forget(intended);
      journal.put(toInventoryEntry(declared, toRef(object)));
    }
    return { step, declared, api, object };
  }

  async #awaitKind({ ref, object }: DesiredObject, context: TaskContext): Promise<ApiKind> {
    const { observer } = this.#deps;
    const { version } = splitApiVersion(object.apiVersion);
    for (let attempt = 0; ; attempt++) {
      // If discovery fails, so does the next try, and the wait is named as it is.
      if (!observer.catalog.find(ref, version)) await observer.refreshCatalog(context.signal).catch(() => undefined);
      const { catalog } = observer;
      const api = catalog.find(ref, version);
      if (api) return api;
      const versions = catalog.kinds.filter((each) => toKindKey(each) === toKindKey(ref)).map((each) => each.version);
      context.waitOn(() => judgeMissingKind(object, versions, catalog.unavailable.get(ref.group)));
      await waitToRetry(attempt, context.signal);
    }
  }

  /** Makes the app's namespace again, if that is what a write has lacked. It may have been terminating when the run began. */
  async #restoreNamespace(error: unknown, context: TaskContext): Promise<void> {
    const { prepared, app, cluster, write } = this.#deps;
    if (prepared.restoresNamespace && hasStatus(error, 404) && findMissingNamespace(error) === app.namespace)
      await write(context, (signal) => createNamespace(cluster, app.namespace, true, signal));
  }

  #explain({ step, object }: ApplyTarget, rejection: Rejection, tries: number): StatusReader | undefined {
    const mayBeOldSchema = tries < QUIET_TRIES && this.#writer.redefined.has(toKindKey(step.ref));
    if (mayBeOldSchema && isMalformed(rejection)) return undefined;
    // Another Service of this wave may be about to give the port up.
    if (tries < QUIET_TRIES && isAllocated(rejection)) return undefined;
    const health = { ...this.#deps.healthSettings, changed: true, hasStatus: false };
    return (view, now) => judgeRejection(object, rejection, { ...health, view, now });
  }

  /**
   * The first try at a plain object. What a cache has said is written over only if the server confirms it, since someone
   * may have taken the object meanwhile. So a new object is created unread, however old the snapshot is.
   */
  async #applyFirst(target: ApplyTarget, trustsSnapshot: boolean, context: TaskContext): Promise<StatusReader> {
    const { prepared } = this.#deps;
    const { declared } = target;
    const need = isRunOnEverySync(declared) ? "recreate" : prepared.dryRuns.get(declared)?.need;
    if (!prepared.live.cached?.has(declared.key) || need === "nothing")
      return this.#applyPlain(target, trustsSnapshot, context);
    const isNew = !prepared.live.get(declared.key) && !isExpiringJob(declared);
    if (need === "recreate" || !(trustsSnapshot || isNew)) return this.#applyPlain(target, false, context);
    return this.#applyPlain({ ...target, isConditional: true }, true, context).catch((error) => {
      // An aggregated API may not take a version with a new object. Any other refusal comes again, and is then shown.
      if (!(error instanceof ApiError)) throw error;
      return this.#applyPlain(target, false, context);
    });
  }

  async #applyPlain(target: ApplyTarget, trustsSnapshot: boolean, context: TaskContext): Promise<StatusReader> {
    const { prepared, journal, policy, wording } = this.#deps;
    const { declared, object } = target;
    const snapshotted = prepared.live.get(declared.key);
    const live = trustsSnapshot ? snapshotted : await this.#writer.read(target, context);
    const dryRun = prepared.dryRuns.get(declared);
    if (!live && isExpiringJob(declared) && (await this.#hasExpired(target, context))) {
      const { ref, digest } = declared;
      journal.put({ ...journal.getEntry(ref), ...toInventoryEntry(declared, ref), digest });
      context.report({ action: "skipped", note: EXPIRED });
      return () => toFinding("Completed", object, "has completed", { final: true });
    }
    const isLeft = isLeftAsApplied(prepared, target.declared);
    // A Job is deleted to have it run again.
    if (!live && isLeft && !isJobOrPod(target.declared.ref)) return this.#leave(target, live, context);
    if (!live) return this.#writer.write(target, undefined, context);
    if (isRunOnEverySync(declared)) return this.#recreate(target, live, context);
    const isAsSnapshotted =
      live === snapshotted || (snapshotted && computeFingerprint(live) === computeFingerprint(snapshotted));
    if (isAsSnapshotted && dryRun?.need === "nothing") {
      context.report({ action: "unchanged" });
      return this.#writer.track(target, live, false, dryRun.ceded);
    }
    if (isLeft) return this.#leave(target, live, context);
    try {
      return await this.#writer.write(target, live, context);
    } catch (error) {
      const rejection = toRejection(error);
      if (!rejection.isImmutable) throw error;
      const obstacle = findRecreationObstacle(declared, live, { ...policy, wording });
      if (!obstacle) return this.#recreate(target, live, context);
      const fields = findImmutableFields(rejection, object, live);
      return failStep(context, judgeImmutable(toRef(live), fields, rejection, obstacle));
    }
  }

  /** Follows an object that an earlier try has applied, and that someone has changed or deleted since. */
  async #leave(
    { declared, api, object }: ApplyTarget,
    live: KubeObject | undefined,
    context: TaskContext,
  ): Promise<StatusReader> {
    const { prepared, healthSettings, observer } = this.#deps;
    // What comes after it needs this revision to run.
    if (prepared.dryRuns.get(declared)?.effects?.replacesPods)
      return failStep(
        context,
        toFinding("Superseded", object, "has had its pods changed by someone else since it was applied"),
      );
    context.report({ action: "skipped", note: "it has been changed since this revision was applied, and stays so" });
    const settings = { ...healthSettings, changed: false, hasStatus: api.hasStatus };
    return live ? createStatusReader(live, declared.rules, settings, observer) : () => judgeExistence(object);
  }

  /** Whether a Job that is not there has succeeded since the plan was made, or while no run was alive. */
  async #hasExpired(target: ApplyTarget, context: TaskContext): Promise<boolean> {
    const { dryRuns, inventory } = this.#deps.prepared;
    const wasDone = dryRuns.get(target.declared)?.need === "nothing" && inventory.get(target.declared.key)?.expires;
    return wasDone || detectExpiredRun(target, context, this.#deps);
  }

  async #recreate(target: ApplyTarget, live: KubeObject, context: TaskContext): Promise<StatusReader> {
    const { pruner, prepared } = this.#deps;
    const { api, object, declared } = target;
    // Nothing is deleted that could not be made again.
    await prepared.updater.tryCreate({ api, object, handling: declared.handling }, context.signal);
    const address = { ...toRef(live), api };
    await pruner.retainClaims(live, address, context);
    await pruner.deleteAndWait(live, address, context);
    return this.#writer.write(target, undefined, context, "recreated");
  }
}
