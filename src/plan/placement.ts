import { AnnotationError, annotationOf, itemsOf } from "../resource/annotation.ts";
import { kindKeyOf } from "../resource/identity.ts";
import { CRD } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import type { Phase } from "../resource/stage.ts";

export const WAVE = "argocd.argoproj.io/sync-wave";
export const HOOK = "argocd.argoproj.io/hook";

export type DeletePolicy = "BeforeHookCreation" | "HookSucceeded" | "HookFailed";

/** When an object's annotations ask for it to be applied. */
export interface Placement {
  /** Empty for an object that is never applied. */
  readonly phases: readonly Phase[];
  readonly wave: number;
  readonly hook: boolean;
  readonly deletePolicies: readonly DeletePolicy[];
  /** For a hook of Helm's. Its phases are those of all these events, until `selectHelmHooks` leaves the ones that are due. */
  readonly helmEvents?: readonly string[];
}

const ARGO_HOOKS = new Map<string, Phase | undefined>([
  ...(["PreSync", "Sync", "PostSync", "SyncFail", "PreDelete", "PostDelete"] as const).map(
    (name) => [name, name] as const,
  ),
  ["Skip", undefined],
]);

export const HELM_HOOKS = new Map<string, Phase | undefined>([
  ["pre-install", "PreSync"],
  ["pre-upgrade", "PreSync"],
  ["pre-rollback", "PreSync"],
  ["post-install", "PostSync"],
  ["post-upgrade", "PostSync"],
  ["post-rollback", "PostSync"],
  ["pre-delete", "PreDelete"],
  ["post-delete", "PostDelete"],
  ...["test", "test-success", "test-failure", "crd-install"].map((name) => [name, undefined] as const),
]);

const DELETE_POLICIES = new Map<string, DeletePolicy>([
  ["BeforeHookCreation", "BeforeHookCreation"],
  ["HookSucceeded", "HookSucceeded"],
  ["HookFailed", "HookFailed"],
  ["before-hook-creation", "BeforeHookCreation"],
  ["hook-succeeded", "HookSucceeded"],
  ["hook-failed", "HookFailed"],
]);

function waveOf(object: KubeObject): number {
  const wave = annotationOf(object, WAVE);
  const isWhole = (text: string): boolean => /^[-+]?\d{1,15}$/.test(text);
  // Argo CD takes a mistyped wave as 0, which deploys in the wrong order and says nothing.
  if (wave?.value && !isWhole(wave.value)) throw new AnnotationError(wave, "must be a whole number");
  const text = wave?.value || annotationOf(object, "helm.sh/hook-weight")?.value || "";
  return isWhole(text) ? Number(text) || 0 : 0;
}

/** Undefined for an object that is no hook. */
function readHook(object: KubeObject): Pick<Placement, "phases" | "helmEvents"> | undefined {
  const argo = annotationOf(object, HOOK);
  const names = itemsOf(argo);
  if (argo && names.length > 0) {
    if (names.some((name) => !ARGO_HOOKS.has(name))) {
      throw new AnnotationError(argo, `must list some of ${[...ARGO_HOOKS.keys()].join(", ")}`);
    }
    return { phases: names.includes("Skip") ? [] : names.flatMap((name) => ARGO_HOOKS.get(name) ?? []) };
  }
  const given = annotationOf(object, "helm.sh/hook");
  const helm = itemsOf(given).map((name) => name.toLowerCase());
  if (given && helm.some((name) => !HELM_HOOKS.has(name))) {
    throw new AnnotationError(given, `must list some of ${[...HELM_HOOKS.keys()].join(", ")}`);
  }
  if (helm.length === 0 || helm.includes("crd-install")) return undefined;
  return { phases: helm.flatMap((name) => HELM_HOOKS.get(name) ?? []), helmEvents: helm };
}

function deletePoliciesOf(object: KubeObject): DeletePolicy[] {
  const argo = annotationOf(object, "argocd.argoproj.io/hook-delete-policy");
  if (argo && itemsOf(argo).some((name) => !DELETE_POLICIES.has(name))) {
    throw new AnnotationError(argo, "must list some of BeforeHookCreation, HookSucceeded, HookFailed");
  }
  const names = [...itemsOf(argo), ...itemsOf(annotationOf(object, "helm.sh/hook-delete-policy"))];
  const policies = names.flatMap((name) => DELETE_POLICIES.get(name) ?? []);
  return policies.length > 0 ? policies : ["BeforeHookCreation"];
}

/** Throws an `AnnotationError` for a value that makes no sense. */
export function placementOf(object: KubeObject): Placement {
  const hook = readHook(object);
  const wave = waveOf(object);
  if (!hook) return { phases: ["Sync"], wave, hook: false, deletePolicies: [] };
  // Helm never deletes a hook that is a CRD, which would take all its objects with it.
  const deletePolicies = hook.helmEvents && kindKeyOf(object) === CRD ? [] : deletePoliciesOf(object);
  return { ...hook, phases: [...new Set(hook.phases)], wave, hook: true, deletePolicies };
}
