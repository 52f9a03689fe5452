import { keyOf, kindKey, type ObjectRef, refTo } from "../../resource/identity.ts";
import { at, listAt, numberAt, textAt } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { PHASES, type Stage } from "../../resource/stage.ts";
import { placementOf } from "../placement.ts";

/** What became of an object in Argo CD's last operation. */
export interface Attempt {
  /** `refused` when it could not be applied, and `failed` when it was applied and then went bad. */
  readonly outcome: "awaited" | "refused" | "failed" | "done";
  readonly message: string;
}

/** An object as an Application's status tells of it. The status never holds its manifest. */
export interface Listed {
  readonly ref: ObjectRef;
  readonly hook: boolean;
  /** Whatever the status gives of it. A hook's wave is often only on the hook itself. */
  readonly stage: Partial<Stage>;
  /** `Synced`, `OutOfSync` or `Unknown`. Hooks and skipped objects have none. */
  readonly syncStatus?: string;
  readonly awaitsPruning: boolean;
  /** Whether a selective sync leaves it out. */
  readonly leftOut: boolean;
  readonly attempt?: Attempt;
}

/** Whether a kind is namespaced, where that is known. */
export type Scope = (ref: ObjectRef) => boolean | undefined;

const EXCLUDED = /^Resource (\S*)\/(\S+) (\S+) is excluded in the settings/;
const WAITING = /^waiting for (?:healthy state of|completion of hook) ([^\s/]*)\/([^\s/]+)\/(\S+)/;

export function destinationNamespaceOf(application: KubeObject): string {
  return textAt(application, "spec", "destination", "namespace") || "default";
}

/** An operation's results give the destination's namespace to cluster-scoped objects too. */
function refIn(entry: unknown, application: KubeObject, isNamespaced: Scope): ObjectRef {
  const [group = "", kind = "", name = "", given] = ["group", "kind", "name", "namespace"].map((key) =>
    textAt(entry, key),
  );
  const namespaced = isNamespaced({ group, kind, name }) ?? Boolean(given);
  return refTo(kindKey({ group, kind }), name, namespaced ? given || destinationNamespaceOf(application) : undefined);
}

function attemptOf(result: unknown, hasSucceeded: boolean): Attempt {
  const message = textAt(result, "message") ?? "";
  const phase = textAt(result, "hookPhase");
  // The last wave is not waited for, so a successful operation leaves its objects marked as running.
  if (hasSucceeded) return { outcome: "done", message };
  if (textAt(result, "status") === "SyncFailed") return { outcome: "refused", message };
  if (phase === "Failed" || phase === "Error") return { outcome: "failed", message };
  return { outcome: phase === "Running" ? "awaited" : "done", message };
}

/** The Application's objects and the hooks of its last operation, each once. */
export function listedIn(application: KubeObject, isNamespaced: Scope): Listed[] {
  const operation = at(application, "status", "operationState");
  const refOfEntry = (entry: unknown): ObjectRef => refIn(entry, application, isNamespaced);
  const chosen = new Set(listAt(operation, "operation", "sync", "resources").map((each) => keyOf(refOfEntry(each))));
  const [, group, kind, name] = WAITING.exec(textAt(operation, "message") ?? "") ?? [];

  const listed = new Map<string, Listed>();
  for (const entry of listAt(application, "status", "resources")) {
    const ref = refOfEntry(entry);
    const hook = at(entry, "hook") === true;
    const isNamed = ref.group === group && ref.kind === kind && ref.name === name;
    listed.set(keyOf(ref), {
      ref,
      hook,
      stage: hook ? {} : { phase: "Sync", wave: numberAt(entry, "syncWave") ?? 0 },
      syncStatus: textAt(entry, "status"),
      awaitsPruning: at(entry, "requiresPruning") === true,
      leftOut: chosen.size > 0 && !chosen.has(keyOf(ref)),
      attempt: isNamed && !at(operation, "syncResult", "resources") ? { outcome: "awaited", message: "" } : undefined,
    });
  }
  for (const result of listAt(operation, "syncResult", "resources")) {
    const ref = refOfEntry(result);
    const known = listed.get(keyOf(ref));
    const hook = known?.hook || Boolean(textAt(result, "hookType"));
    // What is neither a hook nor listed has left the Application since.
    if (!known && !hook) continue;
    const phase = PHASES.find((each) => each === textAt(result, "syncPhase"));
    const attempt = attemptOf(result, textAt(operation, "phase") === "Succeeded");
    const stage = hook ? { phase } : (known?.stage ?? {});
    listed.set(keyOf(ref), { awaitsPruning: false, leftOut: false, ...known, ref, hook, stage, attempt });
  }
  return [...listed.values()].filter(({ ref }) => ref.kind && ref.name);
}

/** What the settings keep Argo CD from applying. The warning has no namespace, so the destination's is assumed. */
export function excludedFrom(application: KubeObject, isNamespaced: Scope): ObjectRef[] {
  return listAt(application, "status", "conditions").flatMap((condition) => {
    const [, group, kind, name] = EXCLUDED.exec(textAt(condition, "message") ?? "") ?? [];
    const isExclusion = name && textAt(condition, "type") === "ExcludedResourceWarning";
    return isExclusion ? refIn({ group, kind, name }, application, isNamespaced) : [];
  });
}

export function stageOf({ stage }: Listed, live: KubeObject | undefined): Stage {
  let placement: ReturnType<typeof placementOf> | undefined;
  try {
    placement = live && placementOf(live);
  } catch {
    // Argo CD ignores an annotation that makes no sense.
  }
  return { phase: stage.phase ?? placement?.phases[0] ?? "Sync", wave: stage.wave ?? placement?.wave ?? 0 };
}
