/** Where Argo CD deletes what Fairlead keeps, and what is left of a preview once its controller is known. It has no I/O. */
import { formatRef, toKey, toKindKey } from "../core/identity.ts";
import { getIn, getList } from "../core/json.ts";
import { CRD } from "../core/kinds.ts";
import { getAnnotation, type KubeObject } from "../core/object.ts";
import { resolveSyncOptions } from "../plan/desired/annotations.ts";
import { guardRetainedContents } from "../plan/prune/guards.ts";
import type { ApplicationPreview, ControllerName, ObjectChange, PreviewFinding } from "./report.ts";

export interface RemovalPolicy {
  readonly action: "prune" | "delete";
  /** Why none of the objects goes, as a clause. */
  readonly keepReason?: string;
}

/** What Fairlead does to an object that is no longer declared, with that object as the cluster has it. */
export interface Removal {
  readonly change: ObjectChange;
  readonly live?: KubeObject;
}

/** Argo CD's own guards. It spares a CRD, and heeds Helm's resource policy, only when it deletes an Application. */
function isSparedByArgoCd(
  { change, live }: Removal,
  action: RemovalPolicy["action"],
  syncOptions: readonly string[],
): boolean {
  if (!live || live.metadata.deletionTimestamp || change.isHook) return true;
  const option = resolveSyncOptions(syncOptions, live)[action === "prune" ? "Prune" : "Delete"];
  if (option === "false" || option === "confirm") return true;
  const isKeptByHelm = getAnnotation(live, "helm.sh/resource-policy")?.value === "keep";
  return action === "delete" && (isKeptByHelm || toKindKey(change.ref) === CRD);
}

/** Marks the objects that Fairlead keeps or hands over, and that Argo CD deletes, be it with what holds them. */
export function markArgoCdRemovals(
  removals: readonly Removal[],
  { action, keepReason }: RemovalPolicy,
  syncOptions: readonly string[],
): ObjectChange[] {
  const deleted = new Set(removals.filter((each) => !isSparedByArgoCd(each, action, syncOptions)));
  const holders = [...deleted].flatMap(({ change, live }) =>
    live && ["Namespace", CRD].includes(toKindKey(change.ref)) ? live : [],
  );
  return removals.map((removal) => {
    const { underArgoCd: _earlier, ...change } = removal.change;
    const goes = deleted.has(removal) || holders.some((holder) => guardRetainedContents(holder, [change.ref]));
    if (!goes || change.action === action) return change;
    if (!keepReason) return { ...change, underArgoCd: action };
    // Of the two reasons, this is the one that holds for both controllers.
    return change.action === "keep" ? { ...change, reason: keepReason } : change;
  });
}

/** Warns of each StatefulSet that goes and asks for its claims to go too, which only Fairlead prevents. */
export function findLostClaims(
  changes: readonly ObjectChange[],
  declared: readonly { readonly key: string; readonly object: KubeObject }[],
  namespace: string,
): PreviewFinding[] {
  return changes.flatMap(({ ref, action, underArgoCd, origin }): PreviewFinding[] => {
    const goes = toKindKey(ref) === "apps/StatefulSet" && (underArgoCd || ["prune", "delete"].includes(action));
    const spec = goes && declared.find(({ key }) => key === toKey(ref))?.object.spec;
    const policy = getIn(spec, "persistentVolumeClaimRetentionPolicy", "whenDeleted");
    if (policy !== "Delete" || getList(spec, "volumeClaimTemplates").length === 0) return [];
    const message = `The claims of ${formatRef(ref, namespace)} are deleted with it. To keep them, first merge whenDeleted: Retain.`;
    return [{ type: "data-loss", severity: "warning", onlyUnder: "argocd", message, origin }];
  });
}

function narrowObject(object: ObjectChange, controller: ControllerName): ObjectChange {
  const { underArgoCd, ...underFairlead } = object;
  if (!underArgoCd || controller === "fairlead") return underFairlead;
  const { reason: _guard, ...deleted } = underFairlead;
  // Whether a handover succeeds under Argo CD depends on which app is first.
  return object.action === "move" ? object : { ...deleted, action: underArgoCd };
}

/** A preview with only what holds under this controller. With none, it keeps the outcomes of both. */
export function narrowToController(preview: ApplicationPreview, controller?: ControllerName): ApplicationPreview {
  if (!controller) return preview;
  const { isKeptOnlyByFairlead, ...rest } = preview;
  return {
    ...rest,
    controller,
    ...(isKeptOnlyByFairlead && controller === "argocd" && { manualReason: undefined }),
    objects: preview.objects.map((each) => narrowObject(each, controller)),
    findings: preview.findings.flatMap(({ onlyUnder = controller, ...finding }) =>
      onlyUnder === controller ? finding : [],
    ),
  };
}
