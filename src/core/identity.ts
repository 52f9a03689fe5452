/** What names a kind or an object: refs, their keys, and the kinds that a server serves. */
import { truncateList } from "./errors.ts";
import type { KubeObject } from "./object.ts";

/** A kind with its API group. The core group is "". */
export interface GroupKind {
  readonly group: string;
  readonly kind: string;
}

/** What makes an object the same one in every API version. A cluster-scoped object has no namespace. */
export interface ObjectRef extends GroupKind {
  readonly namespace?: string;
  readonly name: string;
}

export function splitApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf("/");
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

export function toApiVersion({ group, version }: { readonly group: string; readonly version: string }): string {
  return group ? `${group}/${version}` : version;
}

/** Both names by which Helm's `.Capabilities.APIVersions` has a kind, as in `apps/v1` and `apps/v1/Deployment`. */
export function toApiNames(api: GroupKind & { readonly version: string }): string[] {
  return [toApiVersion(api), `${toApiVersion(api)}/${api.kind}`];
}

export function toRef({ apiVersion, kind, metadata }: KubeObject): ObjectRef {
  const { group } = splitApiVersion(apiVersion);
  const name = metadata.name ?? metadata.generateName ?? "";
  return metadata.namespace ? { group, kind, namespace: metadata.namespace, name } : { group, kind, name };
}

/** `apps/Deployment`, or `Pod` in the core group. */
export function toKindKey({ group, kind }: GroupKind): string {
  return group ? `${group}/${kind}` : kind;
}

export function parseKindKey(key: string): GroupKind {
  const { group, version: kind } = splitApiVersion(key);
  return { group, kind };
}

export function getKindKey(object: KubeObject): string {
  return toKindKey({ group: splitApiVersion(object.apiVersion).group, kind: object.kind });
}

/** A ref to an object of the kind with this key. */
export function makeRef(kindKey: string, name: string, namespace?: string): ObjectRef {
  const { group, kind } = parseKindKey(kindKey);
  return namespace ? { group, kind, namespace, name } : { group, kind, name };
}

/** `apps/Deployment:shop/web`. Stamps and the record hold these keys, so the form is fixed. */
export function toKey(ref: ObjectRef): string {
  return `${toKindKey(ref)}:${ref.namespace ?? ""}/${ref.name}`;
}

/** `Deployment/web`, as messages name an object. Its namespace shows only when it is not `home`. */
export function formatRef(ref: ObjectRef, home: string | undefined = ref.namespace): string {
  const elsewhere = ref.namespace && ref.namespace !== home ? ` in ${ref.namespace}` : "";
  return `${ref.kind}/${ref.name}${elsewhere}`;
}

/** One version of a kind, as the server serves it. */
export interface ApiKind extends GroupKind {
  readonly version: string;
  readonly plural: string;
  readonly namespaced: boolean;
  /** Whether it has a status subresource. */
  readonly hasStatus: boolean;
  readonly verbs: readonly string[];
}

/** What discovery found, at one moment. */
export interface ApiCatalog {
  /** Every served version of every kind, each kind's preferred version first. */
  readonly kinds: readonly ApiKind[];
  /** API groups that are registered and do not answer, with the reason. */
  readonly unavailable: ReadonlyMap<string, string>;
  /** The kind in this version, or in its preferred one. */
  find(kind: GroupKind, version?: string): ApiKind | undefined;
  /** The kind that a person means by `deploy`, `Deployment`, `deployments` or `deployments.apps`. */
  findByName(name: string): ApiKind | undefined;
}

/** As many of these objects as a message should hold. Those in `namespace` go without it. */
export function formatRefs(refs: readonly ObjectRef[], namespace?: string): string {
  return truncateList(refs.map((ref) => formatRef(ref, namespace))).join(", ");
}
