/** What must be true of an app, worked out from the commands that were given and the writes that the proxy saw. */
import { isDeepStrictEqual } from "node:util";
import { buildManifests, HOOK_PHASES, type Variants } from "./manifests.ts";
import type { RunStep } from "./steps.ts";
import { ensure } from "./violation.ts";
import type { Write } from "./writes.ts";

interface Revision {
  readonly number: number;
  readonly objects: Variants;
  readonly rollbackOf?: Revision;
  hasSucceeded?: boolean;
}

interface Operation {
  readonly isDeletion: boolean;
  readonly objects: Variants;
  readonly startedHooks: Set<string>;
  /** The pods that an operation which was cut short had started. This one may wait for them and start none. */
  readonly unfinishedHooks: Set<string>;
  outcome?: string;
}

export interface ModelObject {
  /** Whether the app has created or applied it. */
  isOwned: boolean;
  /** Absent if someone else created it. */
  readonly createdBy?: Revision;
  /** Whether it stands in for an earlier object of that name. The app may count the two as one. */
  readonly isReplacement?: boolean;
  /** The keys that others own, with their values. */
  readonly foreignKeys: Record<string, string>;
  readonly startedIn?: Operation;
}

/** One call of the engine. */
export interface Run {
  readonly step: RunStep;
  /** The number that a rollback was given. */
  readonly revision?: number;
  hasHeldLock?: boolean;
  hasLostLock?: boolean;
  /** What it deploys, or deletes. Undefined for a rollback with nowhere to go. */
  objects?: Variants;
  /** Where it rolls back to, whether by command or after a failure. */
  target?: Revision;
  operation?: Operation;
}

const areSame = (a: Variants, b: Variants) => isDeepStrictEqual(buildManifests(a), buildManifests(b));

function findDefaultTarget(revisions: Revision[]): Revision | undefined {
  const last = revisions.at(-1);
  const good = revisions.filter(({ hasSucceeded }) => hasSucceeded);
  if (!last?.rollbackOf || last.hasSucceeded) return good.findLast(({ objects }) => !areSame(objects, last.objects));
  const chosen = findDefaultTarget(revisions.slice(0, -1));
  return chosen && areSame(chosen.objects, last.objects) ? last.rollbackOf : good.at(-1);
}

export class Model {
  /** The live objects, by id. */
  readonly objects = new Map<string, ModelObject>();
  /** The oldest first. */
  revisions: Revision[] = [];
  hasRecord = false;
  /** The ids of the app's objects that went while they were its own: by hand, or as a hook that is to run again. */
  readonly #replaced = new Set<string>();
  #holder: Run | undefined;
  #operation: Operation | undefined;

