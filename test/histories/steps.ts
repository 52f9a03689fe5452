/** The steps of a history, and how a seed chooses them. A step is plain JSON, in which all but a few keys are optional. */
import fc from "fast-check";
import { FAILING, HOOK_PHASES, INVALID, type Variants } from "./manifests.ts";

/** What happens at one of a run's writes. `at` counts them from 0, without the lock's renewals. */
export interface Fault {
  readonly type: "kill-before" | "kill-after" | "lose-reply" | "reject" | "pause";
  readonly at?: number;
  /** The run that takes the lock during a pause. */
  readonly meanwhile?: RunStep;
}

export interface RunStep {
  /** `repeat` is the last command again. */
  readonly type: "sync" | "rollback" | "delete" | "repeat";
  readonly objects?: Variants;
  readonly prune?: true;
  readonly rollbackOnFailure?: true;
  readonly keepAdopted?: true;
  /** How many revisions a rollback goes back. Without it, Fairlead chooses. */
  readonly back?: number;
  readonly fault?: Fault;
}

/** What someone else does to an object. `create` replaces one that is there. */
export interface HandStep {
  readonly type: "create" | "edit" | "remove";
  readonly id: string;
  /** The field manager that creates it. Default: `kubectl-create`. */
  readonly tool?: string;
  readonly extra?: true;
  /** The key to edit: `size`, which manifests set too, or by default `note`, which none does. */
  readonly key?: string;
}

export type Step = RunStep | HandStep;

const PLAIN = ["ConfigMap/one", "ConfigMap/two", "Secret/login", "Service/web", "ServiceAccount/web", "Widget/one"];
const TOOLS = ["kubectl-client-side-apply", "kubectl", "helm", "argocd-controller", "kustomize-controller"];

function choose<T>(...weighted: [weight: number, arbitrary: fc.Arbitrary<T>][]) {
  return fc.oneof(...weighted.map(([weight, arbitrary]) => ({ weight, arbitrary })));
}

/** Undefined, but for this many times in a hundred. */
function sometimes(percent: number, arbitrary: fc.Arbitrary<unknown> = fc.constant(true)) {
  return choose([percent, arbitrary], [100 - percent, fc.constant(undefined)]);
}

function typed(type: string, fields: object = {}) {
  return fc.record({ type: fc.constant(type), ...fields });
}

function drawSync(ids: string[], more: object = {}) {
  const oneOrTwo = fc.constantFrom(1, 2);
  const variant = fc.record({ size: sometimes(70, oneOrTwo), extra: sometimes(40), wave: sometimes(30, oneOrTwo) });
  const objects = fc.record({
    ...Object.fromEntries(ids.map((id) => [id, sometimes(65, variant)])),
    [FAILING]: sometimes(8, fc.constant({})),
    [INVALID]: sometimes(2, fc.constant({})),
  });
  return typed("sync", { objects, prune: sometimes(35), rollbackOnFailure: sometimes(25), ...more });
}

function drawCommand(ids: string[], more: object = {}) {
  return choose(
    [12, drawSync(ids, more)],
    [5, typed("rollback", { back: sometimes(50, fc.constantFrom(1, 2, 3)), prune: sometimes(15), ...more })],
    [2, typed("delete", { keepAdopted: sometimes(25), ...more })],
  );
}

function drawFault(ids: string[]) {
  const at = fc.constantFrom(0, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 10);
  return choose(
    [3, typed("kill-before", { at })],
    [3, typed("kill-after", { at })],
    [3, typed("lose-reply", { at })],
    [2, typed("reject", { at })],
    [2, typed("pause", { at, meanwhile: sometimes(90, choose([3, drawCommand(ids)], [1, typed("delete")])) })],
  );
}

function drawHandStep(ids: string[]) {
  const id = fc.constantFrom(...ids.filter((each) => !(each in HOOK_PHASES)));
  return choose(
    [3, typed("create", { id, tool: sometimes(65, fc.constantFrom(...TOOLS)), extra: sometimes(50) })],
    [2, typed("edit", { id, key: sometimes(50, fc.constant("size")) })],
    [1, typed("remove", { id })],
  );
}

function drawSteps(ids: string[]) {
  const disturbed = drawCommand(ids, { fault: drawFault(ids) });
  const group = choose(
    [5, fc.tuple(drawCommand(ids))],
    [3, fc.tuple(disturbed, sometimes(40, typed("repeat")))],
    [3, fc.tuple(drawHandStep(ids))],
  );
  // With no app, a rollback or a delete does nothing.
  const first = choose([3, drawSync(ids)], [1, drawSync(ids, { fault: drawFault(ids) })]);
  return fc
    .tuple(sometimes(30, drawHandStep(ids)), first, fc.array(group, { minLength: 4, maxLength: 8 }))
    .map((steps) => steps.flat(2).filter(Boolean));
}

/** A history keeps to a few objects, so that its steps meet. Those that need pods cost the most, and are in few. */
const HISTORY = fc
  .tuple(
    fc.subarray(PLAIN, { minLength: 2, maxLength: 4 }),
    sometimes(12, fc.constant("Deployment/web")),
    sometimes(20, fc.constant("Pod/migrate")),
    sometimes(10, fc.constant("Pod/drain")),
    sometimes(25, fc.constant("ConfigMap/notice")),
  )
  .chain((ids) => drawSteps(ids.flat().filter(Boolean)));

export function generateHistory(seed: number): Step[] {
  const [history] = fc.sample(HISTORY, { seed, numRuns: 1, unbiased: true });
  return JSON.parse(JSON.stringify(history));
}

export function isHandStep(step: Step): step is HandStep {
  return "id" in step;
}
