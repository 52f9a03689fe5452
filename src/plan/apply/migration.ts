/** Migrates fields from other managers to Fairlead's, so that an apply removes what the manifest no longer has. */

import { getOwnerApp, managesStamp } from "../../core/app.ts";
import { getKindKey } from "../../core/identity.ts";
import { type FieldPath, getFields, getIn, isEmpty, toJson, withField } from "../../core/json.ts";
import { findPodTemplatePath } from "../../core/kinds.ts";
import type { KubeObject, ManagedFields } from "../../core/object.ts";
import type { ResolvedSyncOptions } from "../desired/annotations.ts";
import {
  findManualEdits,
  mergeByFieldSet,
  RETIRED_MANAGER,
  retireFields,
  splitDropped,
  splitStranded,
  uniteEntries,
  withManagedFields,
  withoutFieldSet,
} from "./managed-fields.ts";
import { findDeployingTool, isAppliedByArgoCd } from "./tracking.ts";

export const MANAGER = "fairlead";

/** The manager of a Helm release's objects. It has Helm's name, so that `helm upgrade` meets no conflict. */
export const HELM_MANAGER = "helm";

export const isOwnApply = ({ manager, operation }: ManagedFields, own: string): boolean =>
  manager === own && operation === "Apply";

/**
 * Tools that deploy from manifests. `kubectl create` is not one: a Secret that was made by hand is often declared as
 * an empty shell, and must keep its values.
 */
const DEPLOYERS =
  /^(kubectl|kubectl-client-side-apply|kubectl-last-applied|helm|argocd-controller|argocd-application-controller|argocd-applicationset-controller|fairlead-applicationset|kustomize-controller|helm-controller|pulumi-kubernetes.*)$/;

/** The manager under which a takeover leaves what the former tool wrote and Fairlead must not remove. */
const LEFTOVER_MANAGER = "before-fairlead";

export const isDeployer = ({ manager = "" }: ManagedFields): boolean => manager === MANAGER || DEPLOYERS.test(manager);

const isKubectl = ({ manager = "" }: ManagedFields): boolean => manager.startsWith("kubectl");

/** The tools that deployed an object. Beside one that keeps it up, `kubectl apply` is a person's addition. */
function findDeployers({ metadata: { managedFields = [] } }: KubeObject): ManagedFields[] {
  const all = managedFields.filter(({ manager = "", subresource }) => !subresource && DEPLOYERS.test(manager));
  const keepers = all.filter((entry) => !isKubectl(entry));
  return keepers.length > 0 ? keepers : all;
}

/**
 * The live object with those fields taken out of its deployers' hands that a takeover must leave: whatever
 * `withIgnored` has and `declared` lacks, and the keys that kubectl put in a Secret, which may be in no file.
 */
export function withoutUninherited(live: KubeObject, declared: KubeObject, withIgnored: KubeObject): KubeObject {
  const deployers = findDeployers(live);
  const isFilledByHand = getKindKey(live) === "Secret" && deployers.every(isKubectl);
  const kept = isFilledByHand ? { ...withIgnored, data: live.data } : withIgnored;
  const parts = deployers.map(({ fieldsV1 }) => splitDropped(getFields(fieldsV1), kept, declared));
  const left = uniteEntries(parts.map(({ goes }) => ({ fieldsV1: goes })));
  if (isEmpty(left)) return live;
  const others = (live.metadata.managedFields ?? []).filter((entry) => !deployers.includes(entry));
  return withManagedFields(live, [
    ...deployers.map((entry, index) => ({ ...entry, fieldsV1: parts[index]?.stays })),
    { ...deployers[0], manager: LEFTOVER_MANAGER, operation: "Update", fieldsV1: left },
    ...others,
  ]);
}

/** Whether an Application's object has been back under Argo CD since it got its stamp. */
function hasReturnedFromArgoCd(live: KubeObject, owner: string): boolean {
  const { tool, name } = findDeployingTool(live) ?? {};
  const isSameApplication = owner.startsWith("Application/") && owner.endsWith(`/${name}`);
  return tool === "Argo CD Application" && isSameApplication && isAppliedByArgoCd(live);
}

