/** The fields that controllers write in an app's objects. They are no drift, and an apply must not reset them. */

import { getKindKey } from "../../core/identity.ts";
import {
  type FieldPath,
  getFields,
  getIn,
  getList,
  toDigest,
  toJson,
  withField,
  withoutFields,
} from "../../core/json.ts";
import { API_SERVICE, CLAIM, CLUSTER_ROLE, CRD, LEASE, WEBHOOK_CONFIGURATIONS } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { isManualManager } from "./managed-fields.ts";
import { isDeployer } from "./migration.ts";

const fingerprints = new WeakMap<KubeObject, string>();

const LEASE_FIELDS = ["holderIdentity", "acquireTime", "renewTime", "leaseTransitions"];

function toAnnotationPaths(prefix: string, names: readonly string[]): FieldPath[] {
  return names.map((name) => ["metadata", "annotations", `${prefix}/${name}`]);
}

/** By kind key, what controllers write outside the status in the course of their work. */
const VOLATILE_FIELDS: Readonly<Record<string, readonly FieldPath[]>> = {
  "apps/Deployment": [["metadata", "annotations", "deployment.kubernetes.io/revision"]],
  [LEASE]: LEASE_FIELDS.map((field) => ["spec", field]),
  "argoproj.io/Application": [
    ["operation"],
    ...toAnnotationPaths("fairlead.dev", ["observed", "progress", "rollout", "history", "notifications"]),
    ["metadata", "annotations", "notified.notifications.argoproj.io"],
    ...toAnnotationPaths("argocd.argoproj.io", ["refresh", "refresh-timestamp"]),
  ],
  "argoproj.io/ApplicationSet": [
    ...toAnnotationPaths("fairlead.dev", ["observed", "progress"]),
    ...toAnnotationPaths("argocd.argoproj.io", ["application-set-refresh"]),
  ],
};

/** The object without the fields whose change is no drift. */
export function withoutVolatileFields(object: KubeObject): KubeObject {
  return withoutFields(object, VOLATILE_FIELDS[getKindKey(object)] ?? []);
}

/** A digest of all that an apply can change in a live object. While it holds, the object has not drifted. */
export function computeFingerprint(object: KubeObject): string {
  const known = fingerprints.get(object);
  if (known) return known;
  const { status: _status, metadata, ...rest } = withoutVolatileFields(object);
  const { resourceVersion: _version, managedFields: _managers, generation: _generation, ...stable } = metadata;
  const fingerprint = toDigest([stable, rest]);
  fingerprints.set(object, fingerprint);
  return fingerprint;
}

const INJECTS_CA = /^(cert-manager\.io\/inject-|service\.beta\.openshift\.io\/inject-cabundle)/;

/** Where a field is in the declared object, and where in the live one. */
type PathPair = readonly [declared: FieldPath, live: FieldPath];

const toSamePaths = (path: FieldPath): PathPair => [path, path];

function findCaBundles(declared: KubeObject, live: KubeObject): PathPair[] {
  const kind = getKindKey(declared);
  if (kind === API_SERVICE) return [toSamePaths(["spec", "caBundle"])];
  if (kind === CRD) return [toSamePaths(["spec", "conversion", "webhook", "clientConfig", "caBundle"])];
  if (!WEBHOOK_CONFIGURATIONS.includes(kind)) return [];
  const liveNames = getList(live, "webhooks").map((hook) => getIn(hook, "name"));
  const toPath = (index: number): FieldPath => ["webhooks", index, "clientConfig", "caBundle"];
  const liveIndexes = getList(declared, "webhooks").map((hook) => liveNames.indexOf(getIn(hook, "name")));
  return liveIndexes.map((liveIndex, index) => [toPath(index), toPath(liveIndex)]);
}

/** Whether a CA bundle is empty, or is `Cg==`: a newline, the placeholder that scaffolding tools write. */
const isPlaceholder = (bundle: unknown): boolean => !bundle || bundle === "Cg==";

