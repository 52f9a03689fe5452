import { type ObjectRef, toKey, toRef } from "../../core/identity.ts";
import type { KubeObject, Manifest } from "../../core/object.ts";
import { createRedactor } from "../../core/redact.ts";
import { findReferences } from "../../core/references.ts";
import { findObject } from "../../core/view.ts";
import { type Finding, type HealthContext, toFinding } from "../../health/finding.ts";
import { judge } from "../../health/judge.ts";
import { collectLogRefs, type PresentOptions } from "../../health/present.ts";
import type { HealthCheck, Verdict } from "../../health/verdict.ts";
import { parseLiveWaitRules } from "../../health/wait/annotations.ts";
import { Observer } from "../../kube/cache/observer.ts";
import { type ObjectSnapshot, readSnapshot, type SnapshotOptions } from "../../kube/cache/snapshot.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { describeForeignFields } from "../../plan/diff/foreign-fields.ts";
import { VerdictBuilder } from "./verdict-builder.ts";

export interface Inspection {
  readonly ref: ObjectRef;
  readonly live?: KubeObject;
  readonly verdict: Verdict;
}

export interface InspectOptions extends Pick<HealthContext, "hookProducts">, Pick<PresentOptions, "omitsSyncAdvice"> {
  /** Selects most of the objects, if anything does. */
  readonly labelSelector: string;
  readonly healthCheck?: HealthCheck;
  /** What was declared, where that is known, for remedies to point to. */
  readonly manifests?: readonly Manifest[];
  /** Judge objects whose annotation switches the wait off, too. */
  readonly judgeSkipped?: boolean;
  readonly signal?: AbortSignal;
}

/** Reads the Secrets that troubled pods use, which their logs may quote. */
async function readReferencedSecrets(
  findings: readonly Finding[],
  found: ObjectSnapshot,
  options: SnapshotOptions,
): Promise<readonly KubeObject[]> {
  const wanted = findings
    .filter((each) => collectLogRefs(each).length > 0)
    .flatMap(({ subject }) => found.get(toKey(subject)) ?? [])
    .flatMap(findReferences)
    .filter(({ to }) => to.kind === "Secret" && !found.get(toKey(to)))
    .map(({ to }) => ({ ref: to, essential: false }));
  return (await readSnapshot(wanted, options)).objects;
}

/** Whether someone has set a field of the live object that its manifest declares. */
function isOverridden(live: KubeObject, manifest: KubeObject): boolean {
  return describeForeignFields(live).join() !== describeForeignFields(live, manifest).join();
}

/** Puts the undoing of an edit before each remedy, which would otherwise point at a manifest that may be right. */
function blameEdit(verdict: Verdict): Verdict {
  const { remedy, waitsOn } = verdict;
  return {
    ...verdict,
    ...(remedy && { remedy: `it was edited in the cluster, so sync to undo that. If that does not help, ${remedy}` }),
    ...(waitsOn && { waitsOn: waitsOn.map(blameEdit) }),
  };
}

/** How these objects are doing now, whoever deployed them. It only reads. */
export async function inspect(
  cluster: Cluster,
  refs: readonly ObjectRef[],
  options: InspectOptions,
): Promise<Inspection[]> {
  const { signal, healthCheck, labelSelector, manifests = [], judgeSkipped, hookProducts, omitsSyncAdvice } = options;
  const catalog = await cluster.readCatalog({ signal });
  const snapshotOptions = { cluster, catalog, labelSelector, signal };
  const wanted = refs.map((ref) => ({ ref, essential: false }));
  const found = await readSnapshot(wanted, snapshotOptions);
  const health = { settle: 0, changed: false, rehearsal: cluster.rehearsal, hookProducts, healthCheck };
  const observer = new Observer(cluster, catalog);
  const judgeObject = async (ref: ObjectRef): Promise<Finding> => {
    const live = findObject(found, ref);
    if (live === "absent") return toFinding("ObjectMissing", ref, "does not exist", { remedy: undefined });
    if (live === "unknown") return toFinding("Unreadable", ref, "cannot be read by this user");
    const hasStatus = catalog.find(ref)?.hasStatus ?? false;
    const rules = judgeSkipped ? { ...parseLiveWaitRules(live), skip: false } : parseLiveWaitRules(live);
    return observer.waitFor((view) => judge(live, rules, { ...health, hasStatus, view, now: cluster.now() }), signal);
  };
  const judging = refs.map(async (ref) => ({ ref, result: await judgeObject(ref) }));
  const judged = await Promise.all(judging).finally(() => observer.close());
  const findings = judged.map(({ result }) => result);
  const declared = new Map(manifests.map((manifest) => [toKey(toRef(manifest.object)), manifest]));
  const secrets = await readReferencedSecrets(findings, found, snapshotOptions);
  const verdicts = new VerdictBuilder(cluster, {
    omitsSyncAdvice,
    manifestOf: (ref) => declared.get(toKey(ref)),
    redact: createRedactor([...found.objects, ...secrets, ...manifests.map(({ object }) => object)]),
  });
  await Promise.all(findings.map((each) => verdicts.readLogs(each)));
  return judged.map(({ ref, result }) => {
    const [live, manifest] = [found.get(toKey(ref)), declared.get(toKey(ref))?.object];
    const verdict = verdicts.build(result, result.state === "progressing");
    return { ref, live, verdict: live && manifest && isOverridden(live, manifest) ? blameEdit(verdict) : verdict };
  });
}