/** Whether the first apply of an object inherits its fields from another tool. */
export function isMigrating(live: KubeObject, handling: ResolvedSyncOptions): boolean {
  const owner = getOwnerApp(live);
  return (owner === undefined || hasReturnedFromArgoCd(live, owner)) && handling.ClientSideApplyMigration === "true";
}

/** The managers whose fields become Fairlead's, so that those which the manifest lacks are removed. */
export function findPredecessors(live: KubeObject, handling: ResolvedSyncOptions, own = MANAGER): ManagedFields[] {
  const deployers = isMigrating(live, handling) ? findDeployers(live) : [];
  const replaces = handling.Replace === "true";
  const edits = replaces ? findManualEdits(live) : [];
  return (live.metadata.managedFields ?? []).filter((entry) => {
    const { manager = "", subresource } = entry;
    if (isOwnApply(entry, own)) return false;
    // The same app under its other name, or what it or Helm has applied on the client.
    const isAlias = manager === HELM_MANAGER ? own === HELM_MANAGER || managesStamp(entry) : manager === MANAGER;
    return (
      (isAlias && !subresource) ||
      manager === RETIRED_MANAGER ||
      edits.includes(entry) ||
      deployers.includes(entry) ||
      (!subresource && DEPLOYERS.test(manager) && replaces)
    );
  });
}

/** The live object with those fields retired that others wrote inside what has left the manifest, or itself if none. */
export function retireStranded(live: KubeObject, declared: KubeObject, manager = MANAGER): KubeObject {
  const all = live.metadata.managedFields ?? [];
  const own = getFields(all.find((entry) => isOwnApply(entry, manager))?.fieldsV1);
  const corrected = all.flatMap((entry) =>
    entry.subresource || entry.manager === manager
      ? [entry]
      : retireFields(entry, splitStranded(getFields(entry.fieldsV1), own, declared)),
  );
  return corrected.length === all.length ? live : withManagedFields(live, corrected);
}

/** Finds a defaulted `rollingUpdate`, which the server refuses beside another strategy. As nobody's, it would stay. */
export function findStaleDefaults(declared: KubeObject, live: KubeObject): ManagedFields[] {
  if (!live.apiVersion.startsWith("apps/")) return [];
  return ["strategy", "updateStrategy"].flatMap((key) => {
    const { type = "RollingUpdate", rollingUpdate } = getFields(declared, "spec", key);
    const stale = Object.keys(getFields(live, "spec", key, "rollingUpdate"));
    if (type === "RollingUpdate" || rollingUpdate || stale.length === 0) return [];
    const members = Object.fromEntries([".", ...stale.map((name) => `f:${name}`)].map((member) => [member, {}]));
    const fieldsV1 = { "f:spec": { [`f:${key}`]: { "f:rollingUpdate": members } } };
    return { manager: "defaults", apiVersion: live.apiVersion, fieldsV1 };
  });
}

/** The object's managed fields, with its predecessors' as Fairlead's own. */
export function inheritFields(
  live: KubeObject,
  predecessors: readonly ManagedFields[],
  manager = MANAGER,
): ManagedFields[] {
  const all = live.metadata.managedFields ?? [];
  const own = all.filter((entry) => isOwnApply(entry, manager));
  const owners = [...own, ...predecessors];
  // Sets of different versions cannot be merged. The server converts the one that is kept.
  const { apiVersion } = owners.find((entry) => entry.apiVersion === live.apiVersion) ?? owners[0] ?? {};
  const fieldsV1 = uniteEntries(owners.filter((entry) => entry.apiVersion === apiVersion));
  const merged = { manager, operation: "Apply", apiVersion, fieldsType: "FieldsV1", fieldsV1 };
  return [merged, ...all.filter((entry) => !owners.includes(entry))];
}

