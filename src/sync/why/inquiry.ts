import type { Cluster } from "../../cluster/cluster.ts";
import type { HealthCheck } from "../../health/verdict.ts";
import { describeForeignFields } from "../../plan/foreign-fields.ts";
import type { Catalog } from "../../resource/api-kind.ts";
import type { ObjectRef } from "../../resource/identity.ts";
import { type Inspection, type InspectOptions, inspect } from "../inspect.ts";
import type { Note } from "./explanation.ts";

/** One question, and the means to answer it. */
export interface Inquiry {
  readonly cluster: Cluster;
  readonly catalog: Catalog;
  readonly name: string;
  readonly namespace: string;
  readonly healthCheck?: HealthCheck;
  /** Where they are known, for remedies to point to. */
  readonly manifests?: InspectOptions["manifests"];
  readonly signal?: AbortSignal;
}

/** Whoever asks why wants the truth about an object, even one that a sync is told not to wait for. */
export function examine(
  { cluster, healthCheck, manifests, signal }: Inquiry,
  refs: readonly ObjectRef[],
  options: Pick<InspectOptions, "labelSelector" | "manifests">,
): Promise<Inspection[]> {
  return inspect(cluster, refs, { manifests, ...options, healthCheck, signal, judgeSkipped: true });
}

export function isAbsent({ live, verdict }: Pick<Inspection, "live" | "verdict">): boolean {
  return !live && verdict.reason === "ObjectMissing";
}

export function noteForeignFields(inspections: readonly Inspection[]): Note[] {
  const sentences = inspections.flatMap(({ live }) => (live ? describeForeignFields(live) : []));
  return sentences.map((message) => ({ problem: false, message }));
}
