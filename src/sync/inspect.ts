import type { Cluster } from "../cluster/cluster.ts";
import { type Context, type Finding, finding } from "../health/finding.ts";
import { judge } from "../health/judge.ts";
import { logsOf } from "../health/present.ts";
import type { HealthCheck, Verdict } from "../health/verdict.ts";
import { type WaitRules, waitRulesOf } from "../health/wait-rules.ts";
import { Observer } from "../observe/observer.ts";
import { type Survey, type SurveyOptions, survey } from "../observe/survey.ts";
import { AnnotationError } from "../resource/annotation.ts";
import { keyOf, type ObjectRef, refOf } from "../resource/identity.ts";
import type { KubeObject, Manifest } from "../resource/object.ts";
import { redactorFor } from "../resource/redact.ts";
import { referencesOf } from "../resource/references.ts";
import { lookUp } from "../resource/view.ts";
import { Presenter } from "./presenter.ts";

export interface Inspection {
  readonly ref: ObjectRef;
  readonly live?: KubeObject;
  readonly verdict: Verdict;
}

export interface InspectOptions extends Pick<Context, "hookProducts"> {
  /** Selects most of the objects, if anything does. */
  readonly labelSelector: string;
  readonly healthCheck?: HealthCheck;
  /** What was declared, where that is known, for remedies to point to. */
  readonly manifests?: readonly Manifest[];
  /** Judge objects whose annotation switches the wait off, too. */
  readonly judgeSkipped?: boolean;
  readonly signal?: AbortSignal;
}

/** A live object was not checked as a manifest is, and its annotations may be anything. */
export function rulesOf(live: KubeObject): WaitRules {
  try {
    return waitRulesOf(live);
  } catch (error) {
    if (error instanceof AnnotationError) return { skip: false };
    throw error;
  }
}

/** A log may quote a Secret that its pod reads, whether or not that is among the objects. */
async function secretsBehind(
  findings: readonly Finding[],
  found: Survey,
  options: SurveyOptions,
): Promise<readonly KubeObject[]> {
  const wanted = findings
    .filter((each) => logsOf(each).length > 0)
    .flatMap(({ subject }) => found.get(keyOf(subject)) ?? [])
    .flatMap(referencesOf)
    .filter(({ to }) => to.kind === "Secret" && !found.get(keyOf(to)))
    .map(({ to }) => ({ ref: to, essential: false }));
  return (await survey(wanted, options)).objects;
}

/** How these objects are doing now, whoever deployed them. It only reads. */
export async function inspect(
  cluster: Cluster,
  refs: readonly ObjectRef[],
  options: InspectOptions,
): Promise<Inspection[]> {
  const { signal, healthCheck, labelSelector, manifests = [], judgeSkipped, hookProducts } = options;
  const catalog = await cluster.catalog({ signal });
  const surveying = { cluster, catalog, labelSelector, signal };
  const found = await survey(
    refs.map((ref) => ({ ref, essential: false })),
    surveying,
  );
  const observer = new Observer(cluster, catalog);
  const findingOf = async (ref: ObjectRef): Promise<Finding> => {
    const live = lookUp(found, ref);
    if (live === "absent") return finding("ObjectMissing", ref, "does not exist", { remedy: undefined });
    if (live === "unknown") return finding("Unreadable", ref, "cannot be read by this user");
    const hasStatus = catalog.find(ref)?.hasStatus ?? false;
    const standing = { settle: 0, rehearsal: cluster.rehearsal, hookProducts, changed: false, hasStatus, healthCheck };
    const rules = judgeSkipped ? { ...rulesOf(live), skip: false } : rulesOf(live);
    return observer.until((view) => judge(live, rules, { ...standing, view, now: cluster.now() }), signal);
  };
  const judged = await Promise.all(refs.map(async (ref) => ({ ref, result: await findingOf(ref) }))).finally(() =>
    observer.close(),
  );

  const findings = judged.map(({ result }) => result);
  const declared = new Map(manifests.map((manifest) => [keyOf(refOf(manifest.object)), manifest]));
  const secrets = await secretsBehind(findings, found, surveying);
  const presenter = new Presenter(cluster, {
    manifestOf: (ref) => declared.get(keyOf(ref)),
    redact: redactorFor([...found.objects, ...secrets, ...manifests.map(({ object }) => object)]),
  });
  await Promise.all(findings.map((each) => presenter.readLogs(each)));
  return judged.map(({ ref, result }) => ({
    ref,
    live: found.get(keyOf(ref)),
    verdict: presenter.present(result, result.state === "progressing"),
  }));
}
