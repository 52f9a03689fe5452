import { getKindKey, makeRef, type ObjectRef, toKindKey } from "./identity.ts";
import { type FieldPath, getIn, getList, getText } from "./json.ts";
import {
  API_SERVICE,
  BINDINGS,
  CLAIM,
  CLUSTER_ROLE,
  findPodTemplatePath,
  ROLE,
  STORAGE_CLASS,
  VOLUME,
} from "./kinds.ts";
import type { KubeObject } from "./object.ts";

/**
 * - `required`: the object cannot work without it.
 * - `wanted`: it may work without it, as a pod may without its pull secret.
 * - `optional`: the manifest says that it works without it.
 */
export type ReferenceStrength = "required" | "wanted" | "optional";

/** One object's mention of another by name. */
export interface Reference {
  readonly to: ObjectRef;
  /** The field that holds the name. */
  readonly path: FieldPath;
  readonly strength: ReferenceStrength;
  /** Such as `mounts`, to stand between the names of the two. */
  readonly verb: string;
  /** The keys that it reads from a Secret or ConfigMap. */
  readonly keys: readonly string[];
}

/** Where a kind names another object. `field` is a dotted path in which `*` stands for every item of a list. */
type ReferenceRule = readonly [field: string, kind: string, verb: string, strength?: ReferenceStrength];

const CONTAINER_RULES: readonly ReferenceRule[] = [
  ["env.*.valueFrom.secretKeyRef.name", "Secret", "reads"],
  ["env.*.valueFrom.configMapKeyRef.name", "ConfigMap", "reads"],
  ["envFrom.*.secretRef.name", "Secret", "reads"],
  ["envFrom.*.configMapRef.name", "ConfigMap", "reads"],
];

const POD_RULES: readonly ReferenceRule[] = [
  ["serviceAccountName", "ServiceAccount", "runs as"],
  ["serviceAccount", "ServiceAccount", "runs as"],
  ["priorityClassName", "scheduling.k8s.io/PriorityClass", "uses"],
  ["runtimeClassName", "node.k8s.io/RuntimeClass", "uses"],
  ["imagePullSecrets.*.name", "Secret", "pulls with", "wanted"],
  ["volumes.*.secret.secretName", "Secret", "mounts"],
  ["volumes.*.configMap.name", "ConfigMap", "mounts"],
  ["volumes.*.projected.sources.*.secret.name", "Secret", "mounts"],
  ["volumes.*.projected.sources.*.configMap.name", "ConfigMap", "mounts"],
  ["volumes.*.csi.nodePublishSecretRef.name", "Secret", "mounts with"],
  ["volumes.*.persistentVolumeClaim.claimName", CLAIM, "mounts"],
  ["volumes.*.ephemeral.volumeClaimTemplate.spec.storageClassName", STORAGE_CLASS, "claims from"],
  ["resourceClaims.*.resourceClaimName", "resource.k8s.io/ResourceClaim", "uses"],
  ["resourceClaims.*.resourceClaimTemplateName", "resource.k8s.io/ResourceClaimTemplate", "uses"],
  ...["initContainers", "containers"].flatMap((list) =>
    CONTAINER_RULES.map(([field, kind, verb]): ReferenceRule => [`${list}.*.${field}`, kind, verb]),
  ),
];

const CLUSTER_SCOPED = new Set([
  STORAGE_CLASS,
  VOLUME,
  CLUSTER_ROLE,
  "scheduling.k8s.io/PriorityClass",
  "node.k8s.io/RuntimeClass",
  "networking.k8s.io/IngressClass",
  "cert-manager.io/ClusterIssuer",
  "external-secrets.io/ClusterSecretStore",
]);

function toDataSourceRule(claim: KubeObject, field: string): ReferenceRule {
  const group = getText(claim, "spec", field, "apiGroup");
  const kind = getText(claim, "spec", field, "kind") ?? "";
  return [`spec.${field}.name`, group ? `${group}/${kind}` : kind, "is filled from"];
}

const KIND_RULES: Readonly<Record<string, ReferenceRule>> = {
  "apps/StatefulSet": ["spec.volumeClaimTemplates.*.spec.storageClassName", STORAGE_CLASS, "claims from"],
  ServiceAccount: ["imagePullSecrets.*.name", "Secret", "pulls with", "wanted"],
  "networking.k8s.io/Ingress": ["spec.ingressClassName", "networking.k8s.io/IngressClass", "uses", "optional"],
  [API_SERVICE]: ["spec.service.name", "Service", "is served by"],
  "cert-manager.io/Issuer": ["spec.ca.secretName", "Secret", "signs with"],
};

