import { ApiError, hasStatus } from "../cluster/api-error.ts";
import type { Cluster, WriteOptions } from "../cluster/cluster.ts";
import { isImmutable, lacksRight } from "../health/rejection.ts";
import { ifAllowed } from "../observe/survey.ts";
import { updateFor } from "../plan/change.ts";
import { handEditsOf, withTrueOwners } from "../plan/hand-edits.ts";
import { endsByItself } from "../plan/hooks.ts";
import type { Ignorer } from "../plan/ignore/rule.ts";
import { isOnlyImmutable } from "../plan/recreation.ts";
import { findStaleAccount, staysHeadless } from "../plan/sticky-fields.ts";
import type { Handling } from "../plan/sync-options.ts";
import {
  asIfApplied,
  asIfInherited,
  inherited,
  isMovingIn,
  isOwn,
  MANAGER,
  predecessorsOf,
  staleDefaults,
  withoutUninherited,
} from "../plan/takeover.ts";
import { withoutUnknownFields } from "../plan/unknown-fields.ts";
import type { ApiKind } from "../resource/api-kind.ts";
import { keyOf, refOf } from "../resource/identity.ts";
import { withField } from "../resource/json.ts";
import type { KubeObject, ManagedFields } from "../resource/object.ts";
import { rejectionOf } from "./attempt.ts";
import type { Autoscalers } from "./autoscalers.ts";

/** A busy Lease can change between the read and the write more than once. */
const MAX_CONFLICTS = 8;

export interface Update {
  readonly api: ApiKind;
  readonly object: KubeObject;
  readonly handling: Handling;
  /** Default: Fairlead's own. */
  readonly manager?: string;
}

export interface Updated {
  readonly object: KubeObject;
  /** The live object that the apply was based on. */
  readonly before?: KubeObject;
  /** Whether a declared field was left as it is live, for a reason that may not hold next time. */
  readonly ceded: boolean;
}

/** Applies objects, for real or as a dry run. It takes over from other tools, and leaves alone what is a controller's. */
export class Updater {
  private readonly cluster: Cluster;
  private readonly autoscalers: Autoscalers;
  private readonly ignorerFor: (handling: Handling) => Ignorer | undefined;

  private readonly earlier: ReadonlyMap<string, KubeObject>;

  /** `earlier` has, by key, the last manifest of each changed object that someone has edited. */
  constructor(
    cluster: Cluster,
    autoscalers: Autoscalers,
    ignorerFor: (handling: Handling) => Ignorer | undefined,
    earlier: ReadonlyMap<string, KubeObject> = new Map(),
  ) {
    this.earlier = earlier;
    this.cluster = cluster;
    this.autoscalers = autoscalers;
    this.ignorerFor = ignorerFor;
  }

  /** `over` is the live object as last read. */
  async apply(update: Update, over: KubeObject | undefined, given: WriteOptions): Promise<Updated> {
    const { api, object, manager } = update;
    const options = { ...given, fieldManager: manager };
    for (let before = over, conflicts = 0; ; conflicts++) {
      try {
        return await this.leniently(update, options, (next) => this.overClashes(next, before, options));
      } catch (error) {
        if (!before || !hasStatus(error, 409) || conflicts >= MAX_CONFLICTS) throw error;
        before = await this.cluster.get({ ...refOf(object), api }, { signal: options.signal });
      }
    }
  }

  /** Whether the server would take the object as a new one. It looks for a namesake only after it has accepted it. */
  async tryCreate(update: Update, signal: AbortSignal | undefined): Promise<void> {
    const { api, object, handling } = update;
    const fieldValidation = handling.Validate === "true" ? "Strict" : "Ignore";
    await this.cluster
      .create(api, object, { dryRun: true, fieldValidation, signal, onWarning: () => undefined })
      .catch((error) => {
        if (lacksRight(rejectionOf(error))) return this.tryByName(update, signal);
        throw error;
      })
      .catch((error) => {
        if (!hasStatus(error, 409) && !(hasStatus(error, 422) && /is already allocated/.test(error.message)))
          throw error;
      });
  }

  /** What a create would make of an object that exists, as far as the server will try it under another name. */
  async asNew({ api, object }: Update, signal: AbortSignal | undefined): Promise<KubeObject> {
    const { name, ...metadata } = object.metadata;
    const renamed = { ...object, metadata: { ...metadata, generateName: "fairlead-" } };
    const tried = await this.cluster
      .create(api, renamed, { dryRun: true, signal, onWarning: () => undefined })
      .catch(() => renamed);
    return withField(withField(tried, ["metadata", "generateName"], undefined), ["metadata", "name"], name);
  }

