import { type ApiKind, toKindKey, toRef } from "../../core/identity.ts";
import { CRD, isBuiltInGroup } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { type HealthContext, toFinding } from "../../health/finding.ts";
import { computeFingerprint } from "../../plan/apply/controller-fields.ts";
import { isJobOrPod, isMadeFrom } from "../../plan/desired/hooks.ts";
import { type DesiredObject, getDefinedKind } from "../../plan/desired/objects.ts";
import { findOtherOwner } from "../../plan/hazards/preflight.ts";
import type { ApplyStep } from "../../plan/plan.ts";
import { guardOwnership } from "../../plan/prune/guards.ts";
import type { TaskContext } from "../execute/executor.ts";
import { toInventoryEntry } from "../history/inventory.ts";
import type { Journal } from "../history/journal.ts";
import type { PreparedSync } from "../prepare/prepared.ts";
import type { RunPolicy } from "../request.ts";
import type { Action } from "../result.ts";
import type { StatusReader } from "../watch/status-watcher.ts";
import { createStatusReader, failStep, type TaskDeps, toObjectQuery, waitForDeletion } from "./task.ts";

/** How soon the record says that an object was applied, so that a run which follows a kill can tell a person's change. */
const SAVE_APPLIED_AFTER = 300;

const NO_KEY = "The key to its copy in the record cannot be stored in its namespace, so no rollback can restore it.";

export interface WriterDeps extends Pick<TaskDeps, "app" | "wording" | "observer" | "reader" | "write" | "emit"> {
  readonly prepared: Pick<PreparedSync, "mayAdopt" | "redact" | "updater">;
  readonly journal: Pick<Journal, "getEntry" | "put" | "saveKey" | "saveIn">;
  readonly policy: Pick<RunPolicy, "leavesDrift">;
  readonly healthSettings: Pick<HealthContext, "settle" | "rehearsal" | "hookProducts" | "healthCheck">;
}

/** One step's object, now that its kind is served and its name is known. */
export interface ApplyTarget {
  readonly step: ApplyStep;
  readonly declared: DesiredObject;
  readonly api: ApiKind;
  readonly object: KubeObject;
  /** Whether a write must fail with 409 if the live object is not as it was read. */
  readonly isConditional?: boolean;
}

/** Reads, writes and records one object, for plain objects and hooks alike. */
export class ObjectWriter {
  /** The kinds whose CRDs this run has updated. */
  readonly redefined = new Set<string>();
  readonly #deps: WriterDeps;

  constructor(deps: WriterDeps) {
    this.#deps = deps;
  }

  /** The live object now. If another app has made it since the snapshot, the run fails. */
  async read({ api, object }: ApplyTarget, context: TaskContext): Promise<KubeObject | undefined> {
    const { reader, app, prepared, wording } = this.#deps;
    const live = await reader.read(toRef(object), api.version, context.signal);
    const rival = live && !prepared.mayAdopt(live) ? findOtherOwner(live, app) : undefined;
    if (!rival) return live;
    const otherWay = app.application ? "Remove it there" : "sync under that app's name";
    const remedy = `${otherWay}, or ${wording.enable("adopt")}`;
    return failStep(context, toFinding("OwnedElsewhere", object, `belongs to the app ${rival}`, { remedy }));
  }

