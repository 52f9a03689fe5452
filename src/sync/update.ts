import { ApiError, hasStatus } from "../cluster/api-error.ts";
import type { Cluster, WriteOptions } from "../cluster/cluster.ts";
import { lacksRight, type Rejection } from "../health/rejection.ts";
import { ifAllowed } from "../observe/survey.ts";
import { updateFor } from "../plan/change.ts";
import { emptiesObject, mergeOnClient, needsClientSideApply } from "../plan/client-side.ts";
import { handEditsOf, withTrueOwners } from "../plan/hand-edits.ts";
import { endsByItself } from "../plan/hooks.ts";
import type { Ignorer } from "../plan/ignore/rule.ts";
import { isAllocated, isWordedAsImmutable, listFieldCauses, withoutAllocations } from "../plan/immutability.ts";
import { withoutNulls } from "../plan/nulls.ts";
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
  retireStranded,
  staleDefaults,
  withoutUninherited,
} from "../plan/takeover.ts";
import { withoutUnknownFields } from "../plan/unknown-fields.ts";
import type { ApiKind } from "../resource/api-kind.ts";
import { keyOf, refOf } from "../resource/identity.ts";
import { withField } from "../resource/json.ts";
import { isBuiltInGroup } from "../resource/kinds.ts";
import type { KubeObject, ManagedFields } from "../resource/object.ts";
import { ImmutableError, rejectionOf } from "./attempt.ts";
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

/** What an apply is based on. */
interface Basis {
  /** The live object, with its managed fields put right. */
  readonly live: KubeObject;
  /** The managers whose fields become Fairlead's. */
  readonly predecessors: readonly ManagedFields[];
  /** The manifest, with the live values of the fields that it is told to ignore. */
  readonly declared: KubeObject;
}

const quietly = (signal: AbortSignal | undefined): WriteOptions => ({ signal, onWarning: () => undefined });

const validationOf = ({ Validate }: Handling): "Strict" | "Ignore" => (Validate === "true" ? "Strict" : "Ignore");

