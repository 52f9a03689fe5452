import { holdsStamp, ownerOf } from "../resource/app.ts";
import { kindKeyOf } from "../resource/identity.ts";
import { type Fields, fieldsAt, withField } from "../resource/json.ts";
import type { KubeObject, ManagedFields } from "../resource/object.ts";
import { merged, union, without } from "./field-set.ts";
import { childOf, handEditsOf, RETIRED, retire, splitFields } from "./hand-edits.ts";
import type { Handling } from "./sync-options.ts";

export const MANAGER = "fairlead";

/** The objects of a Helm release are applied under Helm's name, so that `helm upgrade` meets no conflict. */
export const HELM_MANAGER = "helm";

export const isOwn = ({ manager, operation }: ManagedFields, own: string): boolean =>
  manager === own && operation === "Apply";

/**
 * Tools that deploy from manifests. `kubectl create` is not one: a Secret that was made by hand is often declared as
 * an empty shell, and must keep its values.
 */
const DEPLOYERS =
  /^(kubectl|kubectl-client-side-apply|kubectl-last-applied|helm|argocd-controller|argocd-application-controller|kustomize-controller|helm-controller|pulumi-kubernetes.*)$/;

/** The manager under which a takeover leaves what the former tool wrote and Fairlead must not remove. */
const LEFT = "before-fairlead";

export const isDeployer = ({ manager = "" }: ManagedFields): boolean => manager === MANAGER || DEPLOYERS.test(manager);

const isKubectl = ({ manager = "" }: ManagedFields): boolean => manager.startsWith("kubectl");

/** The tools that deployed an object. Beside one that keeps it up, `kubectl apply` is a person's addition. */
function findDeployers({ metadata }: KubeObject): ManagedFields[] {
  const all = (metadata.managedFields ?? []).filter(
    ({ manager = "", subresource }) => !subresource && DEPLOYERS.test(manager),
  );
  const keepers = all.filter((entry) => !isKubectl(entry));
  return keepers.length > 0 ? keepers : all;
}

/**
 * The live object with those fields taken out of its deployers' hands that a takeover must leave: whatever `withIgnored` has
 * and `declared` lacks, and the keys that kubectl put in a Secret, which may be in no file.
 */
export function withoutUninherited(live: KubeObject, declared: KubeObject, withIgnored: KubeObject): KubeObject {
  const deployers = findDeployers(live);
  const isFilledByHand = kindKeyOf(live) === "Secret" && deployers.every(isKubectl);
  const kept = isFilledByHand ? { ...withIgnored, data: live.data } : withIgnored;
  const parts = deployers.map(({ fieldsV1 }) => splitFields(fieldsAt(fieldsV1), kept, declared));
  const left = parts.reduce((sum: Fields, { goes }) => union(sum, goes), {});
  if (Object.keys(left).length === 0) return live;
  const others = (live.metadata.managedFields ?? []).filter((entry) => !deployers.includes(entry));
  const managedFields = [
    ...deployers.map((entry, index) => ({ ...entry, fieldsV1: parts[index]?.stays })),
    { ...deployers[0], manager: LEFT, operation: "Update", fieldsV1: left },
    ...others,
  ];
  return withField(live, ["metadata", "managedFields"], managedFields);
}

/** Whether the first apply of an object inherits its fields from another tool. */
export function isMovingIn(live: KubeObject, handling: Handling): boolean {
  return ownerOf(live) === undefined && handling.ClientSideApplyMigration === "true";
}

/** Whose fields become Fairlead's, so that those which the manifest lacks are removed. */
export function predecessorsOf(live: KubeObject, handling: Handling, own = MANAGER): ManagedFields[] {
  const deployers = isMovingIn(live, handling) ? findDeployers(live) : [];
  const replaces = handling.Replace === "true";
  const edits = replaces ? handEditsOf(live) : [];
  return (live.metadata.managedFields ?? []).filter((entry) => {
    const { manager = "", subresource } = entry;
    if (isOwn(entry, own)) return false;
    // The same app under its other name, or what it or Helm has applied on the client.
    const isAlias = manager === HELM_MANAGER ? own === HELM_MANAGER || holdsStamp(entry) : manager === MANAGER;
    return (
      (isAlias && !subresource) ||
      manager === RETIRED ||
      edits.includes(entry) ||
      deployers.includes(entry) ||
      (!subresource && DEPLOYERS.test(manager) && replaces)
    );
  });
}

