/** Creates, updates and deletes a set's Applications. */
import type { Application } from "../../argo/api/application.ts";
import { APPLICATIONS } from "../../argo/api/names.ts";
import { getStep } from "../../argo/api/rollout.ts";
import { type ApplicationWrite, type AppSetChanges, prepareDeletion } from "../../argo/appset/changes.ts";
import { isControlledBy, pickManagedFields } from "../../argo/appset/ownership.ts";
import type { AppSetProblem } from "../../argo/appset/status.ts";
import { resolveApplication } from "../../argo/resolve.ts";
import { formatApp } from "../../core/app.ts";
import { computeDelay } from "../../core/backoff.ts";
import { groupBy } from "../../core/collections.ts";
import { FairleadError } from "../../core/errors.ts";
import { toDigest } from "../../core/json.ts";
import { Limiter } from "../../core/limiter.ts";
import type { KubeObject } from "../../core/object.ts";
import { hasStatus } from "../../kube/errors.ts";
import { FAILURE_BACKOFF } from "../../source/workspace/limiter.ts";
import type { ControllerServices } from "../runtime/services.ts";
import type { ReconciledObject } from "../runtime/sharded-controller.ts";

/**
 * The field manager of sets. It is not the controller's own, since the time of this one's last write tells which
 * statuses are outdated.
 */
export const SET_MANAGER = "fairlead-applicationset";

/** How many writes run at once. They are so few that syncs keep most of the connection. */
const AT_ONCE = 8;

type Verb = "Create" | "Update" | "Delete";

/** Writes one set's Applications. A conflict with another write is no error, since the watch brings that write. */
export class ApplicationWriter {
  readonly #services: Omit<ControllerServices, "caches">;
  readonly #options: { readonly signal: AbortSignal; readonly fieldManager: string };
  readonly #limit = new Limiter(AT_ONCE);
  /** What the server made of the last write, by name. A webhook may change it, and must not start a loop. */
  readonly #lastWrites = new Map<string, string>();
  readonly #refusals = new Map<string, AppSetProblem>();
  #backoff = { times: 0, until: 0 };
  #hasConflict = false;
  /** How many writes and deletions have met another write. */
  #conflicts = 0;
  #hasWritten = false;

  constructor(services: Omit<ControllerServices, "caches">, signal: AbortSignal) {
    this.#services = services;
    this.#options = { signal, fieldManager: SET_MANAGER };
  }

  /**
   * Makes the changes. `retryAt` is when the writes that were refused are sent again, and `hasConflict` says that some
   * are yet to be made.
   */
  async apply(
    set: ReconciledObject,
    changes: AppSetChanges,
  ): Promise<{ failures: AppSetProblem[]; hasConflict: boolean; hasWritten: boolean; retryAt?: number }> {
    const now = this.#services.cluster.now();
    if (now >= this.#backoff.until) this.#refusals.clear();
    const wasBackingOff = this.#refusals.size > 0;
    this.#hasConflict = this.#hasWritten = false;
    // An Application that sees its new spec then sees those of the earlier steps too, and is deleted after the later ones.
    const writes = groupByStep(changes.writes, ({ wanted }) => wanted);
    const deletions = groupByStep(changes.deletions, (each) => each).reverse();
    const outcomes = await Promise.all([
      this.#runInOrder(writes, (write) => this.#write(set, write)),
      this.#runInOrder(deletions, (obsoleteApp) => this.#delete(set, obsoleteApp, changes)),
    ]);
    const times = this.#backoff.times + 1;
    if (this.#refusals.size === 0) this.#backoff = { times: 0, until: 0 };
    else if (!wasBackingOff) this.#backoff = { times, until: now + computeDelay(times, FAILURE_BACKOFF) };
    return {
      failures: outcomes.flat(),
      hasConflict: this.#hasConflict,
      hasWritten: this.#hasWritten,
      retryAt: this.#backoff.until || undefined,
    };
  }

  /** Lets refused writes be tried at once. It is for when what the set says has changed. */
  forgetRefusals(): void {
    this.#refusals.clear();
  }

  /** Works through the groups, and stops after one in which anything has failed or must be done again. */
  async #runInOrder<T>(
    groups: readonly T[][],
    work: (item: T) => Promise<AppSetProblem | undefined>,
  ): Promise<AppSetProblem[]> {
    for (const group of groups) {
      const conflicts = this.#conflicts;
      const failures = (await Promise.all(group.map(work))).flatMap((each) => each ?? []);
      if (failures.length > 0 || this.#conflicts > conflicts) return failures;
    }
    return [];
  }

  async #write(set: ReconciledObject, { wanted, live }: ApplicationWrite): Promise<AppSetProblem | undefined> {
    const { name } = wanted.metadata;
    const digestWrite = (stored: Application): string =>
      toDigest([pickManagedFields(wanted), pickManagedFields(stored)]);
    if (live && this.#lastWrites.get(name) === digestWrite(live)) return undefined;
    // Keeping an Application or its objects from harm needs no leave of its project.
    const adopts = isControlledBy(set, wanted) && !(live && isControlledBy(set, live));
    const validationError =
      adopts || toDigest(live?.spec) !== toDigest(wanted.spec) ? this.#validate(wanted) : undefined;
    if (validationError)
      return {
        reason: "ApplicationValidationError",
        message: `The Application ${name} could not run. ${validationError.message}`,
      };
    return this.#attempt(set, live ? "Update" : "Create", wanted, async () => {
      const stored = live
        ? await this.update(wanted)
        : await this.#services.cluster.create(APPLICATIONS, wanted, this.#options);
      this.#hasWritten ||= stored.metadata.resourceVersion !== live?.metadata.resourceVersion;
      this.#lastWrites.set(name, digestWrite(stored as Application));
    });
  }

