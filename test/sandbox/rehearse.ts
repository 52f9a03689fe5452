import type { Pod } from "../../src/core/built-in-types.ts";
import type { EventSpec } from "../../src/sandbox/events.ts";
import type { ConfigKeys } from "../../src/sandbox/node/config.ts";
import { advancePod, createPodState, needsConfig } from "../../src/sandbox/node/pod.ts";
import { buildPodStatus, type PodStatus } from "../../src/sandbox/node/status.ts";

export function container(tag: string, fields: object = {}): object {
  return { name: "main", image: `sandbox.invalid/web:${tag}`, imagePullPolicy: "IfNotPresent", ...fields };
}

export function podWith(spec: object, metadata: object = {}): Pod {
  const identity = { name: "web", namespace: "shop", uid: "u1", ...metadata };
  return { apiVersion: "v1", kind: "Pod", metadata: identity, spec: { restartPolicy: "Always", ...spec } } as Pod;
}

export interface Script {
  readonly seconds?: number;
  readonly backoffScale?: number;
  /** What exists at a given second, by `Kind/name`. */
  readonly config?: (second: number) => Record<string, Partial<ConfigKeys>>;
  readonly change?: { readonly at: number; readonly to: Pod };
  /** Shared between pods of one namespace. */
  readonly milestones?: Map<string, number>;
  readonly from?: number;
}

/** Plays a pod's life on a made-up clock. `story` has a line for each change: the second, the phase and the states. */
export function rehearse(first: Pod, script: Script = {}) {
  const { seconds = 20, backoffScale = 1, change, milestones = new Map(), from = 0 } = script;
  const story: string[] = [];
  const events: (EventSpec & { second: number })[] = [];
  const changeAt = (change?.at ?? Number.POSITIVE_INFINITY) * 1000;
  let life = createPodState(from * 1000);
  let status: PodStatus = {};
  for (let now = life.dueAt; now <= seconds * 1000; ) {
    const pod = change && now >= changeAt ? change.to : first;
    const existing = needsConfig(pod, life, now) ? script.config?.(now / 1000) : undefined;
    const step = advancePod(pod, life, {
      now,
      backoffScale,
      firstTime: (key) => milestones.get(key),
      config: ({ kind, name }) => {
        const keys = existing?.[`${kind}/${name}`];
        return keys && { data: [], binaryData: [], ...keys };
      },
    });
    life = step.life;
    for (const key of step.milestones) if (!milestones.has(key)) milestones.set(key, now);
    events.push(...step.events.map((event) => ({ ...event, second: now / 1000 })));
    const before = summary(status);
    status = buildPodStatus(pod, life, status, now);
    if (summary(status) !== before) story.push(`${now / 1000} ${summary(status)}`);
    now = Math.max(now, Math.min(life.dueAt, now < changeAt ? changeAt : life.dueAt));
  }
  const secondsOf = (reason: string) => events.filter((event) => event.reason === reason).map(({ second }) => second);
  const warnings = events
    .filter(({ type }) => type === "Warning")
    .map(({ reason, message }) => `${reason}: ${message}`);
  return {
    story,
    life,
    status,
    main: status.containerStatuses?.[0],
    events,
    secondsOf,
    warnings: [...new Set(warnings)],
  };
}

function summary({ phase, initContainerStatuses = [], containerStatuses = [] }: PodStatus): string {
  const states = [...initContainerStatuses, ...containerStatuses].map(({ state, ready, restartCount }) => {
    const word = state?.waiting?.reason ?? state?.terminated?.reason ?? (ready ? "ready" : "unready");
    return restartCount ? `${word}#${restartCount}` : word;
  });
  return `${phase} ${states.join(",")}`;
}
