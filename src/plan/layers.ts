import { formatStage, type Stage } from "../resource/stage.ts";
import type { GateStep, Step } from "./plan.ts";

/** Steps that start together, once the layer before is done. */
export interface Layer {
  readonly id: string;
  readonly stage: Stage;
  readonly steps: readonly Step[];
}

/** Nothing is pruned, and no PostSync hook runs, on the word of a container that has been up for a moment. */
function needsSettling(before: Layer, layer: Layer): boolean {
  return (
    before.stage.phase !== layer.stage.phase &&
    ["PreSync", "Sync"].includes(before.stage.phase) &&
    layer.stage.phase !== "Sync"
  );
}

function gateBefore(layer: Layer, before: Layer, earlier: readonly Step[]): GateStep {
  const base = { type: "gate", id: `before:${layer.id}`, stage: layer.stage } as const;
  const objectsOf = (steps: readonly Step[]): Step[] => steps.filter(({ type }) => type !== "gate");
  if (needsSettling(before, layer)) {
    const after = objectsOf(earlier).map(({ id }) => ({ on: id, until: "settled" }) as const);
    return { ...base, label: "this revision is running", after };
  }
  const after = objectsOf(before.steps).map(({ id }) => ({ on: id, until: "ready" }) as const);
  return {
    ...base,
    label: `${formatStage(before.stage)} is ${before.steps[0]?.type === "remove" ? "done" : "ready"}`,
    after,
  };
}

/** One graph, in which each layer waits at a gate for the one before. */
export function chain(layers: readonly Layer[]): Step[] {
  const steps: Step[] = [];
  for (const [index, layer] of layers.entries()) {
    const before = layers[index - 1];
    const gate = before && gateBefore(layer, before, steps);
    if (gate) steps.push(gate);
    for (const step of layer.steps)
      steps.push(gate ? { ...step, after: [{ on: gate.id, until: "ready" }, ...step.after] } : step);
  }
  return steps;
}
