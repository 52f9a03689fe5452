import { ownerOf } from "../resource/app.ts";
import { at, type Fields, fieldsAt, isFields, toJson } from "../resource/json.ts";
import type { KubeObject, ManagedFields } from "../resource/object.ts";
import type { Handling } from "./sync-options.ts";

const MANAGER = "fairlead";

/**
 * Tools that deploy from manifests. `kubectl create` is not one: a Secret that was made by hand is often declared as
 * an empty shell, and must keep its values.
 */
const DEPLOYERS =
  /^(kubectl|kubectl-client-side-apply|kubectl-last-applied|helm|argocd-controller|argocd-application-controller|kustomize-controller|helm-controller|kapp|pulumi-kubernetes.*)$/;
const PEOPLE = /^(kubectl-.*|argocd-server|k9s)$/;

/** Whose fields become Fairlead's, so that those which the manifest lacks are removed. */
export function predecessorsOf(live: KubeObject, handling: Handling): ManagedFields[] {
  const isMovingIn = ownerOf(live) === undefined && handling.ClientSideApplyMigration === "true";
  const replaces = handling.Replace === "true";
  return (live.metadata.managedFields ?? []).filter(
    ({ manager = "", subresource }) =>
      !subresource && (DEPLOYERS.test(manager) ? isMovingIn || replaces : replaces && PEOPLE.test(manager)),
  );
}

function union(a: Fields, b: Fields): Fields {
  const keys = new Set([...Object.keys(a), ...Object.keys(b)]);
  // In a field set, an empty member stands for the field itself, which among its children is written ".".
  const itself = (member: unknown): Fields =>
    isFields(member) && Object.keys(member).length === 0 ? { ".": {} } : fieldsAt(member);
  const merge = (key: string): unknown =>
    key in a && key in b && toJson(a[key]) !== toJson(b[key])
      ? union(itself(a[key]), itself(b[key]))
      : (a[key] ?? b[key]);
  return Object.fromEntries([...keys].map((key) => [key, merge(key)]));
}

/** The object's managed fields, with its predecessors' as Fairlead's own. */
export function inherited(live: KubeObject, predecessors: readonly ManagedFields[]): ManagedFields[] {
  const all = live.metadata.managedFields ?? [];
  const own = all.filter(({ manager, operation }) => manager === MANAGER && operation === "Apply");
  const heirs = [...own, ...predecessors];
  // Sets of different versions cannot be merged. The server converts the one that is kept.
  const { apiVersion } = heirs.find((entry) => entry.apiVersion === live.apiVersion) ?? heirs[0] ?? {};
  const fieldsV1 = heirs
    .filter((entry) => entry.apiVersion === apiVersion)
    .reduce((sum: Fields, entry) => union(sum, fieldsAt(entry.fieldsV1)), {});
  const merged = { manager: MANAGER, operation: "Apply", apiVersion, fieldsType: "FieldsV1", fieldsV1 };
  return [merged, ...all.filter((entry) => !heirs.includes(entry))];
}

/** Whether a member of a field set, such as `k:{"name":"main"}` or `v:"x"`, means this item of a list. */
function picks(member: string, item: unknown): boolean {
  if (!/^[kv]:/.test(member)) return false;
  const wanted: unknown = JSON.parse(member.slice(2));
  return member.startsWith("v:")
    ? toJson(wanted) === toJson(item)
    : Object.entries(fieldsAt(wanted)).every(([key, value]) => at(item, key) === value);
}

function without(value: unknown, dropped: Fields, kept: readonly Fields[]): unknown {
  const remainsOf = (member: string | undefined, child: unknown): unknown[] => {
    if (member === undefined || !Object.hasOwn(dropped, member)) return [child];
    const inner = fieldsAt(dropped, member);
    const keepers = kept.filter((set) => Object.hasOwn(set, member)).map((set) => fieldsAt(set, member));
    const isWhole = Object.keys(inner).length === 0 || "." in inner;
    return keepers.length === 0 && isWhole ? [] : [without(child, inner, keepers)];
  };
  if (Array.isArray(value))
    return value.flatMap((item) =>
      remainsOf(
        Object.keys(dropped).find((member) => picks(member, item)),
        item,
      ),
    );
  if (!isFields(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) => remainsOf(`f:${key}`, child).map((rest) => [key, rest])),
  );
}

/** A dry run cannot change who owns what. This is its result without the fields that only the predecessors own. */
export function asIfInherited(tried: KubeObject, predecessors: readonly ManagedFields[]): KubeObject {
  const isGone = (entry: ManagedFields): boolean =>
    !entry.subresource && predecessors.some(({ manager }) => manager === entry.manager);
  const entries = tried.metadata.managedFields ?? [];
  const kept = entries.filter((entry) => !isGone(entry)).map((entry) => fieldsAt(entry.fieldsV1));
  return entries
    .filter(isGone)
    .reduce((rest, entry) => without(rest, fieldsAt(entry.fieldsV1), kept) as KubeObject, tried);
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
