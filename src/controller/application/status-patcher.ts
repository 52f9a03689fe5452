import type { Application, ApplicationStatus } from "../../argo/api/application.ts";
import { ANNOTATIONS, APPLICATIONS, CONTROLLER } from "../../argo/api/names.ts";
import { isRunning } from "../../argo/api/operation.ts";
import { parseApplicationStatus } from "../../argo/api/schema.ts";
import { isBegunSync } from "../../argo/operation/request.ts";
import { formatObservedAnnotation, getObservedSpecHash, isObserved } from "../../argo/status/staleness.ts";
import { findTransitions } from "../../argo/status/transitions.ts";
import { isSameJson, toJson } from "../../core/json.ts";
import type { Labels } from "../../core/object.ts";
import { formatTimestamp, SECOND } from "../../core/units.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { ControllerServices } from "../runtime/services.ts";
import { reportTransition } from "../telemetry/sinks.ts";

/** How often a status is written for a change of detail alone. */
const DETAIL_WRITE_INTERVAL = SECOND;

/** The parts of an Application that the controller writes, as they are to be. */
export interface StatusPatch {
  readonly status: ApplicationStatus;
  readonly operation: unknown;
  /** The hash of the spec that the status describes, if that is known. */
  readonly specHash?: string;
  readonly answersRefresh?: boolean;
  /** The controller's own annotations, as values for JSON. One that is undefined is removed, and one that is not named stays. */
  readonly annotations?: Readonly<Record<string, object | undefined>>;
  /** They stay as they are if this is undefined. */
  readonly finalizers?: readonly string[];
}

export type PatchResult =
  | { readonly type: "stored"; readonly application: Application }
  /** Someone else has written first. The watch brings that. */
  | { readonly type: "conflict" }
  /** Only details have changed, and those can wait. */
  | { readonly type: "deferred"; readonly until: number };

type PatchOperation = { readonly op: "add" | "replace" | "remove"; readonly path: string; readonly value?: unknown };

/** What in a status is no detail. While an operation runs, only bad news is: most end before their next write is due. */
function summarizeStatus({ sync, health, operationState: state, conditions }: ApplicationStatus): unknown[] {
  const standing = isRunning(state)
    ? [sync?.status === "Unknown", health?.status === "Degraded"]
    : [sync?.status, health?.status];
  return [
    standing,
    isBegunSync(state),
    state?.phase,
    state?.startedAt,
    state?.retryCount,
    conditions?.map(({ type }) => type),
  ];
}

export const isSameStatus = (a: ApplicationStatus, b: ApplicationStatus): boolean =>
  isSameJson({ ...a, reconciledAt: undefined }, { ...b, reconciledAt: undefined });

/** The only writer of one Application. Each write is on condition that nothing has changed since the decision. */
export class StatusPatcher {
  readonly #services: ControllerServices;
  readonly #signal: AbortSignal;
  /** The last status as it was sent and as it came back, if those differ. That tells a field that a CRD drops from a change. */
  #altered: { readonly sent: ApplicationStatus; readonly kept: ApplicationStatus } | undefined;
  #writtenAt = 0;

  constructor(services: ControllerServices, signal: AbortSignal) {
    this.#services = services;
    this.#signal = signal;
  }

