import { splitApiVersion, toRef } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { type ClusterView, type ObjectQuery, toQuery, UNKNOWN_VIEW } from "../../core/view.ts";
import { type Finding, type HealthContext, toFinding } from "../../health/finding.ts";
import { judge, judgeVanished } from "../../health/judge.ts";
import { judgeTerminating } from "../../health/terminating.ts";
import type { WaitRules } from "../../health/wait/annotations.ts";
import type { Observer } from "../../kube/cache/observer.ts";
import type { TaskContext } from "../execute/executor.ts";
import type { StatusReader } from "./status-watcher.ts";

/** The part of a judge's context that does not change with each look. */
export type HealthSettings = Omit<HealthContext, "view" | "now">;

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
  healthSettings: HealthSettings,
  observer: Observer,
): StatusReader {
  let isFirstLook = true;
  return (view, now): Finding => {
    const context = { baseline: applied, view, now, ...healthSettings };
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
