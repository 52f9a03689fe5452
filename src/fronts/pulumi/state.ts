/** The resources' inputs and outputs as plain values. They are what a stack's state holds. */
import type { ApplicationSpec, ApplicationStatus } from "../../index.ts";
import type { SyncSource } from "../iac/contents.ts";
import type { SyncResourcePolicy } from "../iac/sync.ts";

export interface CommonInputs {
  /** A kubeconfig's text, as a cluster's resource gives it, or a path. Default: the usual kubeconfig. */
  readonly kubeconfig?: string;
  readonly context?: string;
  /** Durations, such as `5m`. */
  readonly timeouts?: { readonly create?: string; readonly update?: string; readonly delete?: string };
}

export interface SyncInputs extends CommonInputs, SyncSource, SyncResourcePolicy {
  /** The app's name. Default: the resource's. */
  readonly name?: string;
  /** Default: the context's. */
  readonly namespace?: string;
  /** How long an error that may clear gets to clear, such as `30s`. */
  readonly grace?: string;
}

export interface SyncOutputs extends SyncInputs {
  readonly name: string;
  readonly namespace: string;
  readonly revision: number;
  readonly outcome: string;
  readonly objects: Readonly<Record<string, string>>;
  readonly digest: string;
  readonly instance?: string;
}

export interface ApplicationMetadata {
  /** Default: the resource's. */
  readonly name?: string;
  /** Default: `fairlead`. */
  readonly namespace?: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, string>>;
}

export interface ApplicationInputs extends CommonInputs {
  readonly metadata?: ApplicationMetadata;
  /** The Application's spec, as in a manifest. `project` defaults to `default`. */
  readonly spec: Omit<ApplicationSpec, "project"> & { readonly project?: string };
  /** Wait until it is Synced and Healthy, or has gone. */
  readonly wait?: boolean;
  /** Ask for a sync after each create and update. */
  readonly sync?: boolean;
  /** Whether deleting it deletes its objects. Default true. */
  readonly cascade?: boolean;
  /** With `wait`, how many one-second checks in a row may find it failed. Undefined or negative is no limit. */
  readonly failedPhaseRetryLimit?: number;
}

export interface ApplicationOutputs extends ApplicationInputs {
  readonly metadata: ApplicationMetadata & { readonly name: string; readonly namespace: string };
  readonly status: Omit<ApplicationStatus, "operationState"> & {
    readonly operationState?: Omit<NonNullable<ApplicationStatus["operationState"]>, "operation">;
  };
  readonly instance?: string;
  readonly outcome: string;
}

/** The inputs that the resource's class adds. */
export interface ResourceIdentity {
  /** The resource's own name. */
  readonly resourceName: string;
  /** Tells this resource from any other, in any stack. */
  readonly creator?: string;
}
