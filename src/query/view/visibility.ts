/** Cuts an app, as it has been read once for everyone, down to what one person may see. Pure. */
import { formatApp } from "../../core/app.ts";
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

/** Its parent, its children, and the Applications that it waits for or that wait for it. */
export function listRelatives(own: AppRow, { entries }: Overview, { maySee }: ViewRights): AppRow[] {
  const [key, name] = [toTargetKey(own), own.type === "application" ? formatApp(own) : ""];
  const listAwaited = ({ dependsOn = [], heldBy }: AppRow) => (heldBy ? [...dependsOn, heldBy] : dependsOn);
  const named = new Set([
    own.parent && toTargetKey(own.parent),
    ...listAwaited(own).map((each) => `application/${each}`),
  ]);
  const relatives: AppRow[] = [];
  for (const [each, { row }] of entries) {
    const isRelative =
      named.has(each) || (row.parent && toTargetKey(row.parent) === key) || listAwaited(row).includes(name);
    if (isRelative && each !== key && maySee(row)) relatives.push(row);
  }
  return relatives;
}
