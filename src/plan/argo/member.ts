import type { Verdict } from "../../health/verdict.ts";
import { formatRef, kindKey, type ObjectRef } from "../../resource/identity.ts";
import { isWorkload } from "../../resource/kinds.ts";
import type { KubeObject } from "../../resource/object.ts";
import { compareStages, formatStage, type Stage } from "../../resource/stage.ts";
import type { View } from "../../resource/view.ts";
import type { Listed } from "./status.ts";

/** An object of an Application, with what the cluster shows of it now. */
export interface Member extends Omit<Listed, "stage"> {
  readonly stage: Stage;
  readonly live?: KubeObject;
  readonly verdict: Verdict;
}

export interface Scene {
  readonly members: readonly Member[];
  /** What Argo CD's settings exclude, and the cluster lacks. */
  readonly excluded: readonly ObjectRef[];
  /** The destination's namespace. */
  readonly home: string;
  readonly view: View;
}

const WORKLOADS = new Set([
  ...["Pod", "ReplicationController", "batch/Job", "argoproj.io/Rollout"],
  ...["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"].map((kind) => `apps/${kind}`),
]);

export function runsPods({ ref, live }: Member): boolean {
  return WORKLOADS.has(kindKey(ref)) || (live !== undefined && isWorkload(live));
}

/** Whether the operation cannot get past it. */
export function isBlocking({ attempt }: Member): boolean {
  return attempt !== undefined && attempt.outcome !== "done";
}

/** What the operation has yet to create or change, and will not while `blocker` holds it. The earliest comes first. */
export function heldBehind(blocker: Member, { members }: Scene): Member[] {
  return members
    .filter(({ attempt, awaitsPruning, leftOut, syncStatus, hook, stage }) => {
      const isDue = hook ? ["PreSync", "Sync", "PostSync"].includes(stage.phase) : syncStatus === "OutOfSync";
      return isDue && !attempt && !awaitsPruning && !leftOut && compareStages(stage, blocker.stage) > 0;
    })
    .sort((a, b) => compareStages(a.stage, b.stage));
}

/** `Deployment/web (wave 1)` */
export function placed({ ref, stage }: Member, { home }: Scene): string {
  return `${formatRef(ref, home)} (${formatStage(stage)})`;
}

/** The line that closes a cycle. */
export function waitsBehind(held: Member, blocker: Member, scene: Scene): string {
  const until = blocker.attempt?.outcome === "refused" ? "is applied" : blocker.hook ? "has finished" : "is healthy";
  return `${placed(held, scene)} is not applied until ${formatRef(blocker.ref, scene.home)} ${until}`;
}
