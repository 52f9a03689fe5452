/** What the tasks of an operation share: what they work with, how they retry, and how they follow an object. */

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { computeDelay } from "../../core/backoff.ts";
import { splitApiVersion, toRef } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { type ClusterView, type ObjectQuery, toQuery, UNKNOWN_VIEW } from "../../core/view.ts";
import { type Finding, type HealthContext, toFinding } from "../../health/finding.ts";
import { judge, judgeVanished } from "../../health/judge.ts";
import type { Rejection } from "../../health/rejection.ts";
import { judgeTerminating } from "../../health/terminating.ts";
import type { WaitRules } from "../../health/wait/annotations.ts";
import type { Observer } from "../../kube/cache/observer.ts";
import type { BatchReader } from "../../kube/cache/snapshot.ts";
import type { TaskContext } from "../execute/executor.ts";
import type { LockedSession } from "../execute/session.ts";
import type { SyncEvent } from "../result.ts";
import type { StatusReader } from "../watch/status-watcher.ts";
import { toRejection } from "./rejection.ts";

/** What an operation offers its tasks. Each picks what it uses, as it does of the policy, the plan and the journal. */
export interface TaskDeps extends LockedSession {
  readonly observer: Observer;
  readonly reader: BatchReader;
  emit(event: SyncEvent): void;
}

/** Ends the run with a certain failure. */
export async function failStep(context: TaskContext, failure: Finding): Promise<never> {
  context.waitOn(() => failure);
  if (!context.signal.aborted) await once(context.signal, "abort");
  throw context.signal.reason;
}

export function waitToRetry(attempt: number, signal: AbortSignal): Promise<void> {
  return sleep(computeDelay(attempt, { free: 0, first: 25, longest: 2 * SECOND }), undefined, { signal });
}

/**
 * Tries a request until the server takes it. It never gives up by itself: each rejection is shown through `explain`,
 * and the run ends when that is a certain failure or its grace runs out.
 */
export async function retryUntilAccepted<T>(
  context: TaskContext,
  request: () => Promise<T>,
  explain: (rejection: Rejection, attempt: number) => StatusReader | undefined,
): Promise<T> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await request();
    } catch (error) {
      context.signal.throwIfAborted();
      const readStatus = explain(toRejection(error), attempt);
      if (readStatus) context.waitOn(readStatus);
    }
    await waitToRetry(attempt, context.signal);
  }
}

export function toObjectQuery(object: KubeObject): ObjectQuery {
  return { ...toQuery(toRef(object)), version: splitApiVersion(object.apiVersion).version };
}

/** This very object, and not a later one of its name. */
function findSame(view: ClusterView, object: KubeObject): KubeObject | "gone" | "unknown" {
  const found = view.find(toObjectQuery(object));
  return found ? (found.find(({ metadata }) => metadata.uid === object.metadata.uid) ?? "gone") : "unknown";
}

/** The status reader for an object that has been applied, which `applied` shows as it then was. */
export function createStatusReader(
  applied: KubeObject,
  rules: WaitRules,
  healthSettings: Omit<HealthContext, "view" | "now">,
  observer: Observer,
): StatusReader {
  let isFirstLook = true;
  return (view, now, follow): Finding => {
    const context = {
      baseline: applied,
      view,
      now,
      ...healthSettings,
      healthCheck: follow(healthSettings.healthCheck),
    };
    const atOnce = isFirstLook ? judge(applied, rules, { ...context, view: UNKNOWN_VIEW }) : undefined;
    isFirstLook = false;
    if (atOnce?.final) return atOnce;
    const current = findSame(view, applied);
    if (current === "unknown") return toFinding("Unreadable", applied, "cannot be read by this user");
    if (current !== "gone") return judge(current, rules, context);
    return judgeVanished(observer.getDeleted(applied.metadata.uid) ?? applied, rules, context);
  };
}

/** Waits for an object that is being deleted to go, and shows what holds it. */
export async function waitForDeletion(object: KubeObject, observer: Observer, context: TaskContext): Promise<void> {
  context.waitOn((view, now) => {
    const current = findSame(view, object);
    return (
      (typeof current === "string" ? undefined : judgeTerminating(current, { view, now })) ??
      toFinding("Terminating", object, "is being deleted")
    );
  });
  await observer.waitFor((view) => typeof findSame(view, object) === "string" || undefined, context.signal);
}
