import type { Application, ApplicationStatus } from "../../argo/api/application.ts";
import { ANNOTATIONS, APPLICATIONS, CONTROLLER } from "../../argo/api/names.ts";
import { isRunning } from "../../argo/api/operation.ts";
import { parseApplicationStatus } from "../../argo/api/schema.ts";
import { formatObservedAnnotation, isObserved } from "../../argo/status/staleness.ts";
import { findTransitions } from "../../argo/status/transitions.ts";
import { formatApp } from "../../core/app.ts";
import { toDigest, toJson } from "../../core/json.ts";
import { formatTimestamp, SECOND } from "../../core/units.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { ControllerServices } from "../runtime/services.ts";

/** How often a status is written for a change of detail alone. */
const DETAIL_WRITE_INTERVAL = SECOND;

/** An Application as it is to be. */
export interface StatusPatch {
  readonly status: ApplicationStatus;
  readonly operation: unknown;
  /** The spec that the status speaks of, if that is known. */
  readonly intent?: string;
  readonly answersRefresh?: boolean;
}

export type PatchResult =
  | { readonly type: "stored"; readonly application: Application }
  /** Someone else has written first. The watch brings that. */
  | { readonly type: "overtaken" }
  /** Only details have changed, and those can wait. */
  | { readonly type: "put-off"; readonly until: number };

type PatchOperation = { readonly op: "add" | "replace" | "remove"; readonly path: string; readonly value?: unknown };

const summarizeStatus = ({ sync, health, operationState: state, conditions }: ApplicationStatus): string =>
  toJson([sync?.status, health?.status, state?.phase, state?.retryCount, conditions?.map(({ type }) => type)]);

/** The only writer of one Application. Each write is on condition that nothing has changed since the decision. */
export class StatusPatcher {
  readonly #services: ControllerServices;
  readonly #signal: AbortSignal;
  /** A CRD may drop fields. What was sent and what came back tell that from a change. */
  #last: { readonly sent: string; readonly kept: string } | undefined;
  #writtenAt = 0;

  constructor(services: ControllerServices, signal: AbortSignal) {
    this.#services = services;
    this.#signal = signal;
  }

  async patch(application: Application, draft: StatusPatch, now: number): Promise<PatchResult> {
    const { operation, intent, answersRefresh } = draft;
    const status = { ...draft.status, controllerNamespace: this.#services.namespace };
    const before = parseApplicationStatus(application.status);
    const [sent, kept] = [status, before].map((each) => toDigest({ ...each, reconciledAt: undefined }));
    const isSame = sent === kept || (sent === this.#last?.sent && kept === this.#last?.kept);
    const isOwed =
      answersRefresh ||
      (intent !== undefined && !isObserved(application) && intent !== getObservedSpecHash(application));
    const isAsking = toJson(operation) !== toJson(application.operation);
    if (isSame && !isOwed && !isAsking) return { type: "stored", application };
    const until = this.#writtenAt + DETAIL_WRITE_INTERVAL;
    const isAnother = status.operationState?.startedAt !== before.operationState?.startedAt;
    const isDetail = !isOwed && !isAsking && !isAnother && summarizeStatus(status) === summarizeStatus(before);
    if (isDetail && until > now && isRunning(before.operationState) === isRunning(status.operationState)) {
      return { type: "put-off", until };
    }

    const written = await this.#write(application, buildPatch(application, { ...draft, status }, formatTimestamp(now)));
    if (!written) return { type: "overtaken" };
    const after = parseApplicationStatus(written.status);
    this.#last = { sent: sent ?? "", kept: toDigest({ ...after, reconciledAt: undefined }) };
    this.#writtenAt = now;
    this.#tell(written, before, after);
    return { type: "stored", application: written };
  }

  /** False if the Application has changed meanwhile. */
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

  #tell(application: Application, before: ApplicationStatus, after: ApplicationStatus): void {
    const { telemetry, log } = this.#services;
    for (const { type, reason, message } of findTransitions(before, after)) {
      telemetry.recordEvent(application, type, reason, message);
      log({ level: type === "Warning" ? "warn" : "info", application: formatApp(application.metadata), message });
      const state = reason === "OperationCompleted" ? after.operationState : undefined;
      const took = Date.parse(state?.finishedAt ?? "") - Date.parse(state?.startedAt ?? "");
      if (state) telemetry.recordOperation(application, state.phase, took);
    }
  }
}

/** The intent that the stored status speaks of, if this controller wrote that. */
function getObservedSpecHash(application: Application): string | undefined {
  const mark = application.metadata.annotations?.[ANNOTATIONS.observed];
  return isObserved(application) === undefined ? undefined : mark?.split("@")[0];
}

/** Only `add` is used: it replaces too, and cannot fail on a field that someone has just removed. */
function buildPatch(application: Application, draft: StatusPatch, reconciledAt: string): PatchOperation[] {
  const { status, operation, answersRefresh, intent = getObservedSpecHash(application) ?? "" } = draft;
  const annotations = {
    ...application.metadata.annotations,
    [ANNOTATIONS.observed]: formatObservedAnnotation(intent, reconciledAt),
    ...(answersRefresh && { [ANNOTATIONS.refresh]: undefined, [ANNOTATIONS.refreshTime]: undefined }),
  };
  const asking: PatchOperation[] = [
    { op: "add", path: "/operation", value: operation ?? {} },
    ...(operation === undefined ? [{ op: "remove", path: "/operation" } as const] : []),
  ];
  return [
    { op: "add", path: "/metadata/annotations", value: annotations },
    { op: "add", path: "/status", value: { ...status, reconciledAt } },
    ...asking,
  ];
}
