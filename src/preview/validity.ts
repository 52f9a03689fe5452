/** What every API server refuses in an object of a built-in kind, by a few certain rules. It has no I/O. */
import { splitApiVersion, toKindKey, toRef } from "../core/identity.ts";
import { type FieldPath, getFields, getIn, getList, getText } from "../core/json.ts";
import { findPodTemplatePath, isBuiltInGroup } from "../core/kinds.ts";
import type { KubeObject, Labels } from "../core/object.ts";
import { matchesSelector } from "../core/view.ts";

export interface Violation {
  readonly path: FieldPath;
  /** What is wrong, as a clause that follows the object's name. It quotes no value. */
  readonly problem: string;
}

/** The groups whose beta versions had all gone by Kubernetes 1.26. */
const STABLE_GROUP =
  /^(?:apps|batch|policy|autoscaling|(?:apiextensions|apiregistration|discovery|events|node|rbac\.authorization)\.k8s\.io)$/;
/** The same for kinds whose groups have had betas since. */
const STABLE_KIND =
  /^(?:Ingress|IngressClass|(?:Mutating|Validating)WebhookConfiguration|PriorityClass|StorageClass|CSIDriver|Lease)$/;
const SELECTING = ["apps/Deployment", "apps/StatefulSet", "apps/DaemonSet", "apps/ReplicaSet"];
/** Other kinds, such as roles, may have almost any name. */
const DNS_NAMED = [
  ...SELECTING,
  ...["batch/Job", "batch/CronJob", "networking.k8s.io/Ingress", "Pod", "Service", "Namespace"],
  ...["ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim"],
];
const DNS_NAME = /^(?=.{1,253}$)[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$/;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;

const isSet = (value: unknown): boolean => value !== undefined && value !== null;

function checkVersion({ apiVersion, kind }: KubeObject): Violation[] {
  const { group, version } = splitApiVersion(apiVersion);
  const isStable = STABLE_GROUP.test(group) || STABLE_KIND.test(kind);
  const hasGone = group === "extensions" || (isStable && version.includes("beta"));
  return hasGone ? [{ path: ["apiVersion"], problem: `is of ${apiVersion}, which Kubernetes no longer serves` }] : [];
}

function checkName({ metadata: { name } }: KubeObject, kind: string): Violation[] {
  const problem = "has a name that is not valid: it takes lower-case letters and digits, with - or . between them";
  return name && DNS_NAMED.includes(kind) && !DNS_NAME.test(name) ? [{ path: ["metadata", "name"], problem }] : [];
}

function checkSelector({ spec }: KubeObject, kind: string): Violation[] {
  const labels = getFields(spec, "template", "metadata", "labels") as Labels;
  if (!SELECTING.includes(kind) || matchesSelector(getIn(spec, "selector"), labels)) return [];
  return [{ path: ["spec", "template", "metadata", "labels"], problem: "has a selector that its pods do not match" }];
}

function checkReplicas({ spec }: KubeObject, kind: string): Violation[] {
  const replicas = getIn(spec, "replicas");
  const isCount = Number.isInteger(replicas) && Number(replicas) >= 0;
  if (!SELECTING.includes(kind) || !isSet(replicas) || isCount) return [];
  return [{ path: ["spec", "replicas"], problem: "has a spec.replicas that is not a whole number" }];
}

function checkVariables(object: KubeObject): Violation[] {
  const template = findPodTemplatePath(object);
  const lists = template ? ["initContainers", "containers"].map((field) => [...template, "spec", field]) : [];
  const listItems = (path: FieldPath): FieldPath[] => getList(object, ...path).map((_, index) => [...path, index]);
  const variables = lists.flatMap(listItems).flatMap((container) => listItems([...container, "env"]));
  return variables.flatMap((variable) => {
    const path = [...variable, "value"];
    const value = getIn(object, ...path);
    const problem = `gives the variable ${getText(object, ...variable, "name")} a value that is not text: put it in quotes`;
    return isSet(value) && typeof value !== "string" ? { path, problem } : [];
  });
}

function checkEncoding(object: KubeObject, kind: string): Violation[] {
  return Object.entries(kind === "Secret" ? getFields(object, "data") : {}).flatMap(([key, value]) => {
    const text = String(value ?? "").replace(/[\r\n]/g, "");
    const problem = `has a data.${key} that is not base64: plain text goes under stringData`;
    return BASE64.test(text) && text.length % 4 === 0 ? [] : { path: ["data", key], problem };
  });
}

const RULES = [checkVersion, checkName, checkSelector, checkReplicas, checkVariables, checkEncoding];

export function findViolations(object: KubeObject): Violation[] {
  const ref = toRef(object);
  return isBuiltInGroup(ref.group) ? RULES.flatMap((rule) => rule(object, toKindKey(ref))) : [];
}
