import { raceAbort } from "../../core/abort.ts";
import { type ApiKind, toKey, toRef } from "../../core/identity.ts";
import { withField } from "../../core/json.ts";
import { isBuiltInGroup } from "../../core/kinds.ts";
import type { KubeObject, ManagedFields } from "../../core/object.ts";
import { isForbidden, type Rejection } from "../../health/rejection.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import type { Cluster, WriteOptions } from "../../kube/cluster.ts";
import { ApiError, hasStatus } from "../../kube/errors.ts";
import {
  hasEmptiedObject,
  mergeOnClient,
  needsClientSideApply,
  withoutNulls,
  withoutUnknownFields,
} from "../../plan/apply/client-side.ts";
import { computeFingerprint, withControllerFields } from "../../plan/apply/controller-fields.ts";
import { findManualEdits, withCorrectedOwners } from "../../plan/apply/managed-fields.ts";
import {
  findPredecessors,
  findStaleAccount,
  findStaleDefaults,
  inheritFields,
  isMigrating,
  isOwnApply,
  isStuckHeadless,
  MANAGER,
  retireStranded,
  simulateApply,
  simulateInheritance,
  withoutUninherited,
} from "../../plan/apply/migration.ts";
import { getFieldCauses, isAllocated, isWordedAsImmutable, withoutAllocations } from "../../plan/apply/recreation.ts";
import type { ResolvedSyncOptions } from "../../plan/desired/annotations.ts";
import { isJobOrPod } from "../../plan/desired/hooks.ts";
import type { IgnorerSource } from "../../plan/diff/ignore/rules.ts";
import type { AutoscalerCheck } from "./autoscalers.ts";
import { ImmutableError, toRejection } from "./rejection.ts";

/** A busy Lease can change between the read and the write more than once. */
const MAX_CONFLICTS = 8;

/** A version that no object has. An apply that names it creates an object, and conflicts with any that exists. */
const NO_VERSION = "1";

interface ApplyRequest {
  readonly api: ApiKind;
  readonly object: KubeObject;
  readonly handling: ResolvedSyncOptions;
  /** The field manager. Default: Fairlead's own. */
  readonly manager?: string;
  /** Whether the server is to answer 409, unless the object is still just as it was read, or still absent. */
  readonly isConditional?: boolean;
}

interface AppliedObject {
  readonly object: KubeObject;
  /** The live object that the apply was based on. */
  readonly before?: KubeObject;
  /** Whether a declared field was left as it is live, for a reason that may not hold next time. */
  readonly ceded: boolean;
  /** The declared fields that were left out, as the server does not know them. */
  readonly unknownFields?: readonly string[];
}

/** What an apply is based on. */
interface ApplyBasis {
  /** The live object, with its managed fields put right. */
  readonly live: KubeObject;
  /** The managers whose fields become Fairlead's. */
  readonly predecessors: readonly ManagedFields[];
  /** The manifest, with the live values of the fields that it is told to ignore. */
  readonly declared: KubeObject;
}

const withoutWarnings = (signal: AbortSignal | undefined): WriteOptions => ({ signal, onWarning: () => undefined });

function refuseHeadless({ metadata }: KubeObject): never {
  const cause = { field: "spec.clusterIP", message: 'Invalid value: "": may not change once set' };
  const message = `Service "${metadata.name}" is invalid: ${cause.field}: ${cause.message}`;
  throw new ApiError(422, "Invalid", message, [cause]);
}

interface UpdaterDeps {
  readonly cluster: Cluster;
  readonly isAutoscaled: AutoscalerCheck;
  readonly ignorer?: IgnorerSource;
  /** Whether the ignorer holds without `RespectIgnoreDifferences=true`, as it does for a diff. */
  readonly alwaysIgnores?: boolean;
  /** Whether every object is applied as with `Validate=false`. */
  readonly dropsUnknownFields?: boolean;
  /** By key, the last manifest of each changed object that someone has edited. */
  readonly earlier?: ReadonlyMap<string, KubeObject>;
}

/** Applies objects, for real or as a dry run. It takes over from other tools, and leaves alone what is a controller's. */
export class Updater {
  readonly #cluster: Cluster;
  readonly #deps: UpdaterDeps;

  constructor(deps: UpdaterDeps) {
    this.#cluster = deps.cluster;
    this.#deps = deps;
  }