  /** Applies an object and records it. `asNew` is how its creation is reported. */
  async write(
    target: ApplyTarget,
    live: KubeObject | undefined,
    context: TaskContext,
    asNew: Action = "created",
  ): Promise<StatusReader> {
    const { app, journal, prepared, observer, write, emit } = this.#deps;
    const { api, object, step, isConditional } = target;
    const { handling, manager } = target.declared;
    const ref = toRef(object);
    // What may be deleted the moment that it ends is watched from before it starts.
    if (isJobOrPod(ref) || (step.hook && !isBuiltInGroup(ref.group))) {
      await observer.waitFor((view) => view.find(toObjectQuery(object)) ?? [], context.signal);
    }
    const onWarning = (message: string): void => emit({ type: "warning", ref, message: prepared.redact(message) });
    if (toKindKey(ref) === "Secret" && !(await journal.saveKey(ref.namespace ?? ""))) onWarning(NO_KEY);
    // An apply checks a built-in kind against its schema anyway. Asking for that too only makes the server parse twice.
    const fieldValidation = isBuiltInGroup(ref.group) ? "Ignore" : "Strict";
    // Someone may have made it since the intent was recorded.
    const entry = live && guardOwnership(live, app, journal.getEntry(ref)) ? journal.getEntry(ref) : undefined;
    if (entry && !entry.adopted) journal.put({ ...entry, adopted: true, createdIn: undefined });
    // A hook may run and delete itself while the reply is lost, and sending it again would then run it twice.
    const isRepeatable = !(step.hook && isJobOrPod(ref));
    const options = { onWarning, fieldValidation, isRepeatable } as const;
    const result = await write(context, async (signal) => {
      const started = isRepeatable ? undefined : await this.#findStarted(object, signal);
      return started
        ? { started }
        : prepared.updater.apply({ api, object, handling, manager, isConditional }, live, { ...options, signal });
    });
    if ("started" in result) {
      context.report({ action: asNew, ref });
      return this.track(target, result.started, true);
    }
    const { object: applied, before, ceded } = result;
    if (applied.metadata.deletionTimestamp) {
      await waitForDeletion(applied, observer, context);
      return this.write(target, undefined, context, asNew);
    }
    const isNew = before?.metadata.uid !== applied.metadata.uid;
    // After a lost reply, `before` may be the outcome of this very write.
    const isSame = live !== undefined && computeFingerprint(live) === computeFingerprint(applied);
    context.report({ action: isNew ? asNew : isSame ? "unchanged" : "updated", ref });
    if (toKindKey(ref) === CRD && !isNew && !isSame) this.redefined.add(getDefinedKind(applied));
    // Only what has a status is followed, and the rest would fill the memory.
    if (api.hasStatus || !isBuiltInGroup(ref.group) || this.#isWatched(target)) observer.recordWrite(applied);
    return this.track(target, applied, isNew || live?.metadata.generation !== applied.metadata.generation, ceded);
  }

  /** The run of a hook that an earlier try has started, as the watch last saw it. */
  async #findStarted(hook: KubeObject, signal: AbortSignal): Promise<KubeObject | undefined> {
    const { observer } = this.#deps;
    const present = await observer.waitFor((view) => view.find(toObjectQuery(hook)) ?? [], signal);
    return [...present, ...observer.getAllDeleted()].find((each) => isMadeFrom(each, hook));
  }

  #isWatched({ declared }: ApplyTarget): boolean {
    return declared.rules.waitFor !== undefined || this.#deps.healthSettings.healthCheck !== undefined;
  }

  /** Enters a live object in the record, and gives the reader of its status. */
  track({ declared, api, step }: ApplyTarget, live: KubeObject, changed: boolean, ceded = false): StatusReader {
    const { journal, healthSettings, observer } = this.#deps;
    // Whether a field is still another's does not show in the object, so the next run must look again.
    const proof = step.hook
      ? undefined
      : { digest: declared.digest, fingerprint: ceded ? undefined : computeFingerprint(live) };
    const ref = toRef(live);
    const { adopted, createdIn, expires: hadSucceeded, uid } = journal.getEntry(ref) ?? {};
    const expires = uid === live.metadata.uid ? hadSucceeded : undefined;
    const entry = toInventoryEntry(declared, ref, live.metadata.uid);
    journal.put(Object.assign(entry, proof, { adopted, createdIn, expires }));
    if (changed && this.#deps.policy.leavesDrift) journal.saveIn(SAVE_APPLIED_AFTER);
    const settings = { changed, declared: declared.object, hasStatus: api.hasStatus, ...healthSettings };
    return createStatusReader(live, declared.rules, settings, observer);
  }
}