  async patch(application: Application, wanted: StatusPatch, now: number): Promise<PatchResult> {
    const { operation, specHash, answersRefresh, finalizers } = wanted;
    const status = { ...wanted.status, controllerNamespace: this.#services.namespace };
    const before = parseApplicationStatus(application.status);
    const altered = this.#altered;
    const isSame =
      isSameStatus(status, before) ||
      (altered !== undefined && isSameStatus(status, altered.sent) && isSameStatus(before, altered.kept));
    const mustAcknowledge =
      answersRefresh ||
      finalizers !== undefined ||
      Object.entries(formatAnnotations(wanted)).some(
        ([name, text]) => text !== application.metadata.annotations?.[name],
      ) ||
      (specHash !== undefined && !isObserved(application) && specHash !== getObservedSpecHash(application));
    const changesRequest = !isSameJson(operation ?? null, application.operation ?? null);
    if (isSame && !mustAcknowledge && !changesRequest) return { type: "stored", application };
    const until = this.#writtenAt + DETAIL_WRITE_INTERVAL;
    const isDetail =
      !mustAcknowledge && !changesRequest && isSameJson(summarizeStatus(status), summarizeStatus(before));
    if (isDetail && until > now) return { type: "deferred", until };

    const written = await this.#write(
      application,
      buildPatch(application, { ...wanted, status }, formatTimestamp(now)),
    );
    if (!written) return { type: "conflict" };
    const after = parseApplicationStatus(written.status);
    this.#altered = isSameStatus(status, after) ? undefined : { sent: status, kept: after };
    this.#writtenAt = now;
    for (const transition of findTransitions(before, after)) reportTransition(transition, written, this.#services);
    return { type: "stored", application: written };
  }

  /** Replaces the finalizers. Gives false if the Application has changed meanwhile. */
  async setFinalizers(application: Application, finalizers: readonly string[]): Promise<boolean> {
    const edit: PatchOperation = { op: "add", path: "/metadata/finalizers", value: finalizers };
    return (await this.#write(application, [edit])) !== undefined;
  }

  async #write({ metadata }: Application, edits: readonly PatchOperation[]): Promise<Application | undefined> {
    const { name, namespace, resourceVersion } = metadata;
    const patch = [{ op: "replace", path: "/metadata/resourceVersion", value: resourceVersion }, ...edits];
    // Urgent, so that a status never waits behind the objects of other apps.
    const options = {
      fieldManager: CONTROLLER,
      fieldValidation: "Ignore",
      urgent: true,
      signal: this.#signal,
    } as const;
    try {
      const address = { api: APPLICATIONS, namespace, name };
      return (await this.#services.cluster.patch(address, "json", patch, options)) as Application;
    } catch (error) {
      if (hasStatus(error, 404, 409)) return undefined;
      throw error;
    }
  }
}

function formatAnnotations({ annotations = {} }: StatusPatch): Record<string, string | undefined> {
  return Object.fromEntries(Object.entries(annotations).map(([name, value]) => [name, value && toJson(value)]));
}

function mergeAnnotations(application: Application, wanted: StatusPatch, reconciledAt: string): Labels {
  const { answersRefresh, specHash = getObservedSpecHash(application) ?? "" } = wanted;
  const merged = {
    ...application.metadata.annotations,
    [ANNOTATIONS.observed]: formatObservedAnnotation(specHash, reconciledAt),
    ...formatAnnotations(wanted),
    ...(answersRefresh && { [ANNOTATIONS.refresh]: undefined, [ANNOTATIONS.refreshTime]: undefined }),
  };
  return Object.fromEntries(
    Object.entries(merged).flatMap(([name, text]) => (text === undefined ? [] : [[name, text]])),
  );
}

/** The Application as it will be once a patch is stored. */
export function predictApplication(application: Application, wanted: StatusPatch, now: number): Application {
  const reconciledAt = formatTimestamp(now);
  return {
    ...application,
    metadata: { ...application.metadata, annotations: mergeAnnotations(application, wanted, reconciledAt) },
    operation: wanted.operation as Application["operation"],
    status: { ...wanted.status, reconciledAt },
  };
}

/** Builds the JSON patch. It uses `add`, which replaces too and cannot fail on a field that someone has just removed. */
function buildPatch(application: Application, wanted: StatusPatch, reconciledAt: string): PatchOperation[] {
  const { status, operation, finalizers } = wanted;
  const annotations = mergeAnnotations(application, wanted, reconciledAt);
  const requestEdits: PatchOperation[] = [
    { op: "add", path: "/operation", value: operation ?? {} },
    ...(operation === undefined ? [{ op: "remove", path: "/operation" } as const] : []),
  ];
  return [
    { op: "add", path: "/metadata/annotations", value: annotations },
    { op: "add", path: "/status", value: { ...status, reconciledAt } },
    ...(finalizers ? [{ op: "add", path: "/metadata/finalizers", value: finalizers } as const] : []),
    ...requestEdits,
  ];
}
