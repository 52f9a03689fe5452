import { groupBy } from "../resource/group.ts";
import { keyOf, kindKey, type ObjectRef } from "../resource/identity.ts";
import { API_SERVICE, CRD, isBuiltInGroup, VOLUME, WEBHOOK_CONFIGURATIONS } from "../resource/kinds.ts";
import { canBeInUse } from "./guards.ts";
import type { Layer } from "./layers.ts";
import { compareText } from "./node.ts";
import type { Handling } from "./sync-options.ts";

/** An object that the app owns and is to lose, with the wave that it was applied in. */
export interface Leaver {
  readonly ref: ObjectRef;
  readonly wave: number;
}

const RUNS_PODS = /^(Pod|ReplicationController|(apps|batch)\/.*)$/;

/** Each goes before what it needs in order to go: a custom resource's finalizer needs its operator, and so on. */
const TIERS: readonly ((kind: string, ref: ObjectRef) => boolean)[] = [
  (_, ref) => !isBuiltInGroup(ref.group),
  (kind) => kind === API_SERVICE || WEBHOOK_CONFIGURATIONS.includes(kind),
  (kind) => RUNS_PODS.test(kind),
  (kind) => ![VOLUME, CRD, "Namespace"].includes(kind),
  (kind) => kind !== "Namespace",
  () => true,
];

/** From this tier on, objects hold others, so they go after every wave. */
const HOLDERS = 4;

export function removalId(ref: ObjectRef): string {
  return `remove:${keyOf(ref)}`;
}

/** By default a custom resource is not held for its dependents: the garbage collector learns of new kinds only every 30 s. */
export function propagationFor(
  ref: ObjectRef,
  { PrunePropagationPolicy: asked }: Handling,
): "Foreground" | "Background" | "Orphan" {
  if (asked === "orphan") return "Orphan";
  const hasPods = RUNS_PODS.test(kindKey(ref)) && ref.kind !== "Pod";
  return asked === "foreground" || (hasPods && asked !== "background") ? "Foreground" : "Background";
}

/** The last wave first. */
export function removalLayers(leavers: readonly Leaver[], phase: "Prune" | "Delete"): Layer[] {
  const lowestOf = (some: readonly Leaver[]): number =>
    some.reduce((least, { wave }) => Math.min(least, wave), Number.POSITIVE_INFINITY);
  const lowest = lowestOf(leavers);
  const lastWorkload = lowestOf(leavers.filter(({ ref }) => RUNS_PODS.test(kindKey(ref))));
  const ranked = leavers
    .map(({ ref, wave }) => {
      const tier = TIERS.findIndex((holds) => holds(kindKey(ref), ref));
      // A pod may use what a later wave declares, and its guard would then keep that.
      const latest = tier >= HOLDERS ? lowest : canBeInUse(ref) ? lastWorkload : wave;
      return { ref, tier, id: removalId(ref), stage: { phase, wave: Math.min(wave, latest) } };
    })
    .sort((a, b) => b.stage.wave - a.stage.wave || a.tier - b.tier || compareText(a.id, b.id));
  return [...groupBy(ranked, ({ stage, tier }) => `${phase}:${stage.wave}:${tier}`)].map(([id, members]) => ({
    id,
    stage: members[0]?.stage ?? { phase, wave: 0 },
    steps: members.map(({ id: stepId, ref, stage }) => ({ type: "remove", id: stepId, ref, stage, after: [] })),
  }));
}
