/** The annotations of a rollout: those that users and sets write, and the one in which the controller keeps its state. */
import * as z from "zod/mini";
import { getAnnotation, type KubeObject } from "../../core/object.ts";
import type { Application } from "./application.ts";
import { ANNOTATIONS, APPLICATION_SETS } from "./names.ts";
import { SOURCE_COMMIT } from "./progress.ts";
import { parseJsonAnnotation } from "./schema.ts";

/** The step of an Application that matches none of its set's, as Argo CD numbers it. */
export const NO_STEP = -1;

/** The conditions of an Application that a gate holds, whose dependencies are wrong, or that has been rolled back. */
export const HELD = "RolloutHeldWarning";
export const DEPENDENCY_ERROR = "DependencyError";
export const PREREQUISITE = "PrerequisiteWarning";
export const ROLLED_BACK = "RollbackWarning";
export const ROLLBACK_FAILED = "RollbackError";

/** A commit or a version for each source. */
export type Revisions = readonly string[];

const revisions = z.readonly(z.array(z.string()));
const names = z.optional(z.readonly(z.array(z.string())));

/** What holds an Application. */
const BLOCKER = z.object({
  /** `waiting` ends by itself, `suspended` when a person goes on, and `failing` when something is mended. */
  state: z.enum(["waiting", "suspended", "failing"]),
  reason: z.enum(["DependsOn", "Wave", "Step", "Parent", "InvalidDependency", "Paused", "Manual", "MaxUpdate"]),
  /** What follows "waits for". */
  awaited: z.string(),
  /** The Application that it waits for, as `namespace/name`. */
  application: z.optional(z.string()),
  /** The first Applications for which that one waits in turn, if the chain ends in a cause. */
  via: names,
  /** Why the chain does not move, in whole sentences. */
  cause: z.optional(z.string()),
});

const ROLLOUT = z.object({
  /** The hash of the spec that `seen` and `passed` are of. */
  spec: z.string(),
  /** For an app with a gate: the revisions that its sources have been at, from the one that it runs to the latest. */
  seen: z.optional(z.readonly(z.array(revisions))),
  /** Since when it has been Healthy without a break, and with which manifests. */
  healthy: z.optional(z.object({ digest: z.string(), since: z.number() })),
  /** The last revisions at which it was Synced and Healthy for its soak time, and whether it still is. */
  passed: z.optional(z.object({ revisions, digest: z.string(), isCurrent: z.boolean() })),
  /** What keeps it from `revisions`, since when, and whether those would change it. */
  held: z.optional(z.extend(BLOCKER, { revisions, since: z.number(), hasChanges: z.boolean() })),
  /** Whether a sync has failed or been rolled back, and none has succeeded since. */
  hasFailed: z.optional(z.boolean()),
  /** The branches and tags at which it has failed, with their commits. They outlive a change of its spec. */
  failedAt: z.optional(z.readonly(z.array(SOURCE_COMMIT))),
  /** When its soak time is over. */
  soaksUntil: z.optional(z.number()),
  /** The Applications that declare a CRD or a namespace for lack of which it has failed. */
  needs: names,
  rollback: z.optional(
    z.object({
      /** Digests of what was rolled back. It is not deployed again while the sources give any of them. */
      rejected: z.readonly(z.array(z.string())),
      since: z.number(),
      /** Why, as in "admin rolled it back". */
      why: z.string(),
      failure: z.optional(z.string()),
    }),
  ),
});

export type Blocker = z.infer<typeof BLOCKER>;
export type RolloutState = z.infer<typeof ROLLOUT>;

export function parseRolloutState(application: KubeObject): RolloutState | undefined {
  return parseJsonAnnotation(application, ANNOTATIONS.rollout, ROLLOUT);
}

/** The Applications that it depends on, each as `namespace/name`. */
export function listDependencies(application: Application): string[] {
  const entries = getAnnotation(application, ANNOTATIONS.dependsOn)?.value.split(/[\s,]+/) ?? [];
  const { namespace } = application.metadata;
  return [...new Set(entries.filter(Boolean).map((each) => (each.includes("/") ? each : `${namespace}/${each}`)))];
}

/** Its step in the `RollingSync` of its set, from 1. An Application that has left its set has none. */
export function getStep(application: KubeObject): number | undefined {
  const step = Number.parseInt(getAnnotation(application, ANNOTATIONS.step)?.value ?? "", 10);
  const owners = application.metadata.ownerReferences ?? [];
  const hasSet = owners.some(({ kind, controller }) => controller && kind === APPLICATION_SETS.kind);
  return hasSet && !Number.isNaN(step) ? step : undefined;
}

export function isRolloutPaused(set: KubeObject): boolean {
  return getAnnotation(set, ANNOTATIONS.paused)?.value === "true";
}

export function isSameRevisions(a: Revisions | undefined, b: Revisions | undefined): boolean {
  return a !== undefined && a.join() === b?.join();
}

/** Revisions as a message has them, with commits cut to seven digits. */
export function formatRevisions(all: Revisions): string {
  return [...new Set(all.map((each) => each.replace(/^([\da-f]{7})[\da-f]{33,57}$/, "$1")))].join(", ");
}

/** What follows "waits for", with the chain down to its cause. */
export function formatBlocker({ awaited, via = [], cause }: Blocker): string {
  return `${[awaited, ...via].join(", which waits for ")}.${cause ? ` ${cause}` : ""}`;
}
