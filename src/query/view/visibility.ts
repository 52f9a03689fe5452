/** Cuts an app, as it has been read once for everyone, down to what one person may see. Pure. */
import { memoize } from "../../core/collections.ts";
import { isFromLog } from "../../health/present.ts";
import type { Verdict } from "../../health/verdict.ts";
import type { AppSnapshot } from "./app-detail.ts";
import { buildGraph, toChildTarget } from "./graph.ts";
import type { AppRow, AppTarget } from "./model.ts";
import type { Overview } from "./overview.ts";
import { toTargetKey } from "./rows.ts";

export interface ViewRights {
  /** Whether the right to an app's logs ends at its own pods, as it does not for a user with their own kubeconfig. */
  readonly isShared: boolean;
  maySee(target: AppTarget): boolean;
  mayReadLogs(target: AppTarget): boolean;
}

/**
 * A chain of causes may lead into other Applications, and each part of it goes by the rights on its own. `from`
 * is the namespace in which that part has begun.
 */
export function restrictVerdict(verdict: Verdict, within: AppTarget, rights: ViewRights, from?: string): Verdict {
  const { state, subject, evidence, waitsOn } = verdict;
  const child = toChildTarget(subject);
  if (child && !rights.maySee(child)) {
    const message = state === "ready" ? "is ready" : "is not ready, and you may not see why";
    return { state, reason: state === "ready" ? "Ready" : "Degraded", subject, message };
  }
  const [owner, home] = child ? [child, undefined] : [within, from ?? subject.namespace];
  const mayQuote = rights.mayReadLogs(owner) && (subject.namespace === home || !rights.isShared);
  const kept = evidence?.some(isFromLog) && !mayQuote ? evidence.filter((each) => !isFromLog(each)) : evidence;
  const causes = waitsOn?.map((each) => restrictVerdict(each, owner, rights, home));
  const isWhole = kept === evidence && (causes ?? []).every((each, index) => each === waitsOn?.[index]);
  // An Application has the reason of its root cause, which may now be hidden.
  const reason = (child && causes?.[0]?.reason) || verdict.reason;
  return isWhole ? verdict : { ...verdict, reason, evidence: kept, waitsOn: causes };
}

/** It is the same snapshot if there is nothing to hide. */
export function restrictSnapshot(snapshot: AppSnapshot, rights: ViewRights): AppSnapshot {
  const all = snapshot.input.objects;
  const objects = all.map((each) => ({ ...each, verdict: restrictVerdict(each.verdict, snapshot.row, rights) }));
  if (objects.every(({ verdict }, index) => verdict === all[index]?.verdict)) return snapshot;
  const input = { ...snapshot.input, objects };
  return { ...snapshot, input, detail: { ...snapshot.detail, ...buildGraph(input) } };
}

/** The keys of an app's parent, and of the Applications that it waits for. */
function listNamedKeys({ parent, dependsOn = [], heldBy }: AppRow): string[] {
  const keys = (heldBy ? [...dependsOn, heldBy] : dependsOn).map((each) => `application/${each}`);
  return parent ? [toTargetKey(parent), ...keys] : keys;
}

const REFERRERS = new WeakMap<Overview["entries"], ReadonlyMap<string, readonly string[]>>();

/** For each key, those of the apps that name it. It is made once for all viewers, as it takes a look at every app. */
function indexReferrers(entries: Overview["entries"]): ReadonlyMap<string, readonly string[]> {
  return memoize(REFERRERS, entries, () => {
    const referrers = new Map<string, string[]>();
    for (const [key, { row }] of entries)
      for (const named of listNamedKeys(row)) memoize(referrers, named, (): string[] => []).push(key);
    return referrers;
  });
}

/** Its parent, its children, and the Applications that it waits for or that wait for it. */
export function listRelatives(own: AppRow, { entries }: Overview, { maySee }: ViewRights): AppRow[] {
  const key = toTargetKey(own);
  const keys = new Set([...listNamedKeys(own), ...(indexReferrers(entries).get(key) ?? [])]);
  keys.delete(key);
  return [...keys]
    .sort()
    .flatMap((each) => entries.get(each)?.row ?? [])
    .filter((row) => maySee(row));
}
