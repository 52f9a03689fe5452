import type { Application } from "../../argo/api/application.ts";
import { ANNOTATIONS } from "../../argo/api/names.ts";
import { getAnnotation } from "../../core/object.ts";
import type { ControllerServices } from "../runtime/services.ts";
import type { PatchResult, StatusPatch } from "./status-patcher.ts";

/** What a worker does for its Application in one part of that one's life. */
export interface ReconcileBranch {
  /** Brings things up to date with the Application, and says when to be called again if nothing happens. */
  reconcile(application: Application, now: number): Promise<number | undefined>;
  /** Resolves once it writes no more. */
  close(): Promise<void>;
}

export interface ReconcileContext {
  readonly services: ControllerServices;
  publish(application: Application, draft: StatusPatch, now: number): Promise<PatchResult>;
  setFinalizers(application: Application, finalizers: readonly string[]): Promise<boolean>;
  /** Asks for a step. */
  onChange(): void;
  onCompared(milliseconds: number): void;
  onWarning(message: string): void;
  onError(error: unknown): void;
}

export function getApprovalTime(application: Application): number | undefined {
  return Date.parse(getAnnotation(application, ANNOTATIONS.deletionApproved)?.value ?? "") || undefined;
}

/** Starts with `normal` or `hard`, and differs from one request to the next. */
export function getRefreshRequest({ metadata: { annotations = {} } }: Application): string | undefined {
  const depth = annotations[ANNOTATIONS.refresh];
  return depth === undefined ? undefined : `${depth} ${annotations[ANNOTATIONS.refreshTime]}`;
}