  /** Takes in one write of a run, and throws if the run had no right to it. */
  observe(run: Run, write: Write) {
    if (write.type === "lock") return this.#lock(run);
    ensure(this.#holder === run, "wrote without the lock", JSON.stringify(write));
    if (write.type === "unlock") this.#holder = undefined;
    else if (write.type === "erase-record") this.hasRecord = false;
    else if (write.type === "record") this.#record(run, write);
    else if (write.type === "delete") this.#delete(run, write.id);
    else this.#apply(run, write);
  }

  /** Takes in that someone else has removed an object. */
  forget(id: string) {
    if (this.objects.get(id)?.isOwned) this.#replaced.add(id);
    this.objects.delete(id);
  }

  /** The revision that docs/guides/rollback.md says a rollback goes to. */
  findTarget({ revision }: Run) {
    if (revision !== undefined) return this.revisions.find(({ number }) => number === revision);
    return findDefaultTarget(this.revisions);
  }

  /** Throws unless a run that says it has succeeded has run its hooks and removed what it should. */
  checkSuccess(run: Run) {
    const { step, objects, target, operation } = run;
    ensure(operation, "succeeded without recording it", step.type);
    const isDeletion = step.type === "delete";
    for (const id of Object.keys(objects).filter((each) => each in HOOK_PHASES)) {
      if ((HOOK_PHASES[id] === "PreDelete") !== isDeletion) continue;
      ensure(operation.startedHooks.has(id) || operation.unfinishedHooks.has(id), "did not run a hook", id);
    }
    for (const [id, object] of this.objects) {
      if (!object.isOwned || (!isDeletion && id in objects)) continue;
      const isSpared = step.keepAdopted && (!object.createdBy || object.isReplacement);
      const isDue = step.prune || (target && this.#isCreatedAfter(object, target) && !object.isReplacement);
      ensure(isDeletion ? isSpared : !isDue, "left an object that it should delete", id);
      if (isSpared) object.isOwned = false;
    }
    ensure(this.hasRecord !== isDeletion, isDeletion ? "left its record" : "has no record", step.type);
  }

  /** A command is judged by the state in which it gets the lock, whatever it read before. */
  #lock(run: Run) {
    if (this.#holder === run) return;
    ensure(!run.hasHeldLock, "took a lock again that it had lost", run.step.type);
    if (this.#holder) this.#holder.hasLostLock = true;
    this.#holder = run;
    run.hasHeldLock = true;
    const { type, objects = {} } = run.step;
    run.target = type === "rollback" ? this.findTarget(run) : undefined;
    run.objects = { sync: objects, rollback: run.target?.objects, delete: this.revisions.at(-1)?.objects ?? {} }[type];
  }

  #record(run: Run, { revision, outcome, isEmptied }: Extract<Write, { type: "record" }>) {
    ensure(run.objects, "rolled back with no revision to go to", `it wrote revision ${revision}`);
    this.hasRecord = true;
    if (
      run.step.rollbackOnFailure &&
      run.operation?.outcome === "failed" &&
      revision !== this.revisions.at(-1).number
    ) {
      run.target = this.revisions.findLast(({ hasSucceeded }) => hasSucceeded);
      ensure(run.target, "rolled back with no revision to go to", `it wrote revision ${revision}`);
      Object.assign(run, { objects: run.target.objects, operation: undefined });
    }
    run.operation ??= this.#begin(run, revision);
    run.operation.outcome = outcome;
    if (isEmptied) this.revisions = [];
    else if (outcome === "succeeded" && !run.operation.isDeletion) this.revisions.at(-1).hasSucceeded = true;
  }

  /** The operation that a run starts, or resumes as docs/concepts/record.md says. */
  #begin({ step, objects, target }: Run, number: number) {
    const isDeletion = step.type === "delete";
    const current = this.revisions.at(-1);
    if (!isDeletion && current?.number !== number) this.revisions.push({ number, objects, rollbackOf: target });
    else if (!isDeletion) ensure(areSame(current.objects, objects), "gave other manifests the same revision", number);
    const last = this.#operation;
    const isOpen = last && !last.isDeletion && !last.outcome && areSame(last.objects, objects);
    if (isDeletion ? last?.isDeletion : isOpen) return last;
    const unfinished = [...this.objects].filter(([, { startedIn }]) => startedIn && !startedIn.outcome);
    const unfinishedHooks = new Set(unfinished.map(([id]) => id).filter((id) => id.startsWith("Pod/")));
    this.#operation = { isDeletion, objects, startedHooks: new Set(), unfinishedHooks };
    return this.#operation;
  }

  /** A deletion that keeps an adopted object takes the app's stamp off it. */
  #release(id: string) {
    const object = this.objects.get(id);
    if (!object) return;
    ensure(!object.createdBy || object.isReplacement, "gave back an object that the app created", id);
    object.isOwned = false;
  }

  #apply({ step, objects = {}, operation }: Run, { type, id }: Extract<Write, { id: string }>) {
    if (step.keepAdopted && type === "patch" && !(id in HOOK_PHASES)) return this.#release(id);
    ensure(id in objects, "wrote an object that is not declared", id);
    if (type === "create") {
      ensure(operation, "created an object before recording the intent", id);
      ensure(!operation.startedHooks.has(id), "ran a hook twice in one operation", id);
      const startedIn = id in HOOK_PHASES ? operation : undefined;
      startedIn?.startedHooks.add(id);
      const [createdBy, isReplacement] = [this.revisions.at(-1), this.#replaced.has(id)];
      this.objects.set(id, { isOwned: true, createdBy, isReplacement, foreignKeys: {}, startedIn });
    }
    // An apply may also meet an object that is being deleted.
    const object = this.objects.get(id);
    if (type === "patch" || !object) return;
    object.isOwned = true;
    if (objects[id].size) delete object.foreignKeys.size;
  }

  #delete({ step, objects = {}, target }: Run, id: string) {
    const object = this.objects.get(id);
    if (!object) return;
    ensure(object.isOwned, "deleted an object that was never the app's", id);
    if (step.type === "delete") ensure(object.createdBy || !step.keepAdopted, "deleted an adopted object", id);
    else if (id in objects) ensure(id in HOOK_PHASES, "deleted a declared object", id);
    else if (!step.prune) {
      ensure(target, "deleted an object without --prune", id);
      ensure(this.#isCreatedAfter(object, target), "rolled back what no later revision created", id);
    }
    this.objects.delete(id);
    if (step.type !== "delete" && id in objects) this.#replaced.add(id);
    else this.#replaced.delete(id);
  }

  #isCreatedAfter({ createdBy }: ModelObject, target: Revision) {
    return this.revisions.indexOf(createdBy) > this.revisions.indexOf(target);
  }
}
