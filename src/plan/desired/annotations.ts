/** The annotations that say when an object is applied (hooks and waves), and how (sync options). */

import { getKindKey } from "../../core/identity.ts";
import { CRD } from "../../core/kinds.ts";
import type { Annotation } from "../../core/object.ts";
import { AnnotationError, getAnnotation, type KubeObject, splitAnnotation } from "../../core/object.ts";
import type { Phase } from "../../core/stage.ts";

export const WAVE = "argocd.argoproj.io/sync-wave";
export const HOOK = "argocd.argoproj.io/hook";

/** The phases of a sync that goes well. */
export const SYNC_PHASES: readonly Phase[] = ["PreSync", "Sync", "PostSync"];

export type DeletePolicy = "BeforeHookCreation" | "HookSucceeded" | "HookFailed";

/** When an object's annotations ask for it to be applied. */
export interface Placement {
  /** The phases in which it is applied. Empty for an object that is never applied. */
  readonly phases: readonly Phase[];
  readonly wave: number;
  readonly hook: boolean;
  readonly deletePolicies: readonly DeletePolicy[];
  /** The events of a Helm hook. It has the phases of all of them, until `selectHelmHooks` leaves those that are due. */
  readonly helmEvents?: readonly string[];
}

const ARGO_HOOKS = ["PreSync", "Sync", "PostSync", "SyncFail", "PreDelete", "PostDelete", "Skip"];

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

export function parseWave(object: KubeObject): number {
  const wave = getAnnotation(object, WAVE);
  const isWhole = (text: string): boolean => /^[-+]?\d{1,15}$/.test(text);
  // Argo CD takes a mistyped wave as 0, which deploys in the wrong order and says nothing.
  if (wave?.value && !isWhole(wave.value)) throw new AnnotationError(wave, "must be a whole number");
  const text = wave?.value || getAnnotation(object, "helm.sh/hook-weight")?.value || "";
  return isWhole(text) ? Number(text) || 0 : 0;
}

/** Throws unless each of an annotation's items is one of `known`. */
function checkItems(annotation: Annotation | undefined, items: readonly string[], known: readonly string[]): void {
  if (!annotation || items.every((item) => known.includes(item))) return;
  throw new AnnotationError(annotation, `must list some of ${known.join(", ")}`);
}

/** Parses Argo CD's or Helm's hook annotation. Undefined for an object that is no hook. */
function parseHook(object: KubeObject): Pick<Placement, "phases" | "helmEvents"> | undefined {
  const argo = getAnnotation(object, HOOK);
  const names = splitAnnotation(argo);
  checkItems(argo, names, ARGO_HOOKS);
  if (names.length > 0) return { phases: names.includes("Skip") ? [] : (names as Phase[]) };
  const given = getAnnotation(object, "helm.sh/hook");
  const helm = splitAnnotation(given).map((name) => name.toLowerCase());
  checkItems(given, helm, [...HELM_HOOKS.keys()]);
  if (helm.length === 0 || helm.includes("crd-install")) return undefined;
  return { phases: helm.flatMap((name) => HELM_HOOKS.get(name) ?? []), helmEvents: helm };
}

function parseDeletePolicies(object: KubeObject): DeletePolicy[] {
  const argo = getAnnotation(object, "argocd.argoproj.io/hook-delete-policy");
  if (argo && splitAnnotation(argo).some((name) => !DELETE_POLICIES.has(name))) {
    throw new AnnotationError(argo, "must list some of BeforeHookCreation, HookSucceeded, HookFailed");
  }
  const names = [...splitAnnotation(argo), ...splitAnnotation(getAnnotation(object, "helm.sh/hook-delete-policy"))];
  const policies = names.flatMap((name) => DELETE_POLICIES.get(name) ?? []);
  return policies.length > 0 ? policies : ["BeforeHookCreation"];
}

/** Parses an object's hook and wave annotations. Throws an `AnnotationError` for a value that makes no sense. */
export function parsePlacement(object: KubeObject): Placement {
  const hook = parseHook(object);
  const wave = parseWave(object);
  if (!hook) return { phases: ["Sync"], wave, hook: false, deletePolicies: [] };
  // Helm never deletes a hook that is a CRD, which would take all its objects with it.
  const deletePolicies = hook.helmEvents && getKindKey(object) === CRD ? [] : parseDeletePolicies(object);
  return { ...hook, phases: [...new Set(hook.phases)], wave, hook: true, deletePolicies };
}

export const SYNC_OPTIONS = "argocd.argoproj.io/sync-options";

const OFF = ["false", "true"] as const;
const ON = ["true", "false"] as const;

/** Argo CD's sync options and their values, the default first. docs/reference/sync-options.md explains each. */
const OPTIONS = {
  Prune: ["true", "false", "confirm"],
  Delete: ["true", "false", "confirm"],
  PruneLast: OFF,
  PrunePropagationPolicy: ["", "foreground", "background", "orphan"],
  Validate: ON,
  Replace: OFF,
  Force: OFF,
  CreateNamespace: OFF,
  RespectIgnoreDifferences: OFF,
  FailOnSharedResource: OFF,
  ClientSideApplyMigration: ON,
  ServerSideApply: ON,
  ApplyOutOfSyncOnly: OFF,
  SkipDryRunOnMissingResource: OFF,
} as const;

/** The value of every sync option for one object. */
export type ResolvedSyncOptions = { readonly [N in keyof typeof OPTIONS]: (typeof OPTIONS)[N][number] };

const DEFAULTS = Object.fromEntries(
  Object.entries(OPTIONS).map(([name, [value]]) => [name, value]),
) as ResolvedSyncOptions;
const KNOWN = Object.entries(OPTIONS).flatMap(([name, values]) =>
  values.filter(Boolean).map((value) => `${name}=${value}`),
);

/** The option that a mistyped one must mean. */
function findIntendedOption(option: string): string | undefined {
  return KNOWN.find((known) => known.toLowerCase() === option.replaceAll(" ", "").toLowerCase());
}

/** The options in which a slip would lose data, and which are therefore read as they were meant. */
const PROTECTS = /^(Prune|Delete)=(false|confirm)$/;

function correctOption(option: string): string {
  const meant = findIntendedOption(option);
  return meant && PROTECTS.test(meant) ? meant : option;
}

export function getOwnSyncOptions(object: KubeObject): string[] {
  return splitAnnotation(getAnnotation(object, SYNC_OPTIONS));
}

/** Resolves an object's sync options. Its own override its app's, and unknown ones are left out. */
export function resolveSyncOptions(appOptions: readonly string[], object?: KubeObject): ResolvedSyncOptions {
  const given = [...appOptions.map((option) => option.trim()), ...(object ? getOwnSyncOptions(object) : [])];
  if (given.length === 0) return DEFAULTS;
  const known = given.map(correctOption).filter((option) => KNOWN.includes(option));
  return { ...DEFAULTS, ...Object.fromEntries(known.map((option) => option.split("="))) };
}

/** What a user should know of an option, if anything. */
export function describeOptionProblem(option: string): string | undefined {
  if (option === "ServerSideApply=false")
    return `The sync option ${option} changes nothing: Fairlead always applies server-side.`;
  if (KNOWN.includes(option.trim())) return undefined;
  const meant = findIntendedOption(option);
  if (correctOption(option) !== option) return `The sync option ${option} is unknown, and is read as ${meant}.`;
  return `The sync option ${option} is unknown, and is ignored.${meant ? ` Did you mean ${meant}?` : ""}`;
}
