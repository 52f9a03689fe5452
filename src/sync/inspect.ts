import type { Cluster } from "../cluster/cluster.ts";
import { type Finding, finding } from "../health/finding.ts";
import { judge } from "../health/judge.ts";
import type { HealthCheck, Verdict } from "../health/verdict.ts";
import { type WaitRules, waitRulesOf } from "../health/wait-rules.ts";
import { Observer } from "../observe/observer.ts";
import { survey } from "../observe/survey.ts";
import { AnnotationError } from "../resource/annotation.ts";
import { keyOf, type ObjectRef } from "../resource/identity.ts";
import type { KubeObject } from "../resource/object.ts";
import { redactorFor } from "../resource/redact.ts";
import { lookUp } from "../resource/view.ts";
import { Presenter } from "./presenter.ts";

export interface Inspection {
  readonly ref: ObjectRef;
  readonly live?: KubeObject;
  readonly verdict: Verdict;
}

export interface InspectOptions {
  /** Selects most of the objects, if anything does. */
  readonly labelSelector: string;
  readonly healthCheck?: HealthCheck;
  readonly signal?: AbortSignal;
}

/** A live object was not checked as a manifest is, and its annotations may be anything. */
function rulesOf(live: KubeObject): WaitRules {
  try {
    return waitRulesOf(live);
  } catch (error) {
    if (error instanceof AnnotationError) return { skip: false };
    throw error;
  }
}

/** How these objects are doing now, whoever deployed them. It only reads. */
export async function inspect(
  cluster: Cluster,
  refs: readonly ObjectRef[],
  options: InspectOptions,
): Promise<Inspection[]> {
  const { signal, healthCheck, labelSelector } = options;
  const catalog = await cluster.catalog({ signal });
  const found = await survey(
    refs.map((ref) => ({ ref, essential: false })),
    { cluster, catalog, labelSelector, signal },
  );
  const observer = new Observer(cluster, catalog);
  const presenter = new Presenter(cluster, { redact: redactorFor(found.objects) });
  const findingOf = (ref: ObjectRef): Finding | Promise<Finding> => {
    const live = lookUp(found, ref);
    if (live === "absent") return finding("ObjectMissing", ref, "does not exist", { remedy: undefined });
    if (live === "unknown") return finding("Unreadable", ref, "cannot be read by this user");
    const hasStatus = catalog.find(ref)?.hasStatus ?? false;
    const standing = { settle: 0, rehearsal: cluster.rehearsal, changed: false, hasStatus, healthCheck };
    return observer.until((view) => judge(live, rulesOf(live), { ...standing, view, now: cluster.now() }), signal);
  };
  try {
    return await Promise.all(
      refs.map(async (ref) => {
        const result = await findingOf(ref);
        await presenter.readLogs(result);
        return { ref, live: found.get(keyOf(ref)), verdict: presenter.present(result, result.state === "progressing") };
      }),
    );
  } finally {
    observer.close();
  }
}
