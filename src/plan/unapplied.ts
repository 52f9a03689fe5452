/** Notices for what a sync writes and running workloads do not take up, so that its success does not mislead. */

import { firstFew } from "../resource/errors.ts";
import { groupBy } from "../resource/group.ts";
import { formatRef, keyOf, kindKey, type ObjectRef, refTo } from "../resource/identity.ts";
import { at, fieldsAt, listAt, numberAt, textAt, toJson } from "../resource/json.ts";
import { CLAIM, podTemplatePath } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { parseQuantity } from "../resource/quantity.ts";
import { type Reference, referencesOf } from "../resource/references.ts";
import { lookUp, type View } from "../resource/view.ts";
import type { Declared } from "./declared.ts";
import type { Notice } from "./plan.ts";

/** What an update does that matters to running pods. */
export interface Effects {
  /** The keys of a ConfigMap or Secret whose values change. */
  readonly changedKeys: readonly string[];
  /** Whether a workload's pod template changes. */
  readonly replacesPods: boolean;
}

export const NO_EFFECTS: Effects = { changedKeys: [], replacesPods: false };

export function findEffects(before: KubeObject, after: KubeObject): Effects {
  const [was, is] = [fieldsAt(before, "data"), fieldsAt(after, "data")];
  const template = podTemplatePath(after);
  return {
    changedKeys: Object.keys({ ...was, ...is }).filter((key) => was[key] !== is[key]),
    replacesPods: template !== undefined && toJson(at(before, ...template)) !== toJson(at(after, ...template)),
  };
}

/** The annotations with which Reloader and Wave are asked to restart a workload. */
const RELOADS = /^(\w+\.)?reloader\.stakater\.com\/|^wave\.pusher\.com\/update-on-config-change$/;

/** The kubelet keeps a mounted volume up to date, but neither a variable nor a mount with a `subPath`. */
function isReadOnce(workload: KubeObject, { verb, path }: Reference): boolean {
  if (verb !== "mounts") return verb === "reads";
  const volumes = path.indexOf("volumes");
  const name = at(workload, ...path.slice(0, volumes + 2), "name");
  return listAt(workload, ...path.slice(0, volumes), "containers")
    .flatMap((container) => listAt(container, "volumeMounts"))
    .some((mount) => at(mount, "name") === name && (at(mount, "subPath") || at(mount, "subPathExpr")));
}

function keepsRunning({ object, ref, placement }: Declared): boolean {
  const isReloaded = Object.keys(object.metadata.annotations ?? {}).some((name) => RELOADS.test(name));
  return !placement.hook && ref.group !== "batch" && at(object, "spec", "replicas") !== 0 && !isReloaded;
}

/** One for each workload whose pods stay, and have read at their start a value that changes. */
export function findRestartNotices(updates: ReadonlyMap<Declared, Effects>): Notice[] {
  const changed = new Map(
    [...updates].flatMap(([{ key }, { changedKeys }]) => (changedKeys.length > 0 ? [[key, changedKeys] as const] : [])),
  );
  if (changed.size === 0) return [];
  return [...updates].flatMap(([declared, { replacesPods }]): Notice[] => {
    const { ref, origin, object } = declared;
    if (replacesPods || !keepsRunning(declared)) return [];
    const stale = referencesOf(object).filter((reference) => {
      const { to, keys } = reference;
      const isAffected = changed.get(keyOf(to))?.some((key) => keys.length === 0 || keys.includes(key));
      return isAffected && isReadOnce(object, reference);
    });
    if (stale.length === 0) return [];
    const names = [...new Set(stale.map(({ to }) => formatRef(to)))].join(", ");
    const command = `kubectl rollout restart ${ref.kind.toLowerCase()}/${ref.name} -n ${ref.namespace}`;
    const remedy = ref.group === "apps" ? ` To restart them, run: ${command}` : "";
    const message = `The pods of ${formatRef(ref)} keep the old values of ${names} until they restart.${remedy}`;
    return [{ ref, origin, message, reason: "RestartNeeded" }];
  });
}

/** Enough to show that claims lag behind their template, however many replicas there are. */
const MOST_CLAIMS = 100;

/** The claims that a StatefulSet makes from each of its templates. */
export function listTemplateClaims({ ref, object }: Declared): { template: unknown; claims: ObjectRef[] }[] {
  if (kindKey(ref) !== "apps/StatefulSet") return [];
  const first = numberAt(object, "spec", "ordinals", "start") ?? 0;
  const length = Math.min(numberAt(object, "spec", "replicas") ?? 1, MOST_CLAIMS);
  return listAt(object, "spec", "volumeClaimTemplates").map((template) => {
    const prefix = `${textAt(template, "metadata", "name")}-${ref.name}`;
    return {
      template,
      claims: Array.from({ length }, (_, index) => refTo(CLAIM, `${prefix}-${first + index}`, ref.namespace)),
    };
  });
}

function describeShortfall(template: unknown, claim: KubeObject): string | undefined {
  const size = ["spec", "resources", "requests", "storage"];
  const [wanted, held] = [at(template, ...size), at(claim, ...size)];
  if (parseQuantity(wanted) > parseQuantity(held)) return `${wanted}, and these stay at ${held}`;
  const [wantedClass, heldClass] = [template, claim].map((each) => textAt(each, "spec", "storageClassName"));
  return wantedClass && wantedClass !== heldClass ? `the class ${wantedClass}, and these keep theirs` : undefined;
}

/** One for each claim template that asks for more than its claims have. Kubernetes uses it only for new ones. */
export function findClaimNotices(declared: readonly Declared[], view: View): Notice[] {
  return declared.flatMap((each) =>
    listTemplateClaims(each).flatMap(({ template, claims }) => {
      const { ref, origin } = each;
      const live = claims.map((claim) => lookUp(view, claim)).filter((claim) => typeof claim !== "string");
      return [...groupBy(live, (claim) => describeShortfall(template, claim))].map(([shortfall, some]): Notice => {
        const names = firstFew(some.map(({ metadata }) => metadata.name ?? "")).join(", ");
        const message = `${formatRef(ref)} asks for claims of ${shortfall}: ${names}. A template shapes only new claims, so change each claim itself.`;
        return { ref, origin, message, reason: "ClaimsUnchanged" };
      });
    }),
  );
}