/** Parts another manager's fields into those that lie inside something which `own` has and `declared` lacks, and the rest. */
function splitStranded(set: Fields, own: Fields, declared: unknown): { stays: Fields; goes: Fields } {
  const stays: Record<string, unknown> = {};
  const goes: Record<string, unknown> = {};
  for (const [member, inner] of Object.entries(set)) {
    const child = childOf(declared, member);
    if (member === "." || !Object.hasOwn(own, member)) stays[member] = inner;
    else if (child === undefined) goes[member] = inner;
    else {
      const parts = splitStranded(fieldsAt(inner), fieldsAt(own, member), child);
      const isSplit = Object.keys(parts.goes).length > 0;
      if (isSplit) goes[member] = parts.goes;
      if (!isSplit || Object.keys(parts.stays).length > 0) stays[member] = parts.stays;
    }
  }
  return { stays, goes };
}

/** The live object with those fields retired that others wrote inside what has left the manifest, or itself if none. */
export function retireStranded(live: KubeObject, declared: KubeObject, manager = MANAGER): KubeObject {
  const all = live.metadata.managedFields ?? [];
  const own = fieldsAt(all.find((entry) => isOwn(entry, manager))?.fieldsV1);
  const corrected = all.flatMap((entry) =>
    entry.subresource || entry.manager === manager
      ? [entry]
      : retire(entry, splitStranded(fieldsAt(entry.fieldsV1), own, declared)),
  );
  return corrected.length === all.length ? live : withField(live, ["metadata", "managedFields"], corrected);
}

/** A default is nobody's, so an apply leaves it, and the server refuses `rollingUpdate` beside another strategy. */
export function staleDefaults(declared: KubeObject, live: KubeObject): ManagedFields[] {
  if (!live.apiVersion.startsWith("apps/")) return [];
  return ["strategy", "updateStrategy"].flatMap((key) => {
    const { type = "RollingUpdate", rollingUpdate } = fieldsAt(declared, "spec", key);
    const stale = Object.keys(fieldsAt(live, "spec", key, "rollingUpdate"));
    if (type === "RollingUpdate" || rollingUpdate || stale.length === 0) return [];
    const members = Object.fromEntries([".", ...stale.map((name) => `f:${name}`)].map((member) => [member, {}]));
    const fieldsV1 = { "f:spec": { [`f:${key}`]: { "f:rollingUpdate": members } } };
    return { manager: "defaults", apiVersion: live.apiVersion, fieldsV1 };
  });
}

/** The object's managed fields, with its predecessors' as Fairlead's own. */
export function inherited(
  live: KubeObject,
  predecessors: readonly ManagedFields[],
  manager = MANAGER,
): ManagedFields[] {
  const all = live.metadata.managedFields ?? [];
  const own = all.filter((entry) => isOwn(entry, manager));
  const heirs = [...own, ...predecessors];
  // Sets of different versions cannot be merged. The server converts the one that is kept.
  const { apiVersion } = heirs.find((entry) => entry.apiVersion === live.apiVersion) ?? heirs[0] ?? {};
  const fieldsV1 = heirs
    .filter((entry) => entry.apiVersion === apiVersion)
    .reduce((sum: Fields, entry) => union(sum, fieldsAt(entry.fieldsV1)), {});
  const heir = { manager, operation: "Apply", apiVersion, fieldsType: "FieldsV1", fieldsV1 };
  return [heir, ...all.filter((entry) => !heirs.includes(entry))];
}

/** A dry run cannot change who owns what. This is its result without the fields that only the predecessors own. */
export function asIfInherited(tried: KubeObject, predecessors: readonly ManagedFields[], own = MANAGER): KubeObject {
  const isGone = (entry: ManagedFields): boolean =>
    !entry.subresource && !isOwn(entry, own) && predecessors.some(({ manager }) => manager === entry.manager);
  const entries = tried.metadata.managedFields ?? [];
  const kept = entries.filter((entry) => !isGone(entry)).map((entry) => fieldsAt(entry.fieldsV1));
  return entries
    .filter(isGone)
    .reduce((rest, entry) => without(rest, fieldsAt(entry.fieldsV1), kept) as KubeObject, tried);
}

/** What an apply would make of a live object, but for new defaults. It is for when the server will not say. */
export function asIfApplied(
  live: KubeObject,
  declared: KubeObject,
  predecessors: readonly ManagedFields[],
  manager = MANAGER,
): KubeObject {
  const [own = {}, ...kept] = inherited(live, predecessors, manager).map((entry) => fieldsAt(entry.fieldsV1));
  const result = merged(live, declared, own, kept) as KubeObject;
  const { uid, resourceVersion } = live.metadata;
  return { ...result, metadata: { ...result.metadata, uid, resourceVersion } };
}

/** The Helm release or Argo CD Application that an object says it belongs to. */
export function deployerOf({
  metadata: { annotations = {} },
}: KubeObject): { tool: "Helm release" | "Argo CD Application"; name: string } | undefined {
  const application = annotations["argocd.argoproj.io/tracking-id"]?.split(":")[0]?.replace(/^.*_/, "");
  if (application) return { tool: "Argo CD Application", name: application };
  const release = annotations["meta.helm.sh/release-name"];
  return release ? { tool: "Helm release", name: release } : undefined;
}