/** The rules of an object's kind. Those that are not in the table depend on what the object says. */
function getKindRules(object: KubeObject): readonly ReferenceRule[] {
  const kind = getKindKey(object);
  if (BINDINGS.includes(kind)) {
    return [["roleRef.name", getText(object, "roleRef", "kind") === "Role" ? ROLE : CLUSTER_ROLE, "grants", "wanted"]];
  }
  if (kind === CLAIM) {
    // A claim that names its volume uses the class as a label only.
    const strength = getIn(object, "spec", "volumeName") ? "wanted" : "required";
    return [
      ["spec.storageClassName", STORAGE_CLASS, "claims from", strength],
      ["spec.volumeName", VOLUME, "binds to"],
      toDataSourceRule(object, "dataSource"),
      toDataSourceRule(object, "dataSourceRef"),
    ];
  }
  if (kind === "cert-manager.io/Certificate") {
    const group = getText(object, "spec", "issuerRef", "group") || "cert-manager.io";
    return [["spec.issuerRef.name", `${group}/${getText(object, "spec", "issuerRef", "kind") || "Issuer"}`, "uses"]];
  }
  if (kind === "external-secrets.io/ExternalSecret") {
    const store = getText(object, "spec", "secretStoreRef", "kind") || "SecretStore";
    return [["spec.secretStoreRef.name", `external-secrets.io/${store}`, "reads"]];
  }
  const rule = Object.hasOwn(KIND_RULES, kind) && KIND_RULES[kind];
  return rule ? [rule] : [];
}

function expandPath(object: KubeObject, from: FieldPath, [step, ...rest]: readonly string[]): FieldPath[] {
  if (getIn(object, ...from) === undefined) return [];
  if (step === undefined) return [from];
  const next = step === "*" ? getList(object, ...from).map((_, index) => index) : [step];
  return next.flatMap((key) => expandPath(object, [...from, key], rest));
}

function applyRule(object: KubeObject, from: FieldPath, rule: ReferenceRule): Reference[] {
  const [field, kind, verb, strength = "required"] = rule;
  return expandPath(object, from, field.split(".")).flatMap((path) => {
    const name = getText(object, ...path);
    if (!name) return [];
    const holder = getIn(object, ...path.slice(0, -1));
    const namespace = getText(holder, "namespace") ?? object.metadata.namespace;
    return {
      to: makeRef(kind, name, CLUSTER_SCOPED.has(kind) ? undefined : namespace),
      path,
      strength: getIn(holder, "optional") === true ? "optional" : strength,
      verb,
      keys: [holder, ...getList(holder, "items")].flatMap((item) => getText(item, "key") ?? []),
    };
  });
}

/** A token Secret's reference to its ServiceAccount. The controller deletes one whose account does not exist. */
function findTokenAccount(object: KubeObject): Reference[] {
  const path = ["metadata", "annotations", "kubernetes.io/service-account.name"];
  const name = object.type === "kubernetes.io/service-account-token" && getText(object, ...path);
  if (!name) return [];
  const to = makeRef("ServiceAccount", name, object.metadata.namespace);
  return [{ to, path, strength: "required", verb: "is a token of", keys: [] }];
}

/** Every object that this one names and that Kubernetes or a well-known operator will look for. */
export function findReferences(object: KubeObject): Reference[] {
  const template = findPodTemplatePath(object);
  return [
    ...(template ? POD_RULES.flatMap((rule) => applyRule(object, [...template, "spec"], rule)) : []),
    ...getKindRules(object).flatMap((rule) => applyRule(object, [], rule)),
    ...findTokenAccount(object),
  ];
}

/** Whether this is a Secret or a ConfigMap. */
export function isConfiguration(ref: ObjectRef): boolean {
  return ["Secret", "ConfigMap"].includes(toKindKey(ref));
}

const SECRET_NAME_FIELDS: Readonly<Record<string, FieldPath>> = {
  "cert-manager.io/Certificate": ["spec", "secretName"],
  "external-secrets.io/ExternalSecret": ["spec", "target", "name"],
  "bitnami.com/SealedSecret": ["metadata", "name"],
};

export const SECRET_PRODUCERS: readonly string[] = Object.keys(SECRET_NAME_FIELDS);

/** The Secret that an operator makes from this object. */
export function getProducedSecret(object: KubeObject): ObjectRef | undefined {
  const field = SECRET_NAME_FIELDS[getKindKey(object)];
  const name = field && (getText(object, ...field) || object.metadata.name);
  return name ? makeRef("Secret", name, object.metadata.namespace) : undefined;
}