function refuseHeadless({ metadata }: KubeObject): never {
  const cause = { field: "spec.clusterIP", message: 'Invalid value: "": may not change once set' };
  throw new ApiError(422, "Invalid", `Service "${metadata.name}" is invalid: ${cause.field}: ${cause.message}`, [
    cause,
  ]);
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

  /** `over` is the live object as last read. Throws an `ImmutableError` if only a new object can be as declared. */
  async apply(update: Update, over: KubeObject | undefined, given: WriteOptions): Promise<Updated> {
    const { api, object, manager } = update;
    const options = { ...given, fieldManager: manager };
    for (let before = over, conflicts = 0; ; conflicts++) {
      const live = before;
      try {
        return await this.leniently(update, options, (next) =>
          live ? this.applyToExisting(next, live, options) : this.applyAsNew(next, options),
        );
      } catch (error) {
        if (!before || !hasStatus(error, 409) || conflicts >= MAX_CONFLICTS) throw error;
        before = await this.cluster.get({ ...refOf(object), api }, { signal: options.signal });
      }
    }
  }

  /** Throws if the server would not take the object as a new one. */
  async tryCreate(update: Update, signal: AbortSignal | undefined): Promise<void> {
    const refusal = await this.findCreateRefusal(update, signal);
    if (!refusal) return;
    if (!lacksRight(refusal)) throw refusal;
    await this.tryByName(update, signal);
  }

  /** What a create would make of an object that exists, as far as the server will try it under another name. */
  async asNew({ api, object }: Update, signal: AbortSignal | undefined): Promise<KubeObject> {
    const { name, ...metadata } = object.metadata;
    const renamed = withoutNulls({ ...object, metadata: { ...metadata, generateName: "fairlead-" } });
    const tried = await this.cluster.create(api, renamed, { ...quietly(signal), dryRun: true }).catch(() => renamed);
    return withField(withField(tried, ["metadata", "generateName"], undefined), ["metadata", "name"], name);
  }

  /** The server looks for a namesake only after it has accepted an object, so a dry run tries it even beside one. */
  private async findCreateRefusal(update: Update, signal: AbortSignal | undefined): Promise<ApiError | undefined> {
    const options = { ...quietly(signal), dryRun: true, fieldValidation: validationOf(update.handling) };
    const tryAsNew = (object: KubeObject): Promise<ApiError | undefined> =>
      this.cluster.create(update.api, withoutNulls(object), options).then(
        () => undefined,
        (error) => {
          if (!(error instanceof ApiError)) throw error;
          return error.status === 409 ? undefined : error;
        },
      );
    const refusal = await tryAsNew(update.object);
    return refusal && isAllocated(refusal) ? tryAsNew(withoutAllocations(update.object)) : refusal;
  }

  /** A right on one name cannot cover a plain create. An apply is checked as one too, and against any namesake. */
  private async tryByName(update: Update, signal: AbortSignal | undefined): Promise<void> {
    await this.apply(update, undefined, { ...quietly(signal), dryRun: true }).catch((error) => {
      // Next to nothing in a Job or a pod may change, and nothing is lost with one.
      const isNamesakes = endsByItself(refOf(update.object))
        ? hasStatus(error, 422)
        : isWordedAsImmutable(rejectionOf(error));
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

  private async applyAsNew({ api, object, handling }: Update, options: WriteOptions): Promise<Updated> {
    const body = withoutNulls(object);
    try {
      return { object: (await this.cluster.apply(api, body, options)).object, ceded: false };
    } catch (error) {
      if (!(error instanceof ApiError && needsClientSideApply(error, undefined))) throw error;
      const created = await this.cluster.create(api, body, { ...options, fieldValidation: validationOf(handling) });
      return { object: created, ceded: false };
    }
  }

  private async applyToExisting(update: Update, live: KubeObject, options: WriteOptions): Promise<Updated> {
    try {
      return await this.applyOver(update, live, options);
    } catch (error) {
      if (!hasStatus(error, 422)) throw error;
      const updated = await this.applyWithoutClashingFields(update, live, options);
      if (updated) return updated;
      const refusal = await this.explainRefusal(update, error, options.signal);
      if (!(refusal instanceof ImmutableError) || isBuiltInGroup(update.api.group)) throw refusal;
      // A CRD's new schema may have come into force between the two tries.
      return this.applyOver(update, live, options).catch((again) => {
        throw hasStatus(again, 422) ? refusal : again;
      });
    }
  }

  /**
   * Others' fields may rule out the declared ones: a CA bundle in a webhook that has left the manifest, or a second
   * handler that a person gave a probe. They go only if a dry run shows that to help.
   */
  private async applyWithoutClashingFields(
    update: Update,
    live: KubeObject,
    options: WriteOptions,
  ): Promise<Updated | undefined> {
    const retired = retireStranded(live, update.object, update.manager);
    const replacing: Update = { ...update, handling: { ...update.handling, Replace: "true" } };
    const fallbacks: (readonly [Update, KubeObject])[] = [
      ...(retired === live ? [] : [[update, retired] as const]),
      ...(handEditsOf(live).length > 0 ? [[replacing, retired] as const] : []),
    ];
    // A refusal that does not come again needs no fallback.
    if (fallbacks.length > 0) fallbacks.unshift([update, live]);
    for (const [fallback, over] of fallbacks) {
      const tried = await this.applyOver(fallback, over, { ...options, dryRun: true }).catch((error) => {
        if (!hasStatus(error, 422)) throw error;
      });
      if (tried) return options.dryRun ? tried : this.applyOver(fallback, over, options);
    }
    return undefined;
  }

  /** A field is immutable if the server refuses it in an update and takes it in a new object, whatever its words. */
  private async explainRefusal(update: Update, refusal: ApiError, signal: AbortSignal | undefined): Promise<ApiError> {
    if (listFieldCauses(refusal).length === 0 || isAllocated(refusal)) return refusal;
    const asNew = await this.findCreateRefusal(update, signal);
    if (asNew && lacksRight(asNew)) return isWordedAsImmutable(refusal) ? new ImmutableError(refusal) : refusal;
    // A quota has its say after validation, so its refusal shows the object to be valid.
    return !asNew || asNew.message.includes("exceeded quota") ? new ImmutableError(refusal) : asNew;
  }

  private findBasis({ object, handling, manager }: Update, found: KubeObject): Basis {
    const corrected = withTrueOwners(found, this.earlier.get(keyOf(refOf(object))), object);
    const isTakeover = isMovingIn(found, handling);
    const ignorer = isTakeover ? this.ignorerFor({ ...handling, RespectIgnoreDifferences: "true" }) : undefined;
    const live = isTakeover
      ? withoutUninherited(corrected, object, ignorer?.(object, corrected, "replace") ?? object)
      : corrected;
    const declared = this.ignorerFor(handling)?.(object, live) ?? object;
    const former = predecessorsOf(live, handling, manager);
    const own = (live.metadata.managedFields ?? []).filter((entry) => isOwn(entry, manager ?? MANAGER));
    const managers = [...former, ...own];
    if (staysHeadless(declared, live, managers)) refuseHeadless(live);
    const predecessors = [...former, ...staleDefaults(declared, live), ...findStaleAccount(declared, live, managers)];
    return { live, predecessors, declared };
  }

  private async applyOver(update: Update, found: KubeObject, options: WriteOptions): Promise<Updated> {
    const { api, object, handling, manager } = update;
    const basis = this.findBasis(update, found);
    const { live, predecessors } = basis;
    const before =
      predecessors.length > 0 && !options.dryRun ? await this.inherit(api, live, predecessors, options) : live;
    const carried = updateFor(basis.declared, live, await this.autoscalers.scale(live));
    const ceded = carried !== object;
    const atVersion = (body: KubeObject): KubeObject =>
      withField(body, ["metadata", "resourceVersion"], before.metadata.resourceVersion);
    const declared = withoutNulls(ceded ? atVersion(carried) : object);
    const applyOnClient = async (rejection?: Rejection): Promise<Updated> => {
      const value = atVersion(mergeOnClient({ live, declared, predecessors, manager, rejection }));
      // A patch that replaces the root is an update that needs no more rights than an apply.
      const patch = [{ op: "replace", path: "", value }];
      const checked = { ...options, fieldValidation: validationOf(handling) };
      return { object: await this.cluster.patch({ ...refOf(live), api }, "json", patch, checked), before, ceded };
    };
    if (!isBuiltInGroup(api.group) && emptiesObject(declared, live)) return applyOnClient();
    try {
      const applied =
        predecessors.length > 0 && options.dryRun
          ? await this.tryAsHeir(update, { ...basis, declared }, live === found, options)
          : (await this.cluster.apply(api, declared, options)).object;
      return { object: applied, before, ceded };
    } catch (error) {
      if (error instanceof ApiError && needsClientSideApply(error, live)) return applyOnClient(error);
      throw error;
    }
  }

  /** A dry run that cannot inherit first. `isAsStored` says that the basis has the server's own managed fields. */
  private async tryAsHeir(
    { api, manager }: Update,
    { live, predecessors, declared }: Basis,
    isAsStored: boolean,
    options: WriteOptions,
  ): Promise<KubeObject> {
    const applied = await this.cluster.apply(api, declared, options).catch((error) => {
      // What is to go may clash with what comes, as two types of one volume do.
      if (!hasStatus(error, 422)) throw error;
    });
    const stripped =
      applied && isAsStored
        ? asIfInherited(applied.object, predecessors, manager)
        : asIfApplied(live, declared, predecessors, manager);
    // Some of what goes comes back as a default, which only the server knows.
    const whole = withField(stripped, ["metadata", "managedFields"], undefined);
    return (await ifAllowed(this.cluster.update(api, whole, options))) ?? stripped;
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
    return this.cluster.patch({ ...refOf(live), api }, "merge", { metadata }, quietly(signal));
  }
}
