import { type Line, paint } from "../../../src/fronts/cli/render/line.ts";
import type { ObjectRef, ObjectReport, Plan, Stage, State, Step, SyncResult, Verdict } from "../../../src/index.ts";

export const APP = { name: "shop", namespace: "prod" };

export function textOf(lines: readonly Line[]): string {
  return lines.map((line) => paint(line, false)).join("\n");
}

export function wave(wave: number): Stage {
  return { phase: "Sync", wave };
}

/** From `Kind/name`, in the app's namespace. */
export function ref(id: string): ObjectRef {
  const [kind = "", ...name] = id.split("/");
  return { group: "", kind, namespace: APP.namespace, name: name.join("/") };
}

export function verdict(id: string, state: State, message: string, more: Partial<Verdict> = {}): Verdict {
  return { state, reason: "Sample", subject: ref(id), message, ...more };
}

/** Created in wave 0 and ready, unless `more` says otherwise. */
export function report(id: string, more: Partial<ObjectReport> = {}): ObjectReport {
  const ready = verdict(id, "ready", "is ready");
  return { id, ref: ref(id), stage: wave(0), hook: false, action: "created", verdict: ready, ...more };
}

export function reports(amount: number, kind: string, more: Partial<ObjectReport> = {}): ObjectReport[] {
  return Array.from({ length: amount }, (_, at) => report(`${kind}/n${at}`, more));
}

export function progressing(id: string, message = "has 0 of 1 pods ready"): ObjectReport {
  return report(id, { verdict: verdict(id, "progressing", message, { reason: "RollingOut" }) });
}

/** A workload whose pod needs a Secret that does not exist. */
export function lackingSecret(id: string, state: State, { pod = "web-1", secret = "db" } = {}): ObjectReport {
  const reason = "SecretMissing";
  const fix = { remedy: "create it", source: { file: "web.yaml", line: 9 } };
  const root = verdict(`Secret/${secret}`, state, "does not exist", { reason, ...fix });
  const middle = verdict(`Pod/${pod}`, state, "cannot start", { reason, waitsOn: [root] });
  const own = verdict(id, state, "has 0 of 1 pods ready", { reason, waitsOn: [middle] });
  return report(id, { verdict: own, elapsed: 31_000 });
}

export function result(objects: readonly ObjectReport[], more: Partial<SyncResult> = {}): SyncResult {
  return { app: APP, revision: 3, outcome: "succeeded", objects, elapsed: 2500, ...more };
}

export function applyStep(id: string, stage = wave(0), after: Step["after"] = []): Step {
  return { type: "apply", id, ref: ref(id), stage, after, hook: false, origin: { file: "app.yaml", line: 1 } };
}

export function plan(steps: readonly Step[], more: Partial<Plan> = {}): Plan {
  return { version: 1, app: APP, steps, onFailure: [], moves: [], hazards: [], skipped: [], assumptions: [], ...more };
}
