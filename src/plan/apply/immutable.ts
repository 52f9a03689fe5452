/** The fields of built-in kinds that may not change, for a forecast that has no server to ask. */
import { getKindKey } from "../../core/identity.ts";
import { getFields, getIn, getList, toJson } from "../../core/json.ts";
import { BINDINGS, CLAIM, CRD, STORAGE_CLASS, VOLUME } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { parseQuantity } from "../../core/units.ts";

/** Stands for a default that the server chooses, and keeps when the manifest says nothing. */
const CHOSEN = Symbol("chosen by the server");

/** A field as a dotted path, with the value that it has where it is left out. */
type ImmutableField = readonly [path: string, fallback?: unknown];

const SELECTOR: ImmutableField = ["spec.selector"];
const VOLUME_MODE: ImmutableField = ["spec.volumeMode", "Filesystem"];
const VOLUME_SOURCES = ["csi.driver", "csi.volumeHandle", "csi.volumeAttributes", "nfs", "hostPath.path", "local.path"];

const IMMUTABLE_FIELDS: Readonly<Record<string, readonly ImmutableField[]>> = {
  "apps/Deployment": [SELECTOR],
  "apps/DaemonSet": [SELECTOR],
  "apps/ReplicaSet": [SELECTOR],
  "apps/StatefulSet": [SELECTOR, ["spec.serviceName", ""], ["spec.podManagementPolicy", "OrderedReady"]],
  "batch/Job": [["spec.template"], ["spec.completionMode", "NonIndexed"], ["spec.podFailurePolicy"]],
  Service: [["spec.clusterIP", CHOSEN]],
  Secret: [["type", "Opaque"]],
  [CLAIM]: [
    ...([
      ["spec.accessModes"],
      SELECTOR,
      VOLUME_MODE,
      ["spec.dataSource"],
      ["spec.dataSourceRef"],
    ] satisfies ImmutableField[]),
    ...([
      ["spec.storageClassName", CHOSEN],
      ["spec.volumeName", CHOSEN],
    ] satisfies ImmutableField[]),
  ],
  [VOLUME]: [VOLUME_MODE, ...VOLUME_SOURCES.map((source): ImmutableField => [`spec.${source}`])],
  [STORAGE_CLASS]: [
    ["provisioner"],
    ["parameters", {}],
    ["reclaimPolicy", "Delete"],
    ["volumeBindingMode", "Immediate"],
  ],
  [CRD]: [["spec.scope"], ["spec.names.kind"]],
  "scheduling.k8s.io/PriorityClass": [["value"], ["preemptionPolicy", "PreemptLowerPriority"]],
  "networking.k8s.io/IngressClass": [["spec.controller"]],
  "node.k8s.io/RuntimeClass": [["handler"]],
  "storage.k8s.io/CSIDriver": [
    ["spec.attachRequired", true],
    ["spec.volumeLifecycleModes", ["Persistent"]],
  ],
  ...Object.fromEntries(BINDINGS.map((kind) => [kind, [["roleRef.kind"], ["roleRef.name"]]])),
};

function hasChanged(before: KubeObject, after: KubeObject, [path, fallback]: ImmutableField): boolean {
  const [was, is] = [before, after].map((object) => getIn(object, ...path.split(".")) ?? fallback);
  if (was !== CHOSEN && is !== CHOSEN) return toJson(was) !== toJson(is);
  // An address that the server chose is never this.
  return is === "None" && was === CHOSEN;
}

const getSize = (claim: unknown): number => parseQuantity(getIn(claim, "spec", "resources", "requests", "storage"));

/** A claim template as the server compares it. */
function summarizeTemplate(template: unknown): unknown {
  const spec = { volumeMode: "Filesystem", ...getFields(template, "spec"), resources: getSize(template) };
  return [getFields(template, "metadata"), spec];
}

/** A pod without what may change while it runs. */
function summarizePod({ spec }: KubeObject): unknown {
  const toFixed = (list: string) => getList(spec, list).map((container) => ({ ...getFields(container), image: "" }));
  const mutable = { tolerations: "", activeDeadlineSeconds: "", schedulingGates: "" };
  return {
    ...getFields(spec),
    ...mutable,
    containers: toFixed("containers"),
    initContainers: toFixed("initContainers"),
  };
}

/** The fields for which the API server will refuse to update one manifest to the other. */
export function findImmutableChanges(before: KubeObject, after: KubeObject): string[] {
  const kind = getKindKey(after);
  const differs = (summarize: (object: KubeObject) => unknown) =>
    toJson(summarize(before)) !== toJson(summarize(after));
  const frozen: ImmutableField[] = before.immutable === true ? [["data", {}], ["binaryData", {}], ["immutable"]] : [];
  const rules = [
    ...(Object.hasOwn(IMMUTABLE_FIELDS, kind) ? (IMMUTABLE_FIELDS[kind] ?? []) : []),
    ...(["Secret", "ConfigMap"].includes(kind) ? frozen : []),
  ];
  const changed = rules.filter((rule) => hasChanged(before, after, rule)).map(([path]) => path);
  if (
    kind === "apps/StatefulSet" &&
    differs(({ spec }) => getList(spec, "volumeClaimTemplates").map(summarizeTemplate))
  )
    changed.push("spec.volumeClaimTemplates");
  if (kind === CLAIM && getSize(after) < getSize(before)) changed.push("spec.resources.requests.storage");
  if (kind === "Pod" && differs(summarizePod)) changed.push("spec");
  return changed;
}
