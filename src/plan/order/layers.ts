import { formatStage, type Stage } from "../../core/stage.ts";
import type { Edge, GateStep, Step } from "../plan.ts";

/** Steps that start together, once the layer before is done. */
export interface StepLayer {
  readonly id: string;
  readonly stage: Stage;
  readonly steps: readonly Step[];
}

/** Nothing is pruned, and no PostSync hook runs, on the word of a container that has been up for a moment. */
function needsSettling(before: StepLayer, layer: StepLayer): boolean {
  return (
    before.stage.phase !== layer.stage.phase &&
    ["PreSync", "Sync"].includes(before.stage.phase) &&
    layer.stage.phase !== "Sync"
  );
}

function createGate(
  layer: StepLayer,
  before: StepLayer,
  earlier: readonly Step[],
  standby: ReadonlySet<string>,
): GateStep {
  const base = { type: "gate", id: `before:${layer.id}`, stage: layer.stage } as const;
  const objectsOf = (steps: readonly Step[]): Step[] => steps.filter(({ type }) => type !== "gate");
  const isPrune = layer.stage.phase === "Prune";
  if (needsSettling(before, layer)) {
    const after = objectsOf(earlier).map(
      ({ id }): Edge => ({ on: id, until: isPrune && standby.has(id) ? "written" : "settled" }),
    );
    return { ...base, label: "this revision is running", after };
  }
  const isAfterRemoval = ["Prune", "Delete"].includes(before.stage.phase);
  // What the prune did not wait for still holds the PostSync hooks.
  const passed = isAfterRemoval && !isPrune ? [...standby] : [];
  const ids = [...objectsOf(before.steps).map(({ id }) => id), ...passed];
  const after = ids.map((id): Edge => ({ on: id, until: "ready" }));
  return { ...base, label: `${formatStage(before.stage)} is ${isAfterRemoval ? "done" : "ready"}`, after };
}

/** One graph, in which each layer waits at a gate for the one before. No prune waits for the `standby` steps to start. */
export function chainLayers(layers: readonly StepLayer[], standby: ReadonlySet<string> = new Set()): Step[] {
  const steps: Step[] = [];
  for (const [index, layer] of layers.entries()) {
    const before = layers[index - 1];
    const gate = before && createGate(layer, before, steps, standby);
    if (gate) steps.push(gate);
    for (const step of layer.steps)
      steps.push(gate ? { ...step, after: [{ on: gate.id, until: "ready" }, ...step.after] } : step);
  }
  return steps;
}