  /** A right on one name cannot cover a plain create. An apply is checked as one too, and against any namesake. */
  private async tryByName(update: Update, signal: AbortSignal | undefined): Promise<void> {
    await this.apply(update, undefined, { dryRun: true, signal, onWarning: () => undefined }).catch((error) => {
      // Next to nothing in a Job or a pod may change, and nothing is lost with one.
      const isNamesakes = endsByItself(refOf(update.object))
        ? hasStatus(error, 422)
        : isOnlyImmutable(rejectionOf(error));
      if (!isNamesakes) throw error;
    });
  }

  private async leniently(
    update: Update,
    options: WriteOptions,
    send: (update: Update) => Promise<Updated>,
  ): Promise<Updated> {
    try {
      return await send(update);
    } catch (error) {
      const known =
        error instanceof ApiError &&
        update.handling.Validate === "false" &&
        withoutUnknownFields(update.object, error.message);
      if (!known) throw error;
      options.onWarning?.(`Validate=false leaves out the unknown field ${known.fields.join(", ")}`);
      return this.leniently({ ...update, object: known.object }, options, send);
    }
  }

  /** An edit by hand may leave a field that the declared ones rule out, such as a second handler of a probe. */
  private async overClashes(update: Update, live: KubeObject | undefined, options: WriteOptions): Promise<Updated> {
    if (!live) return { object: (await this.cluster.apply(update.api, update.object, options)).object, ceded: false };
    try {
      return await this.applyOver(update, live, options);
    } catch (error) {
      if (!hasStatus(error, 422) || isImmutable(error) || handEditsOf(live).length === 0) throw error;
      const replacing: Update = { ...update, handling: { ...update.handling, Replace: "true" } };
      const tried = await this.applyOver(replacing, live, { ...options, dryRun: true }).catch((second) => {
        throw hasStatus(second, 409) ? second : error;
      });
      return options.dryRun ? tried : this.applyOver(replacing, live, options);
    }
  }

  private async applyOver(
    { api, object, handling, manager }: Update,
    found: KubeObject,
    options: WriteOptions,
  ): Promise<Updated> {
    const corrected = withTrueOwners(found, this.earlier.get(keyOf(refOf(object))), object);
    const isTakeover = isMovingIn(found, handling);
    const ignorer = isTakeover ? this.ignorerFor({ ...handling, RespectIgnoreDifferences: "true" }) : undefined;
    const live = isTakeover
      ? withoutUninherited(corrected, object, ignorer?.(object, corrected, "replace") ?? object)
      : corrected;
    const respectful = this.ignorerFor(handling)?.(object, live) ?? object;
    const former = predecessorsOf(live, handling, manager);
    const managers = [
      ...former,
      ...(live.metadata.managedFields ?? []).filter((entry) => isOwn(entry, manager ?? MANAGER)),
    ];
    if (staysHeadless(respectful, live, managers)) {
      throw new ApiError(
        422,
        "Invalid",
        `Service "${live.metadata.name}" is invalid: spec.clusterIP: Invalid value: "": may not change once set`,
      );
    }
    const predecessors = [
      ...former,
      ...staleDefaults(respectful, live),
      ...findStaleAccount(respectful, live, managers),
    ];
    const before =
      predecessors.length > 0 && !options.dryRun ? await this.inherit(api, live, predecessors, options) : live;
    const carried = updateFor(respectful, live, await this.autoscalers.scale(live));
    const ceded = carried !== object;
    const body = ceded ? withField(carried, ["metadata", "resourceVersion"], before.metadata.resourceVersion) : object;
    const applying = this.cluster.apply(api, body, options);
    if (predecessors.length === 0 || !options.dryRun) return { object: (await applying).object, before, ceded };
    const stripped = await applying.then(
      (applied) =>
        live === found
          ? asIfInherited(applied.object, predecessors, manager)
          : asIfApplied(live, body, predecessors, manager),
      (error) => {
        // What is to go may clash with what comes, as two types of one volume do.
        if (!hasStatus(error, 422)) throw error;
        return asIfApplied(live, body, predecessors, manager);
      },
    );
    // Some of what goes comes back as a default, which only the server knows.
    return {
      object:
        (await ifAllowed(
          this.cluster.update(api, withField(stripped, ["metadata", "managedFields"], undefined), options),
        )) ?? stripped,
      before,
      ceded,
    };
  }

  /** It changes no field, so nothing restarts. */
  private inherit(
    api: ApiKind,
    live: KubeObject,
    predecessors: readonly ManagedFields[],
    { signal, fieldManager }: WriteOptions,
  ): Promise<KubeObject> {
    const metadata = {
      resourceVersion: live.metadata.resourceVersion,
      managedFields: inherited(live, predecessors, fieldManager),
    };
    return this.cluster.patch({ ...refOf(live), api }, "merge", { metadata }, { signal, onWarning: () => undefined });
  }
}
