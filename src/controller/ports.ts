import type { Application } from "../application/application.ts";
import type { KubeObject } from "../resource/object.ts";

/** An Application or an ApplicationSet. */
export type Subject = KubeObject & Pick<Application, "metadata">;

/** Which Applications and sets are this replica's. */
export interface Share {
  /** False for all of them while this replica cannot be sure that the others still count it. */
  includes(application: Pick<Application, "metadata">): boolean;
  /** Leaves, so that the others take over at once. */
  close(): Promise<void>;
}

/** What the reconciling of one Application tells the outside, beside its status. */
export interface Telemetry {
  /** Creates a Kubernetes Event, in the background and as a best effort. */
  event(subject: Subject, type: "Normal" | "Warning", reason: string, message: string): void;
  compared(application: Application, milliseconds: number): void;
  operationEnded(application: Application, phase: string, milliseconds: number): void;
}
