import { kindKeyOf } from "../resource/identity.ts";
import { at, digestOf, fieldsAt, listAt, type Path, toJson, withField } from "../resource/json.ts";
import { API_SERVICE, CLAIM, CLUSTER_ROLE, CRD, LEASE, WEBHOOK_CONFIGURATIONS } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { isPerson } from "./hand-edits.ts";
import { isDeployer } from "./takeover.ts";

const fingerprints = new WeakMap<KubeObject, string>();

const LEASE_FIELDS = ["holderIdentity", "acquireTime", "renewTime", "leaseTransitions"];

/** By kind key, what controllers write outside the status in the course of their work. */
const CHATTER: Readonly<Record<string, readonly Path[]>> = {
  "apps/Deployment": [["metadata", "annotations", "deployment.kubernetes.io/revision"]],
  [LEASE]: LEASE_FIELDS.map((field) => ["spec", field]),
  "argoproj.io/Application": [
    ["operation"],
    ["metadata", "annotations", "fairlead.dev/observed"],
    ["metadata", "annotations", "argocd.argoproj.io/refresh"],
    ["metadata", "annotations", "argocd.argoproj.io/refresh-timestamp"],
  ],
};

/** Without the fields whose change is no drift. */
export function withoutChatter(object: KubeObject): KubeObject {
  return CHATTER[kindKeyOf(object)]?.reduce((rest, path) => withField(rest, path, undefined), object) ?? object;
}

/** A digest of all that an apply can change in a live object. While it holds, the object has not drifted. */
export function fingerprintOf(object: KubeObject): string {
  const known = fingerprints.get(object);
  if (known) return known;
  const { status: _status, metadata, ...rest } = withoutChatter(object);
  const { resourceVersion: _version, managedFields: _managers, generation: _generation, ...stable } = metadata;
  const fingerprint = digestOf([stable, rest]);
  fingerprints.set(object, fingerprint);
  return fingerprint;
}

const INJECTS_CA = /^(cert-manager\.io\/inject-|service\.beta\.openshift\.io\/inject-cabundle)/;

/** Where a field is in the declared object, and where in the live one. */
type Ceded = readonly [declared: Path, live: Path];

const same = (path: Path): Ceded => [path, path];

function caBundles(declared: KubeObject, live: KubeObject): Ceded[] {
  const kind = kindKeyOf(declared);
  if (kind === API_SERVICE) return [same(["spec", "caBundle"])];
  if (kind === CRD) return [same(["spec", "conversion", "webhook", "clientConfig", "caBundle"])];
  if (!WEBHOOK_CONFIGURATIONS.includes(kind)) return [];
  const liveNames = listAt(live, "webhooks").map((hook) => at(hook, "name"));
  const pathOf = (index: number): Path => ["webhooks", index, "clientConfig", "caBundle"];
  return listAt(declared, "webhooks").map((hook, index) => [
    pathOf(index),
    pathOf(liveNames.indexOf(at(hook, "name"))),
  ]);
}

/** `Cg==` is a newline, the placeholder that scaffolding tools write. */
const isPlaceholder = (bundle: unknown): boolean => !bundle || bundle === "Cg==";

/** The program that wrote the CA bundle at this path, and not the address beside it, as whoever deploys the object does. */
function findInjector(live: KubeObject, path: Path): string | undefined {
  const name = at(live, ...path.slice(0, 2), "name");
  const members = path.slice(0, -1).map((key) => (typeof key === "number" ? `k:${toJson({ name })}` : `f:${key}`));
  return live.metadata.managedFields?.find((entry) => {
    const owned = fieldsAt(entry.fieldsV1, ...members);
    return owned["f:caBundle"] && !owned["f:service"] && !owned["f:url"] && !isPerson(entry) && !isDeployer(entry);
  })?.manager;
}

function cededFields(declared: KubeObject, live: KubeObject): Ceded[] {
  const kind = kindKeyOf(declared);
  if (kind === LEASE) {
    const fields = at(live, "spec", "holderIdentity") ? [...LEASE_FIELDS, "leaseDurationSeconds"] : LEASE_FIELDS;
    return fields.map((field) => same(["spec", field]));
  }
  if (kind === CLAIM) {
    // Binding fills these in. An empty class is no blank: it asks for no class.
    const blanks = [
      ...(at(declared, "spec", "volumeName") ? [] : ["volumeName"]),
      ...(at(declared, "spec", "storageClassName") === null ? ["storageClassName"] : []),
    ];
    return blanks.map((field) => same(["spec", field]));
  }
  if (kind === CLUSTER_ROLE) return declared.aggregationRule ? [same(["rules"])] : [];
  const isInjected = Object.keys(declared.metadata.annotations ?? {}).some((name) => INJECTS_CA.test(name));
  return caBundles(declared, live).filter(
    ([path, livePath]) => isInjected || isPlaceholder(at(declared, ...path)) || findInjector(live, livePath),
  );
}

/** The programs whose CA bundles stay in place of real ones that the manifest has. */
export function listInjectors(declared: KubeObject, live: KubeObject): string[] {
  const overruled = caBundles(declared, live).filter(([path, livePath]) => {
    const bundle = at(declared, ...path);
    return !isPlaceholder(bundle) && bundle !== at(live, ...livePath);
  });
  return [...new Set(overruled.flatMap(([, livePath]) => findInjector(live, livePath) ?? []))];
}

/**
 * What to apply over a live object, so that the fields that belong to a controller keep their values. Leaving such a
 * field out would reset it wherever Fairlead still owns it, so its live value is sent. With none, it is `declared`.
 */
export function updateFor(declared: KubeObject, live: KubeObject, autoscaled: boolean): KubeObject {
  const ceded = [
    ...cededFields(declared, live).filter(([path]) => at(declared, ...path) !== undefined),
    ...(autoscaled ? [same(["spec", "replicas"])] : []),
  ];
  return ceded.reduce((object, [to, from]) => withField(object, to, at(live, ...from)), declared);
}

export function isAutoscaled(live: KubeObject, autoscalers: readonly KubeObject[]): boolean {
  const targets = (each: KubeObject): boolean =>
    each.metadata.namespace === live.metadata.namespace &&
    at(each, "spec", "scaleTargetRef", "name") === live.metadata.name &&
    (at(each, "spec", "scaleTargetRef", "kind") ?? "Deployment") === live.kind;
  // At zero a plain autoscaler is switched off, and only KEDA's would ever start the pods again.
  const wakes = (each: KubeObject): boolean =>
    [each, ...(each.metadata.ownerReferences ?? [])].some(({ kind }) => kind === "ScaledObject");
  return autoscalers.some((each) => targets(each) && (at(live, "spec", "replicas") !== 0 || wakes(each)));
}

/** The trace that an autoscaler leaves, for a user who may not list autoscalers. */
export function wasAutoscaled({ metadata }: KubeObject): boolean {
  return (
    metadata.managedFields?.some(
      ({ manager, subresource }) => subresource === "scale" && !manager?.startsWith("kubectl"),
    ) ?? false
  );
}
