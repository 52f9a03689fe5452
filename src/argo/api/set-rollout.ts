/** The rollout of an ApplicationSet, as its status and the library have it. */

/** An entry of `status.applicationStatus`, as in Argo CD, which has no `Failed`. */
export interface ApplicationRolloutStatus {
  readonly application: string;
  readonly status: "Waiting" | "Pending" | "Progressing" | "Healthy" | "Failed";
  readonly message: string;
  readonly step: string;
  readonly targetRevisions: readonly string[];
  readonly lastTransitionTime: string;
}

/** Where the rollout of an ApplicationSet stands. */
export interface SetRollout {
  readonly phase: "Complete" | "Progressing" | "Paused" | "Stopped";
  /** The step that it is at or, if it has stopped, the Application that stops it and the root cause. */
  readonly message: string;
  readonly applications: readonly ApplicationRolloutStatus[];
}
