/** Whether an Application or a set that is no longer declared will be deleted, and its objects with it. It has no I/O. */
import type { Application } from "../argo/api/application.ts";
import { ANNOTATIONS, isCascading } from "../argo/api/names.ts";
import { findEmptyGenerator } from "../argo/appset/generators/lineage.ts";
import { getSetPolicy } from "../argo/appset/ownership.ts";
import type { ApplicationSet } from "../argo/appset/spec.ts";
import type { AppSetConfig } from "../argo/settings/parameters.ts";
import { getTexts } from "../core/json.ts";
import { getAnnotation } from "../core/object.ts";
import { type FleetMember, formatOwner, type MemberPair } from "./fleet.ts";
import type { ControllerName, ObjectChange, PreviewFinding } from "./report.ts";

export interface DeletionContext {
  readonly rules: AppSetConfig;
  /** Whose guards hold. Default: Fairlead's. */
  readonly controller?: ControllerName;
  /** The pair that a member of the base is in. */
  findPair(member: FleetMember): MemberPair | undefined;
  /** What an Application's sync or deletion does to a member that it no longer declares. */
  findRemoval(parent: MemberPair, member: FleetMember): ObjectChange | undefined;
}

export const hasCascade = (object: unknown): boolean => getTexts(object, "metadata", "finalizers").some(isCascading);

/** Whether an Application's deletion takes its objects. A set takes the finalizer off first, if it now says so. */
export function isCascaded(base: FleetMember, { findPair }: Pick<DeletionContext, "findPair">): boolean {
  const { syncPolicy, template } = (base.owner && findPair(base.owner)?.head?.generated?.spec) ?? {};
  return hasCascade(base.manifest?.object) && !(syncPolicy?.preserveResourcesOnDeletion && !hasCascade(template));
}

/** Why a set holds back a deletion that looks like a mistake, as a clause. It then reports an error. */
export function findEmptyGeneratorKeepReason(
  member: FleetMember,
  { name, head }: MemberPair,
  rules: AppSetConfig,
): string | undefined {
  const set = head?.manifest?.object as ApplicationSet;
  if (
    !head?.generated ||
    !getSetPolicy(set, rules).deletes ||
    getAnnotation(set, ANNOTATIONS.allowEmpty)?.value === "true"
  )
    return undefined;
  const isEmpty = head.generated.applications.length === 0;
  const generator = findEmptyGenerator(member.manifest?.object as Application, head.generated, isEmpty);
  return generator
    ? `${generator} of the set ${name} gives nothing, and the set lacks ${ANNOTATIONS.allowEmpty}`
    : undefined;
}

function findSetKeepReason(
  member: FleetMember,
  parent: MemberPair,
  { rules, controller }: DeletionContext,
): string | undefined {
  const set = (parent.head ?? parent.base)?.manifest?.object as ApplicationSet;
  // Kubernetes deletes what a deleted set owns, unless the set's finalizer frees that first.
  const isKept = !getSetPolicy(set, rules).deletes && (parent.head || hasCascade(set));
  if (isKept) return `the policy of the set ${parent.name} deletes no Application`;
  return controller === "argocd" ? undefined : findEmptyGeneratorKeepReason(member, parent, rules);
}

/** Why a member that the work tree lacks stays until someone deletes it, as a clause. */
export function findDeletionKeepReason(
  member: FleetMember,
  context: DeletionContext,
  seen: readonly FleetMember[] = [],
): string | undefined {
  const parent = member.owner && context.findPair(member.owner);
  if (!member.owner || !parent) return `no Application or set declares ${seen.length > 0 ? member.name : "it"}`;
  if (parent.kind === "Folder")
    return `whatever deploys the folder ${parent.name} is not in this repository, and may not prune`;
  const isAbove = !parent.head && ![...seen, member].includes(member.owner);
  const inherited = isAbove ? findDeletionKeepReason(member.owner, context, [...seen, member]) : undefined;
  if (inherited) return inherited;
  if (parent.kind === "ApplicationSet") return findSetKeepReason(member, parent, context);
  const removal = context.findRemoval(parent, member);
  if (context.controller === "argocd" && removal?.underArgoCd) return undefined;
  return removal?.reason && `${parent.name} keeps ${seen.length > 0 ? member.name : "it"}, as ${removal.reason}`;
}

export function isDeletedByArgoCd(member: FleetMember, context: DeletionContext): boolean {
  return findDeletionKeepReason(member, { ...context, controller: "argocd" }) === undefined;
}

/** Warns of an Application that leaves its set for another owner. Under Argo CD, the set deletes it first. */
export function findLossOnLeavingSet({ base, head }: MemberPair, context: DeletionContext): PreviewFinding[] {
  if (!head || base?.owner?.kind !== "ApplicationSet" || formatOwner(base) === formatOwner(head)) return [];
  if (!isCascaded(base, context) || !isDeletedByArgoCd(base, context)) return [];
  const message = `${formatOwner(base)} deletes it, with its objects, before it is made again. To keep those, first merge preserveResourcesOnDeletion in that set.`;
  return [{ type: "data-loss", severity: "warning", onlyUnder: "argocd", message }];
}
