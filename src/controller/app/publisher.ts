import type { Application, ApplicationStatus } from "../../application/application.ts";
import { ANNOTATIONS, APPLICATIONS, CONTROLLER } from "../../application/names.ts";
import { isObserved, observedMark } from "../../application/observed.ts";
import { isRunning } from "../../application/operation.ts";
import { hasStatus } from "../../cluster/api-error.ts";
import { formatApp } from "../../resource/app.ts";
import { SECOND } from "../../resource/duration.ts";
import { digestOf, toJson } from "../../resource/json.ts";
import { newsOf } from "./news.ts";
import { timestampOf } from "./pace.ts";
import type { Services } from "./services.ts";
import { checkStatus } from "./spec.ts";

/** How often a status is written for a change of detail alone. */
const DETAILS_EVERY = SECOND;

/** An Application as it is to be. */
export interface Draft {
  readonly status: ApplicationStatus;
  readonly operation: unknown;
  /** The spec that the status speaks of, if that is known. */
  readonly intent?: string;
  readonly answersRefresh?: boolean;
}

export type Publication =
  | { readonly type: "stored"; readonly application: Application }
  /** Someone else has written first. The watch brings that. */
  | { readonly type: "overtaken" }
  /** Only details have changed, and those can wait. */
  | { readonly type: "put-off"; readonly until: number };

type Edit = { readonly op: "add" | "replace" | "remove"; readonly path: string; readonly value?: unknown };

const headlineOf = ({ sync, health, operationState: state, conditions }: ApplicationStatus): string =>
  toJson([sync?.status, health?.status, state?.phase, state?.retryCount, conditions?.map(({ type }) => type)]);

/** The only writer of one Application. Each write is on condition that nothing has changed since the decision. */
export class Publisher {
  readonly #services: Services;
  readonly #signal: AbortSignal;
  /** A CRD may drop fields. What was sent and what came back tell that from a change. */
  #last: { readonly sent: string; readonly kept: string } | undefined;
  #writtenAt = 0;

  constructor(services: Services, signal: AbortSignal) {
    this.#services = services;
    this.#signal = signal;
  }

  async publish(application: Application, draft: Draft, now: number): Promise<Publication> {
    const { operation, intent, answersRefresh } = draft;
    const status = { ...draft.status, controllerNamespace: this.#services.namespace };
    const before = checkStatus(application.status);
    const [sent, kept] = [status, before].map((each) => digestOf({ ...each, reconciledAt: undefined }));
    const isSame = sent === kept || (sent === this.#last?.sent && kept === this.#last?.kept);
    const isOwed =
      answersRefresh || (intent !== undefined && !isObserved(application) && intent !== markedIn(application));
    const isAsking = toJson(operation) !== toJson(application.operation);
    if (isSame && !isOwed && !isAsking) return { type: "stored", application };
    const until = this.#writtenAt + DETAILS_EVERY;
    const isAnother = status.operationState?.startedAt !== before.operationState?.startedAt;
    const isDetail = !isOwed && !isAsking && !isAnother && headlineOf(status) === headlineOf(before);
    if (isDetail && until > now && isRunning(before.operationState) === isRunning(status.operationState)) {
      return { type: "put-off", until };
    }

    const written = await this.#write(application, editsFor(application, { ...draft, status }, timestampOf(now)));
    if (!written) return { type: "overtaken" };
    const after = checkStatus(written.status);
    this.#last = { sent: sent ?? "", kept: digestOf({ ...after, reconciledAt: undefined }) };
    this.#writtenAt = now;
    this.#tell(written, before, after);
    return { type: "stored", application: written };
  }

  /** False if the Application has changed meanwhile. */
  async setFinalizers(application: Application, finalizers: readonly string[]): Promise<boolean> {
    const edit: Edit = { op: "add", path: "/metadata/finalizers", value: finalizers };
    return (await this.#write(application, [edit])) !== undefined;
  }

  async #write({ metadata }: Application, edits: readonly Edit[]): Promise<Application | undefined> {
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
    for (const { type, reason, message } of newsOf(before, after)) {
      telemetry.event(application, type, reason, message);
      log({ level: type === "Warning" ? "warn" : "info", application: formatApp(application.metadata), message });
      const state = reason === "OperationCompleted" ? after.operationState : undefined;
      const took = Date.parse(state?.finishedAt ?? "") - Date.parse(state?.startedAt ?? "");
      if (state) telemetry.operationEnded(application, state.phase, took);
    }
  }
}

/** The intent that the stored status speaks of, if this controller wrote that. */
function markedIn(application: Application): string | undefined {
  const mark = application.metadata.annotations?.[ANNOTATIONS.observed];
  return isObserved(application) === undefined ? undefined : mark?.split("@")[0];
}

/** Only `add` is used: it replaces too, and cannot fail on a field that someone has just removed. */
function editsFor(application: Application, draft: Draft, reconciledAt: string): Edit[] {
  const { status, operation, answersRefresh, intent = markedIn(application) ?? "" } = draft;
  const annotations = {
    ...application.metadata.annotations,
    [ANNOTATIONS.observed]: observedMark(intent, reconciledAt),
    ...(answersRefresh && { [ANNOTATIONS.refresh]: undefined, [ANNOTATIONS.refreshTime]: undefined }),
  };
  const asking: Edit[] = [
    { op: "add", path: "/operation", value: operation ?? {} },
    ...(operation === undefined ? [{ op: "remove", path: "/operation" } as const] : []),
  ];
  return [
    { op: "add", path: "/metadata/annotations", value: annotations },
    { op: "add", path: "/status", value: { ...status, reconciledAt } },
    ...asking,
  ];
}