  /** Applies over the live object as last read. Throws an `ImmutableError` if only a new object can be as declared. */
  async apply(update: ApplyRequest, over: KubeObject | undefined, given: WriteOptions): Promise<AppliedObject> {
    const { api, object, manager } = update;
    const options = { ...given, fieldManager: manager };
    for (let before = over, conflicts = 0; ; conflicts++) {
      try {
        return await this.#applyWithoutUnknownFields(update, before, options);
      } catch (error) {
        if (!before || update.isConditional || !hasStatus(error, 409) || conflicts >= MAX_CONFLICTS) throw error;
        before = await this.#cluster.get({ ...toRef(object), api }, { signal: options.signal });
      }
    }
  }

  /** A dry run whose two sides are of one version, so that what someone else has just written is not taken for its change. */
  async dryRunOnLatest(
    update: ApplyRequest,
    over: KubeObject | undefined,
    options: WriteOptions,
  ): Promise<AppliedObject> {
    for (let live = over, conflicts = 0; ; conflicts++) {
      const applied = await this.apply(update, live, options);
      const { before, object } = applied;
      const isOneVersion = before?.metadata.resourceVersion === object.metadata.resourceVersion;
      if (!before || isOneVersion || conflicts >= MAX_CONFLICTS) return applied;
      live = await this.#cluster.get({ ...toRef(update.object), api: update.api }, { signal: options.signal });
      // Most such writes are of the status.
      if (!live || computeFingerprint(live) === computeFingerprint(before)) return applied;
    }
  }

  /** Throws if the server would not take the object as a new one. */
  async tryCreate(update: ApplyRequest, signal: AbortSignal | undefined): Promise<void> {
    const refusal = await this.#findCreateRefusal(update, signal);
    if (!refusal) return;
    if (!isForbidden(refusal)) throw refusal;
    await this.#tryByName(update, signal);
  }

  /** What a create would make of an object that exists, as far as the server will try it under another name. */
  async dryRunRenamed({ api, object }: ApplyRequest, signal: AbortSignal | undefined): Promise<KubeObject> {
    const { name, ...metadata } = object.metadata;
    const renamed = withoutNulls({ ...object, metadata: { ...metadata, generateName: "fairlead-" } });
    const tried = await this.#cluster
      .create(api, renamed, { ...withoutWarnings(signal), dryRun: true })
      .catch(() => renamed);
    return withField(withField(tried, ["metadata", "generateName"], undefined), ["metadata", "name"], name);
  }

