/** What the main thread asks of a worker. */
import type { FieldPath } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import type { HealthScript } from "../../health/lua/scripts.ts";
import type { Health } from "../../health/verdict.ts";

export type Job =
  | { readonly type: "health"; readonly script: HealthScript; readonly object: KubeObject }
  /** With no object, the expression is only compiled. */
  | { readonly type: "jq"; readonly expression: string; readonly object?: KubeObject };

export interface JobResults {
  readonly health: Health;
  /** The paths, or a problem that reads on from the expression's name. */
  readonly jq: readonly FieldPath[] | string;
}

export interface JobRequest {
  readonly job: Job;
  /** In milliseconds of processor time. */
  readonly limit: number;
}

export interface JobReply {
  /** Absent if the job has reached its limit. */
  readonly result?: JobResults[Job["type"]];
}
