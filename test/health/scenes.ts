import { judge } from "../../src/health/judge.ts";
import { findRootCause } from "../../src/health/verdict.ts";
import { parseWaitRules } from "../../src/health/wait/annotations.ts";
import * as make from "../support/objects.ts";
import { createView } from "../support/view.ts";

export const NOW = Date.parse("2026-01-01T12:00:00Z");

export function ago(seconds) {
  return new Date(NOW - seconds * 1000).toISOString();
}

/** As the server would hold it. Its UID is its kind and name. */
export function live(target, status = undefined, metadata = {}) {
  const { name } = target.metadata;
  const namespace = /Class$|^Namespace$|^PersistentVolume$/.test(target.kind) ? undefined : "shop";
  return {
    ...make.withMetadata({ namespace, uid: `${target.kind}/${name}`, generation: 1, ...metadata }, target),
    status,
  };
}

export function ownedBy(owner, metadata = {}) {
  return { ownerReferences: [{ uid: owner.metadata.uid }], ...metadata };
}

export function conditions(...list) {
  return { conditions: list.map(([type, status, reason, message]) => ({ type, status, reason, message })) };
}

/** `[reason, message, count]`, the oldest first. */
export function eventsAbout(target, ...list) {
  return list.map(([reason, message = "", count = 1], index) => ({
    ...live(make.object("v1", "Event", `${target.metadata.name}.${index}`), undefined, {
      resourceVersion: String(index + 1),
    }),
    involvedObject: { uid: target.metadata.uid },
    type: /Fail|Unhealthy/.test(reason) ? "Warning" : "Normal",
    reason,
    message,
    count,
  }));
}

/** A pod on a node, whose one container has this status. */
export function podWith(container, options = {}, metadata = {}) {
  const status = { name: "main", restartCount: 0, ready: false, ...container };
  const ready = conditions(["Ready", status.ready ? "True" : "False"]);
  const base = make.pod(metadata.name ?? "web", { nodeName: "node", ...options });
  return live(base, { phase: "Running", startTime: ago(5), containerStatuses: [status], ...ready }, metadata);
}

export const waitingFor = (reason, message = undefined) => ({ state: { waiting: { reason, message } } });
export const runningFor = (seconds, more = {}) => ({
  state: { running: { startedAt: ago(seconds) } },
  ready: true,
  ...more,
});

export function contextOf(others = [], more = {}) {
  return {
    view: createView(others),
    now: NOW,
    settle: 3000,
    rehearsal: false,
    changed: true,
    hasStatus: true,
    ...more,
  };
}

export function judged(target, others = [], more = {}) {
  return judge(target, parseWaitRules(target), contextOf(others, more));
}

/** `stalled ObjectMissing Secret/db`: the state, and the root cause. */
export function gist(target, others = [], more = {}) {
  const found = judged(target, others, more);
  const { kind, name } = findRootCause(found).subject;
  return `${found.state} ${found.reason} ${kind}/${name}`;
}
