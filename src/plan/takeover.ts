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
  const heir = { manager: MANAGER, operation: "Apply", apiVersion, fieldsType: "FieldsV1", fieldsV1 };
  return [heir, ...all.filter((entry) => !heirs.includes(entry))];
}

/** Whether a member of a field set, such as `k:{"name":"main"}` or `v:"x"`, means this item of a list. */
function picks(member: string, item: unknown): boolean {
  if (!/^[kv]:/.test(member)) return false;
  const wanted: unknown = JSON.parse(member.slice(2));
  return member.startsWith("v:")
    ? toJson(wanted) === toJson(item)
    : // A manifest may leave a key, such as a port's protocol, to its default.
      Object.entries(fieldsAt(wanted)).every(([key, value]) => (at(item, key) ?? value) === value);
}

function without(value: unknown, dropped: Fields, kept: readonly Fields[]): unknown {
  const remainsOf = (member: string | undefined, child: unknown): unknown[] => {
    if (member === undefined || !Object.hasOwn(dropped, member)) return [child];
    const inner = fieldsAt(dropped, member);
    const keepers = kept.filter((set) => Object.hasOwn(set, member)).map((set) => fieldsAt(set, member));
    // As on the server, what nobody else has a part in goes whole, with the defaults inside it.
    return keepers.length === 0 ? [] : [without(child, inner, keepers)];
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

function merged(live: unknown, declared: unknown, own: Fields, kept: readonly Fields[]): unknown {
  const inside = (member: string, liveChild: unknown, child: unknown): unknown =>
    merged(
      liveChild,
      child,
      fieldsAt(own, member),
      kept.map((set) => fieldsAt(set, member)),
    );
  const members = [own, ...kept].flatMap((set) => Object.keys(set));
  // With no members it is a scalar, or is replaced whole.
  if (members.length === 0) return declared;
  const rest = without(live, own, kept);
  if (Array.isArray(live) && Array.isArray(declared) && Array.isArray(rest)) {
    const memberOf = (item: unknown): string | undefined => members.find((member) => picks(member, item));
    const named = declared.map(memberOf);
    const items = declared.map((item, index) => {
      const member = named[index];
      return member
        ? inside(
            member,
            live.find((each) => picks(member, each)),
            item,
          )
        : item;
    });
    return [...items, ...rest.filter((item) => !named.includes(memberOf(item) ?? ""))];
  }
  if (!isFields(live) || !isFields(declared)) return declared;
  const entries = Object.entries(declared).map(([key, child]) => [key, inside(`f:${key}`, live[key], child)]);
  return { ...fieldsAt(rest), ...Object.fromEntries(entries) };
}

/** What an apply would make of a live object, but for new defaults. It is for when the server will not say. */
export function asIfApplied(
  live: KubeObject,
  declared: KubeObject,
  predecessors: readonly ManagedFields[],
): KubeObject {
  const [own = {}, ...kept] = inherited(live, predecessors).map((entry) => fieldsAt(entry.fieldsV1));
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
