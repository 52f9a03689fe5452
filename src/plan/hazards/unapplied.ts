/** Notices for what a sync writes and running workloads do not take up, so that its success does not mislead. */

import { groupBy } from "../../core/collections.ts";
import { truncateList } from "../../core/errors.ts";
import { formatRef, makeRef, type ObjectRef, toKey, toKindKey } from "../../core/identity.ts";
import { getFields, getIn, getList, getNumber, getText, toJson } from "../../core/json.ts";
import { CLAIM, findPodTemplatePath } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { findReferences, type Reference } from "../../core/references.ts";
import { parseQuantity } from "../../core/units.ts";
import { type ClusterView, findLive } from "../../core/view.ts";
import type { DesiredObject } from "../desired/objects.ts";
import type { Notice } from "../plan.ts";

/** What an update does that matters to running pods. */
export interface UpdateEffects {
  /** The keys of a ConfigMap or Secret whose values change. */
  readonly changedKeys: readonly string[];
  /** Whether a workload's pod template changes. */
  readonly replacesPods: boolean;
  /** Whether the kubelet does not follow a ConfigMap or Secret, as it is immutable. */
  readonly isFrozen?: boolean;
}

export const NO_EFFECTS: UpdateEffects = { changedKeys: [], replacesPods: false };

export function findEffects(before: KubeObject | undefined, after: KubeObject): UpdateEffects {
  const [was, is] = [getFields(before, "data"), getFields(after, "data")];
  const template = findPodTemplatePath(after);
  return {
    changedKeys: Object.keys({ ...was, ...is }).filter((key) => was[key] !== is[key]),
    replacesPods: template !== undefined && toJson(getIn(before, ...template)) !== toJson(getIn(after, ...template)),
    isFrozen: before?.immutable === true,
  };
}

/** The annotations with which Reloader and Wave are asked to restart a workload. */
const RELOADS = /^(\w+\.)?reloader\.stakater\.com\/|^wave\.pusher\.com\/update-on-config-change$/;

/**
 * Whether pods read a reference only at their start. The kubelet keeps a volume up to date, but not a variable or a
 * `subPath`, and an init container does not run again.
 */
function isReadOnce(workload: KubeObject, { verb, path }: Reference, isFrozen = false): boolean {
  if (verb !== "mounts") return verb === "reads";
  const volumes = path.indexOf("volumes");
  const pod = getIn(workload, ...path.slice(0, volumes));
  const name = getIn(workload, ...path.slice(0, volumes + 2), "name");
  const findMounts = (list: string): unknown[] =>
    getList(pod, list)
      .flatMap((container) => getList(container, "volumeMounts"))
      .filter((mount) => getIn(mount, "name") === name);
  const mounts = findMounts("containers");
  if (mounts.length === 0) return findMounts("initContainers").length > 0;
  return isFrozen || mounts.some((mount) => getIn(mount, "subPath") || getIn(mount, "subPathExpr"));
}

/** Whether a workload asks to be restarted when its settings change. */
export function isReloaded({ metadata }: KubeObject): boolean {
  return Object.keys(metadata.annotations ?? {}).some((name) => RELOADS.test(name));
}

function hasLastingPods({ object, ref, placement }: DesiredObject): boolean {
  return !placement.hook && ref.group !== "batch" && getIn(object, "spec", "replicas") !== 0 && !isReloaded(object);
}

/** A notice for each workload whose pods stay, and have read at their start a value that changes. */
export function findRestartNotices(updates: ReadonlyMap<DesiredObject, UpdateEffects>): Notice[] {
  const changing = [...updates].filter(([, { changedKeys }]) => changedKeys.length > 0);
  const changed = new Map(changing.map(([{ key }, effects]) => [key, effects]));
  if (changed.size === 0) return [];
  return [...updates].flatMap(([declared, { replacesPods }]): Notice[] => {
    const { ref, origin, object } = declared;
    if (replacesPods || !hasLastingPods(declared)) return [];
    const stale = findReferences(object).filter((reference) => {
      const { to, keys } = reference;
      const effects = changed.get(toKey(to));
      const isAffected = effects?.changedKeys.some((key) => keys.length === 0 || keys.includes(key));
      return isAffected && isReadOnce(object, reference, effects?.isFrozen);
    });
    if (stale.length === 0) return [];
    const names = [...new Set(stale.map(({ to }) => formatRef(to)))].join(", ");
    const command = `kubectl rollout restart ${ref.kind.toLowerCase()}/${ref.name} -n ${ref.namespace}`;
    const remedy = ref.group === "apps" ? ` To restart them, run: ${command}` : "";
    const message = `The pods of ${formatRef(ref)} keep the old values of ${names} until they restart.${remedy}`;
    return [{ ref, origin, message, reason: "RestartNeeded" }];
  });
}

/** How many claims are looked at. It is enough to show that they lag, however many replicas there are. */
const MOST_CLAIMS = 100;

/** The claims that a StatefulSet makes from each of its templates. */
export function getTemplateClaims({ ref, object }: DesiredObject): { template: unknown; claims: ObjectRef[] }[] {
  if (toKindKey(ref) !== "apps/StatefulSet") return [];
  const first = getNumber(object, "spec", "ordinals", "start") ?? 0;
  const length = Math.min(getNumber(object, "spec", "replicas") ?? 1, MOST_CLAIMS);
  return getList(object, "spec", "volumeClaimTemplates").map((template) => {
    const prefix = `${getText(template, "metadata", "name")}-${ref.name}`;
    const claims = Array.from({ length }, (_, index) => makeRef(CLAIM, `${prefix}-${first + index}`, ref.namespace));
    return { template, claims };
  });
}

function describeShortfall(template: unknown, claim: KubeObject): string | undefined {
  const size = ["spec", "resources", "requests", "storage"];
  const [wanted, held] = [getIn(template, ...size), getIn(claim, ...size)];
  if (parseQuantity(wanted) > parseQuantity(held)) return `${wanted}, and these stay at ${held}`;
  const [wantedClass, heldClass] = [template, claim].map((each) => getText(each, "spec", "storageClassName"));
  return wantedClass && wantedClass !== heldClass ? `the class ${wantedClass}, and these keep theirs` : undefined;
}

/** A notice for each claim template that asks for more than its claims have. Kubernetes uses it only for new ones. */
export function findClaimNotices(declared: readonly DesiredObject[], view: ClusterView): Notice[] {
  return declared.flatMap((each) =>
    getTemplateClaims(each).flatMap(({ template, claims }) => {
      const { ref, origin } = each;
      const live = claims.flatMap((claim) => findLive(view, claim) ?? []);
      return [...groupBy(live, (claim) => describeShortfall(template, claim))].map(([shortfall, some]): Notice => {
        const names = truncateList(some.map(({ metadata }) => metadata.name ?? "")).join(", ");
        const message = `${formatRef(ref)} asks for claims of ${shortfall}: ${names}. A template shapes only new claims, so change each claim itself.`;
        return { ref, origin, message, reason: "ClaimsUnchanged" };
      });
    }),
  );
}
