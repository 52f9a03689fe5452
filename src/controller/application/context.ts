import type { Application } from "../../argo/api/application.ts";
import type { ClusterCache } from "../cache/cluster-cache.ts";
import type { ControllerServices } from "../runtime/services.ts";
import type { StatusPatcher } from "./status-patcher.ts";

/** How an Application is reconciled in one part of its life: while it exists, or while it is being deleted. */
export interface PhaseReconciler {
  /** Reconciles once, and says when to do so again if nothing happens. */
  reconcile(application: Application, now: number): Promise<number | undefined>;
  /** Stops its work, and resolves once it writes no more. */
  close(): Promise<void>;
}

/** What the parts of one Application's reconciler are given. */
export interface ReconcileContext extends Pick<StatusPatcher, "patch" | "setFinalizers"> {
  readonly services: ControllerServices;
  /** The newest version that is known. */
  getApplication(): Application;
  /** Asks for another reconcile. */
  onChange(): void;
  /** The same in a moment, for what only shows how far a sync has come. */
  onProgress(): void;
  /** Asks for one now, and resolves when that has ended. */
  flush(): Promise<void>;
  onCompared(milliseconds: number): void;
  onWarning(message: string): void;
  onError(error: unknown): void;
}

/** The context of the parts that work on the cluster that the app deploys to. */
export interface DestinationContext extends ReconcileContext {
  readonly cache: ClusterCache;
}