/** The program that wrote the CA bundle at this path, and not the address beside it, as whoever deploys the object does. */
function findInjector(live: KubeObject, path: FieldPath): string | undefined {
  const name = getIn(live, ...path.slice(0, 2), "name");
  const members = path.slice(0, -1).map((key) => (typeof key === "number" ? `k:${toJson({ name })}` : `f:${key}`));
  return live.metadata.managedFields?.find((entry) => {
    const owned = getFields(entry.fieldsV1, ...members);
    const isBundleOnly = owned["f:caBundle"] && !owned["f:service"] && !owned["f:url"];
    return isBundleOnly && !isManualManager(entry) && !isDeployer(entry);
  })?.manager;
}

function findControllerFields(declared: KubeObject, live: KubeObject): PathPair[] {
  const kind = getKindKey(declared);
  if (kind === LEASE) {
    const fields = getIn(live, "spec", "holderIdentity") ? [...LEASE_FIELDS, "leaseDurationSeconds"] : LEASE_FIELDS;
    return fields.map((field) => toSamePaths(["spec", field]));
  }
  if (kind === CLAIM) {
    // Binding fills these in. An empty class is no blank: it asks for no class.
    const blanks = [
      ...(getIn(declared, "spec", "volumeName") ? [] : ["volumeName"]),
      ...(getIn(declared, "spec", "storageClassName") === null ? ["storageClassName"] : []),
    ];
    return blanks.map((field) => toSamePaths(["spec", field]));
  }
  if (kind === CLUSTER_ROLE) return declared.aggregationRule ? [toSamePaths(["rules"])] : [];
  const isInjected = Object.keys(declared.metadata.annotations ?? {}).some((name) => INJECTS_CA.test(name));
  return findCaBundles(declared, live).filter(
    ([path, livePath]) => isInjected || isPlaceholder(getIn(declared, ...path)) || findInjector(live, livePath),
  );
}

/** The programs whose CA bundles stay in place of real ones that the manifest has. */
export function findOverridingInjectors(declared: KubeObject, live: KubeObject): string[] {
  const overruled = findCaBundles(declared, live).filter(([path, livePath]) => {
    const bundle = getIn(declared, ...path);
    return !isPlaceholder(bundle) && bundle !== getIn(live, ...livePath);
  });
  return [...new Set(overruled.flatMap(([, livePath]) => findInjector(live, livePath) ?? []))];
}

/**
 * What to apply over a live object, so that the fields that belong to a controller keep their values. Leaving such a
 * field out would reset it wherever Fairlead still owns it, so its live value is sent. With none, it is `declared`.
 */
export function withControllerFields(declared: KubeObject, live: KubeObject, autoscaled: boolean): KubeObject {
  const kept = [
    ...findControllerFields(declared, live).filter(([path]) => getIn(declared, ...path) !== undefined),
    ...(autoscaled ? [toSamePaths(["spec", "replicas"])] : []),
  ];
  return kept.reduce((object, [to, from]) => withField(object, to, getIn(live, ...from)), declared);
}

export function isAutoscaled(live: KubeObject, autoscalers: readonly KubeObject[]): boolean {
  const targets = (each: KubeObject): boolean =>
    each.metadata.namespace === live.metadata.namespace &&
    getIn(each, "spec", "scaleTargetRef", "name") === live.metadata.name &&
    (getIn(each, "spec", "scaleTargetRef", "kind") ?? "Deployment") === live.kind;
  // At zero a plain autoscaler is switched off, and only KEDA's would ever start the pods again.
  const wakes = (each: KubeObject): boolean =>
    [each, ...(each.metadata.ownerReferences ?? [])].some(({ kind }) => kind === "ScaledObject");
  return autoscalers.some((each) => targets(each) && (getIn(live, "spec", "replicas") !== 0 || wakes(each)));
}

/** Whether an autoscaler has left its trace in the managed fields. It is for a user who may not list autoscalers. */
export function wasAutoscaled({ metadata: { managedFields = [] } }: KubeObject): boolean {
  return managedFields.some(({ manager, subresource }) => subresource === "scale" && !manager?.startsWith("kubectl"));
}
