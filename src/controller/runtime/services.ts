/** What the reconcilers of one replica share. */

import type { Application } from "../../argo/api/application.ts";
import type { ControllerSettings } from "../../argo/settings/types.ts";
import type { Cluster } from "../../kube/cluster.ts";
import type { ClusterCaches } from "../cache/cluster-cache.ts";
import type { Log } from "../options.ts";
import type { RepoService } from "../repo/types.ts";
import type { ApplicationIndex } from "./application-index.ts";
import type { BackgroundQueue } from "./background-queue.ts";
import type { ReconciledObject } from "./sharded-controller.ts";

/** What the reconciling of one Application tells the outside, beside its status. */
export interface Telemetry {
  /** Creates a Kubernetes Event, in the background and as a best effort. */
  recordEvent(subject: ReconciledObject, type: "Normal" | "Warning", reason: string, message: string): void;
  recordComparison(application: Application, milliseconds: number): void;
  recordOperation(application: Application, phase: string, milliseconds: number): void;
  /** Counts a try to deliver a notification or a commit status. */
  recordDelivery(service: string, succeeded: boolean): void;
}

/** The services that every reconciler is given. */
export interface ControllerServices {
  /** The cluster that has the Applications, with their records and locks. */
  readonly cluster: Cluster;
  /** The first of the controller's namespaces, which has the settings. */
  readonly namespace: string;
  readonly settings: ControllerSettings;
  readonly sources: RepoService;
  readonly caches: ClusterCaches;
  readonly background: BackgroundQueue;
  readonly telemetry: Telemetry;
  readonly log: Log;
  readonly index: ApplicationIndex;
}