/** A dry run's result without the fields that only the predecessors own. A dry run cannot change who owns what. */
export function simulateInheritance(
  tried: KubeObject,
  predecessors: readonly ManagedFields[],
  own = MANAGER,
): KubeObject {
  const isGone = (entry: ManagedFields): boolean =>
    !entry.subresource && !isOwnApply(entry, own) && predecessors.some(({ manager }) => manager === entry.manager);
  const entries = tried.metadata.managedFields ?? [];
  const kept = entries.filter((entry) => !isGone(entry)).map((entry) => getFields(entry.fieldsV1));
  return entries
    .filter(isGone)
    .reduce((rest, entry) => withoutFieldSet(rest, getFields(entry.fieldsV1), kept) as KubeObject, tried);
}

/** What an apply would make of a live object, but for new defaults. It is for when the server will not say. */
export function simulateApply(
  live: KubeObject,
  declared: KubeObject,
  predecessors: readonly ManagedFields[],
  manager = MANAGER,
): KubeObject {
  const [own = {}, ...kept] = inheritFields(live, predecessors, manager).map((entry) => getFields(entry.fieldsV1));
  const result = mergeByFieldSet(live, declared, own, kept) as KubeObject;
  const { uid, resourceVersion } = live.metadata;
  return { ...result, metadata: { ...result.metadata, uid, resourceVersion } };
}

/** The other field managers from which an apply takes fields. */
export function findOverruledManagers(
  { before, after }: { readonly before?: KubeObject; readonly after?: KubeObject },
  own = MANAGER,
): string[] {
  const toId = ({ manager, operation, subresource, fieldsV1 }: ManagedFields): string =>
    toJson([manager, operation, subresource, fieldsV1]);
  const kept = new Set(after?.metadata.managedFields?.map(toId));
  const lost = kept.size > 0 ? (before?.metadata.managedFields ?? []).filter((entry) => !kept.has(toId(entry))) : [];
  return lost.flatMap(({ manager = own, subresource }) => (manager === own || subresource === "status" ? [] : manager));
}

const toMembers = (path: FieldPath): string[] => path.map((key) => `f:${key}`);

/** Whether one of these managers set a field that the manifest no longer has. */
function isDroppedField(path: FieldPath, declared: KubeObject, managers: readonly ManagedFields[]): boolean {
  return !getIn(declared, ...path) && managers.some(({ fieldsV1 }) => getIn(fieldsV1, ...toMembers(path)));
}

/**
 * What else must be inherited so that a pod's account goes. The server copies it to the older field `serviceAccount`,
 * which is nobody's, and copies it back from there. `managers` are Fairlead and its predecessors.
 */
export function findStaleAccount(
  declared: KubeObject,
  live: KubeObject,
  managers: readonly ManagedFields[],
): ManagedFields[] {
  const template = findPodTemplatePath(live);
  if (!template?.length) return [];
  const paths = ["serviceAccountName", "serviceAccount"].map((field) => [...template, "spec", field]);
  const isDropped =
    paths.every((path) => !getIn(declared, ...path)) &&
    paths.some((path) => getIn(live, ...path) && isDroppedField(path, declared, managers));
  const fieldsV1 = paths.reduce((set, path) => withField(set, toMembers(path), {}), {});
  return isDropped ? [{ manager: "defaults", apiVersion: live.apiVersion, fieldsV1 }] : [];
}

/** Whether a Service is no longer declared as headless. The server would keep it so, and say nothing. */
export function isStuckHeadless(declared: KubeObject, live: KubeObject, managers: readonly ManagedFields[]): boolean {
  const path = ["spec", "clusterIP"];
  const keepsAddress = getIn(declared, "spec", "type") !== "ExternalName" && !getIn(declared, "spec", "clusterIPs");
  const isHeadless = getKindKey(live) === "Service" && getIn(live, ...path) === "None";
  return isHeadless && keepsAddress && isDroppedField(path, declared, managers);
}