  /** Why the server would refuse the object as a new one. It looks for a namesake only after it has accepted it. */
  async #findCreateRefusal(update: ApplyRequest, signal: AbortSignal | undefined): Promise<ApiError | undefined> {
    const options = { ...withoutWarnings(signal), dryRun: true, fieldValidation: this.#chooseValidation(update) };
    const tryAsNew = (object: KubeObject): Promise<ApiError | undefined> =>
      this.#cluster.create(update.api, withoutNulls(object), options).then(
        () => undefined,
        (error) => {
          if (!(error instanceof ApiError)) throw error;
          return error.status === 409 ? undefined : error;
        },
      );
    const refusal = await tryAsNew(update.object);
    return refusal && isAllocated(refusal) ? tryAsNew(withoutAllocations(update.object)) : refusal;
  }

  /** Tries a new object by an apply, for a user whose rights name it and so cannot cover a plain create. */
  async #tryByName(update: ApplyRequest, signal: AbortSignal | undefined): Promise<void> {
    await this.apply(update, undefined, { ...withoutWarnings(signal), dryRun: true }).catch((error) => {
      // Next to nothing in a Job or a pod may change, and nothing is lost with one.
      const isNamesakes = isJobOrPod(toRef(update.object))
        ? hasStatus(error, 422)
        : isWordedAsImmutable(toRejection(error));
      if (!isNamesakes) throw error;
    });
  }

  async #applyWithoutUnknownFields(
    update: ApplyRequest,
    live: KubeObject | undefined,
    options: WriteOptions,
  ): Promise<AppliedObject> {
    try {
      return await (live ? this.#applyToExisting(update, live, options) : this.#applyAsNew(update, options));
    } catch (error) {
      const known =
        error instanceof ApiError && !this.#validates(update) && withoutUnknownFields(update.object, error.message);
      if (!known) throw error;
      const subject = update.handling.Validate === "false" ? "Validate=false" : "The sync";
      options.onWarning?.(`${subject} leaves out the unknown field ${known.fields.join(", ")}`);
      const applied = await this.#applyWithoutUnknownFields({ ...update, object: known.object }, live, options);
      // The server may know it after an upgrade.
      return { ...applied, ceded: true, unknownFields: [...known.fields, ...(applied.unknownFields ?? [])] };
    }
  }

  #validates({ handling }: Pick<ApplyRequest, "handling">): boolean {
    return handling.Validate === "true" && !this.#deps.dropsUnknownFields;
  }

  #chooseValidation(update: Pick<ApplyRequest, "handling">): "Strict" | "Ignore" {
    return this.#validates(update) ? "Strict" : "Ignore";
  }

  async #applyAsNew(
    { api, object, handling, isConditional }: ApplyRequest,
    options: WriteOptions,
  ): Promise<AppliedObject> {
    const body = withoutNulls(object);
    const sent = isConditional ? withField(body, ["metadata", "resourceVersion"], NO_VERSION) : body;
    try {
      return { object: (await this.#cluster.apply(api, sent, options)).object, ceded: false };
    } catch (error) {
      if (!(error instanceof ApiError && needsClientSideApply(error, undefined))) throw error;
      const checked = { ...options, fieldValidation: this.#chooseValidation({ handling }) };
      return { object: await this.#cluster.create(api, body, checked), ceded: false };
    }
  }

  async #applyToExisting(update: ApplyRequest, live: KubeObject, options: WriteOptions): Promise<AppliedObject> {
    try {
      return await this.#applyOver(update, live, options);
    } catch (error) {
      if (!hasStatus(error, 422)) throw error;
      const updated = await this.#applyWithoutClashingFields(update, live, options);
      if (updated) return updated;
      const refusal = await this.#explainRefusal(update, error, options.signal);
      if (!(refusal instanceof ImmutableError) || isBuiltInGroup(update.api.group)) throw refusal;
      // A CRD's new schema may have come into force between the two tries.
      return this.#applyOver(update, live, options).catch((again) => {
        throw hasStatus(again, 422) ? refusal : again;
      });
    }
  }

  /**
   * Others' fields may rule out the declared ones: a CA bundle in a webhook that has left the manifest, or a second
   * handler that a person gave a probe. They go only if a dry run shows that to help.
   */
  async #applyWithoutClashingFields(
    update: ApplyRequest,
    live: KubeObject,
    options: WriteOptions,
  ): Promise<AppliedObject | undefined> {
    const retired = retireStranded(live, update.object, update.manager);
    const replacing: ApplyRequest = { ...update, handling: { ...update.handling, Replace: "true" } };
    const fallbacks: (readonly [ApplyRequest, KubeObject])[] = [
      ...(retired === live ? [] : [[update, retired] as const]),
      ...(findManualEdits(live).length > 0 ? [[replacing, retired] as const] : []),
    ];
    // A refusal that does not come again needs no fallback.
    if (fallbacks.length > 0) fallbacks.unshift([update, live]);
    for (const [fallback, over] of fallbacks) {
      const tried = await this.#applyOver(fallback, over, { ...options, dryRun: true }).catch((error) => {
        if (!hasStatus(error, 422)) throw error;
      });
      if (tried) return options.dryRun ? tried : this.#applyOver(fallback, over, options);
    }
    return undefined;
  }

  /** The error for a refused update. It is an `ImmutableError` if the server would take the same object as a new one. */
  async #explainRefusal(update: ApplyRequest, refusal: ApiError, signal: AbortSignal | undefined): Promise<ApiError> {
    if (getFieldCauses(refusal).length === 0 || isAllocated(refusal)) return refusal;
    const asNew = await this.#findCreateRefusal(update, signal);
    if (asNew && isForbidden(asNew)) return isWordedAsImmutable(refusal) ? new ImmutableError(refusal) : refusal;
    // A quota has its say after validation, so its refusal shows the object to be valid.
    return !asNew || asNew.message.includes("exceeded quota") ? new ImmutableError(refusal) : asNew;
  }

  async #findBasis(
    { object, handling, manager }: ApplyRequest,
    found: KubeObject,
    signal: AbortSignal | undefined,
  ): Promise<ApplyBasis> {
    const { ignorer, alwaysIgnores, earlier } = this.#deps;
    const ignore = async (live: KubeObject, write?: "replace"): Promise<KubeObject> =>
      ignorer ? (await raceAbort(ignorer([[object, live]]), signal))(object, live, write) : object;
    const corrected = withCorrectedOwners(found, earlier?.get(toKey(toRef(object))), object);
    const live = isMigrating(found, handling)
      ? withoutUninherited(corrected, object, await ignore(corrected, "replace"))
      : corrected;
    const ignores = alwaysIgnores || handling.RespectIgnoreDifferences === "true";
    const declared = ignores ? await ignore(live) : object;
    const former = findPredecessors(live, handling, manager);
    const own = (live.metadata.managedFields ?? []).filter((entry) => isOwnApply(entry, manager ?? MANAGER));
    const managers = [...former, ...own];
    if (isStuckHeadless(declared, live, managers)) refuseHeadless(live);
    const stale = [...findStaleDefaults(declared, live), ...findStaleAccount(declared, live, managers)];
    return { live, predecessors: [...former, ...stale], declared };
  }

  async #applyOver(update: ApplyRequest, found: KubeObject, options: WriteOptions): Promise<AppliedObject> {
    const { api, object, handling, manager } = update;
    const basis = await this.#findBasis(update, found, options.signal);
    const { live, predecessors } = basis;
    const before = predecessors.length > 0 && !options.dryRun ? await this.#inherit(api, basis, options) : live;
    const carried = withControllerFields(basis.declared, live, await this.#deps.isAutoscaled(live));
    const ceded = carried !== object;
    const atVersion = (body: KubeObject): KubeObject =>
      withField(body, ["metadata", "resourceVersion"], before.metadata.resourceVersion);
    const declared = withoutNulls(ceded || update.isConditional ? atVersion(carried) : object);
    const applyOnClient = async (rejection?: Rejection): Promise<AppliedObject> => {
      const value = atVersion(mergeOnClient({ live, declared, predecessors, manager, rejection }));
      // A patch that replaces the root is an update that needs no more rights than an apply.
      const patch = [{ op: "replace", path: "", value }];
      const checked = { ...options, fieldValidation: this.#chooseValidation({ handling }) };
      return { object: await this.#cluster.patch({ ...toRef(live), api }, "json", patch, checked), before, ceded };
    };
    if (!isBuiltInGroup(api.group) && hasEmptiedObject(declared, live)) return applyOnClient();
    try {
      const applied =
        predecessors.length > 0 && options.dryRun
          ? await this.#tryAsHeir(update, { ...basis, declared }, live === found, options)
          : (await this.#cluster.apply(api, declared, options)).object;
      return { object: applied, before, ceded };
    } catch (error) {
      if (error instanceof ApiError && needsClientSideApply(error, live)) return applyOnClient(error);
      throw error;
    }
  }

  /** A dry run that cannot inherit first. `isAsStored` says that the basis has the server's own managed fields. */
  async #tryAsHeir(
    { api, manager }: ApplyRequest,
    { live, predecessors, declared }: ApplyBasis,
    isAsStored: boolean,
    options: WriteOptions,
  ): Promise<KubeObject> {
    const applied = await this.#cluster.apply(api, declared, options).catch((error) => {
      // What is to go may clash with what comes, as two types of one volume do.
      if (!hasStatus(error, 422)) throw error;
    });
    const stripped =
      applied && isAsStored
        ? simulateInheritance(applied.object, predecessors, manager)
        : simulateApply(live, declared, predecessors, manager);
    // Some of what goes comes back as a default, which only the server knows.
    const whole = withField(stripped, ["metadata", "managedFields"], undefined);
    return (await ignoreForbidden(this.#cluster.update(api, whole, options))) ?? stripped;
  }

  /** Takes over the predecessors' fields. It changes no value, so nothing restarts. */
  #inherit(api: ApiKind, { live, predecessors }: ApplyBasis, options: WriteOptions): Promise<KubeObject> {
    const managedFields = inheritFields(live, predecessors, options.fieldManager);
    const metadata = { resourceVersion: live.metadata.resourceVersion, managedFields };
    return this.#cluster.patch({ ...toRef(live), api }, "merge", { metadata }, withoutWarnings(options.signal));
  }
}
