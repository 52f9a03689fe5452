import { type Context, type Finding, finding } from "../health/finding.ts";
import { judge, judgeVanished } from "../health/judge.ts";
import { terminating } from "../health/terminating.ts";
import type { WaitRules } from "../health/wait-rules.ts";
import type { Observer } from "../observe/observer.ts";
import { refOf, splitApiVersion } from "../resource/identity.ts";
import type { KubeObject } from "../resource/object.ts";
import { BLIND, type Query, queryFor, type View } from "../resource/view.ts";
import type { Turn } from "./execution.ts";
import type { Probe } from "./monitor.ts";

/** The part of a judge's context that does not change with each look. */
export type Standing = Omit<Context, "view" | "now">;

export function queryOf(object: KubeObject): Query {
  return { ...queryFor(refOf(object)), version: splitApiVersion(object.apiVersion).version };
}

/** This very object, and not a later one of its name. */
function findSame(view: View, object: KubeObject): KubeObject | "gone" | "unknown" {
  const found = view.find(queryOf(object));
  return found ? (found.find(({ metadata }) => metadata.uid === object.metadata.uid) ?? "gone") : "unknown";
}

/** The probe for an object that has been applied, which `applied` shows as it then was. */
export function follow(applied: KubeObject, rules: WaitRules, standing: Standing, observer: Observer): Probe {
  let isFirstLook = true;
  return (view, now): Finding => {
    const context = { baseline: applied, view, now, ...standing };
    const atOnce = isFirstLook ? judge(applied, rules, { ...context, view: BLIND }) : undefined;
    isFirstLook = false;
    if (atOnce?.final) return atOnce;
    const current = findSame(view, applied);
    if (current === "unknown") return finding("Unreadable", applied, "cannot be read by this user");
    if (current !== "gone") return judge(current, rules, context);
    return judgeVanished(observer.lastStateOf(applied.metadata.uid) ?? applied, rules, context);
  };
}

/** Waits for an object that is being deleted to go, and shows what holds it. */
export async function outlast(object: KubeObject, observer: Observer, turn: Turn): Promise<void> {
  turn.waitOn((view, now) => {
    const current = findSame(view, object);
    return (
      (typeof current === "string" ? undefined : terminating(current, { view, now })) ??
      finding("Terminating", object, "is being deleted")
    );
  });
  await observer.until((view) => typeof findSame(view, object) === "string" || undefined, turn.signal);
}