  #delete(set: ReconciledObject, obsoleteApp: Application, changes: AppSetChanges): Promise<AppSetProblem | undefined> {
    return this.#attempt(set, "Delete", obsoleteApp, async () => {
      const { uid, name } = obsoleteApp.metadata;
      const prepared = prepareDeletion(obsoleteApp, changes);
      const { metadata } = prepared === obsoleteApp ? obsoleteApp : await this.update(prepared);
      // Only as it was seen: it may have left the set since, or have its finalizer back.
      const { resourceVersion } = metadata;
      await this.#services.cluster.delete(toAddress(obsoleteApp.metadata), {
        ...this.#options,
        uid,
        resourceVersion,
      });
      this.#lastWrites.delete(name);
    });
  }

  /** Updates an Application, on condition that it is still at the version that it has. */
  update(application: Application): Promise<KubeObject> {
    const { spec, metadata } = pickManagedFields(application);
    const patch = [
      { op: "replace", path: "/metadata/resourceVersion", value: application.metadata.resourceVersion },
      { op: "add", path: "/spec", value: spec },
      ...Object.entries(metadata).map(([field, value]) => ({ op: "add", path: `/metadata/${field}`, value })),
    ];
    return this.#services.cluster.patch(toAddress(application.metadata), "json", patch, this.#options);
  }

  #validate(application: Application): FairleadError | undefined {
    try {
      return void resolveApplication(application, this.#services.settings);
    } catch (error) {
      if (error instanceof FairleadError) return error;
      throw error;
    }
  }

  async #attempt(set: ReconciledObject, verb: Verb, { metadata: { name } }: Application, work: () => Promise<void>) {
    const { telemetry, log } = this.#services;
    const [key, done] = [`${verb} ${name}`, `${verb.toLowerCase()}d`];
    if (this.#refusals.has(key)) return this.#refusals.get(key);
    try {
      await this.#limit.add(work);
      const message = `The Application ${name} was ${done}.`;
      telemetry.recordEvent(set, "Normal", `${verb}d`, message);
      log({ level: "info", applicationSet: formatApp(set.metadata), message });
    } catch (error) {
      if (hasStatus(error, 404, 409)) {
        this.#conflicts++;
        this.#hasConflict ||= verb !== "Delete";
        return undefined;
      }
      if (!(error instanceof FairleadError)) throw error;
      this.#refusals.set(key, {
        reason: `${verb}ApplicationError`,
        message: `The Application ${name} could not be ${done}: ${error.message}`,
      });
    }
    return this.#refusals.get(key);
  }
}

function groupByStep<T>(items: readonly T[], getApplication: (item: T) => Application): T[][] {
  const groups = groupBy(items, (each) => getStep(getApplication(each)) ?? Number.MAX_SAFE_INTEGER);
  return [...groups].sort(([a], [b]) => a - b).map(([, some]) => some);
}

function toAddress({ name, namespace }: Application["metadata"]) {
  return { api: APPLICATIONS, namespace, name };
}
