/** Plans the writes and deletions that make a set's Applications as it says. */

import { groupBy } from "../../core/collections.ts";
import { truncateList } from "../../core/errors.ts";
import { toJson } from "../../core/json.ts";
import { getAnnotation } from "../../core/object.ts";
import { getTargetRevision } from "../../core/revision.ts";
import type { Ignorer } from "../../plan/diff/ignore/rules.ts";
import { toRepoIdentity } from "../../source/url.ts";
import { type Application, getRevisions, getSources } from "../api/application.ts";
import { ANNOTATIONS, getForeignFinalizers, isCascading } from "../api/names.ts";
import type { SourceCommit } from "../api/progress.ts";
import { parseApplicationStatus } from "../api/schema.ts";
import type { PruneHold } from "../handover/holds.ts";
import { hasInvalidSpec } from "../ownership.ts";
import type { AppSetConfig } from "../settings/parameters.ts";
import type { GeneratedSet, InvalidApplication } from "./generate.ts";
import { findEmptyGenerator, hasLostPullRequest } from "./generators/lineage.ts";
import {
  getController,
  getSetPolicy,
  isClaimed,
  isControlledBy,
  isOwnedBy,
  mergeGenerated,
  pickManagedFields,
  withClaim,
  withController,
  withMetadata,
  withoutCascade,
  withoutOwner,
  withSelfReference,
} from "./ownership.ts";
import { withStep } from "./rolling-sync.ts";
import type { ApplicationSet } from "./spec.ts";

/**
 * Whether an Application's status lists the objects that it could take over from an obsolete one, which are spared only
 * then. One that could be compared once counts as `declared` when it no longer can, or a single broken app would hold
 * up every deletion.
 */
export function getHandoverState(
  member: Application,
  commits: readonly SourceCommit[],
): "declared" | "pending" | "stuck" {
  const status = parseApplicationStatus(member.status);
  const { sync, resources = [] } = status;
  if (hasInvalidSpec(status)) return "stuck";
  if (!sync?.status) return "pending";
  if (sync.status === "Unknown") return resources.length > 0 ? "declared" : "stuck";
  const compared = getRevisions(sync);
  const isBehind = getSources(sync.comparedTo).some(({ repoURL = "", ...source }, index) =>
    commits.some(
      (commit) =>
        commit.id !== compared[index] &&
        commit.revision === getTargetRevision(source) &&
        toRepoIdentity(commit.repoURL) === toRepoIdentity(repoURL),
    ),
  );
  return isBehind ? "pending" : "declared";
}

export interface AppSetInput {
  readonly set: ApplicationSet;
  readonly rules: AppSetConfig;
  readonly generation: GeneratedSet;
  readonly commits: readonly SourceCommit[];
  /** Every Application of the set's namespace, by name. */
  readonly live: ReadonlyMap<string, Application>;
  readonly ignorer: Ignorer;
  /** Whether a parent Application declares this one itself, and whether the set's own parent has dropped the set. */
  isDeclaredByApplication(application: Application): boolean;
  readonly isObsolete?: boolean;
  /** What other sets and Applications have against deleting these just now. */
  findHolds(obsolete: readonly Application[]): readonly PruneHold[];
}

export interface ApplicationWrite {
  readonly wanted: Application;
  /** The Application as the cluster has it. Undefined for a creation. */
  readonly live?: Application;
}

export interface AppSetChanges {
  readonly writes: readonly ApplicationWrite[];
  readonly deletions: readonly Application[];
  /** Whether those are of pull requests that are no longer listed. No commit has then moved their objects. */
  readonly areOfLostPullRequests?: boolean;
  /** The names of the set's Applications that it no longer generates, whether or not they are deleted. */
  readonly obsolete: readonly string[];
  /** Whether the objects of those that are deleted stay, whatever finalizers they have. */
  readonly keepsObjects: boolean;
  readonly invalid: readonly InvalidApplication[];
  /** The Applications that another set has, and that this one takes when they are let go. */
  readonly claims: readonly InvalidApplication[];
  /**
   * Sentences on obsolete Applications that are kept: until someone acts, or only until the new Applications have
   * started.
   */
  readonly withheld?: string;
  readonly postponed?: string;
}

/** The input without the Applications that a parent declares in place of a set that it has dropped. */
function withoutCeded(input: AppSetInput): AppSetInput {
  const { generation, isObsolete, isDeclaredByApplication } = input;
  if (!isObsolete) return input;
  const applications = generation.applications.filter((each) => !isDeclaredByApplication(each));
  return { ...input, generation: { ...generation, applications } };
}

export function planAppSetChanges(given: AppSetInput): AppSetChanges {
  const input = withoutCeded(given);
  const { set, generation, live } = input;
  const { syncPolicy, template } = generation.spec;
  const preserves = Boolean(syncPolicy?.preserveResourcesOnDeletion);
  const keepsObjects = preserves && !template.metadata?.finalizers?.some(isCascading);
  const wanted = new Map<string, Application>();
  const invalid = [...generation.invalid];
  const claims: InvalidApplication[] = [];
  for (const generated of generation.applications) {
    const { name } = generated.metadata;
    const found = live.get(name);
    const owner = found && !isControlledBy(set, found) ? getController(found) : undefined;
    if (!found) wanted.set(name, withController(generated, set));
    else if (!owner) {
      const member = withController(withStep(applyUpdatePolicy(found, generated, input), set), set);
      // No policy holds this back: whoever sets it is about to delete something.
      wanted.set(
        name,
        preserves && !generated.metadata.finalizers?.some(isCascading) ? withoutCascade(member) : member,
      );
    } else {
      const isOfSet = owner.kind === set.kind;
      wanted.set(name, isOfSet ? withClaim(found, set) : found);
      const message = `The Application ${name} belongs to ${owner.kind} ${owner.name}.`;
      (isOfSet ? claims : invalid).push({ name, message });
    }
  }
  const deletionPlan = planDeletions(input);
  const deleted = new Set(deletionPlan.deletions);
  for (const [name, other] of live) {
    if (wanted.has(name) || deleted.has(other) || !isOwnedBy(set, other)) continue;
    if (!isControlledBy(set, other) || isHandedOver(other, input)) wanted.set(name, withoutOwner(other, set));
    else if (keepsObjects) wanted.set(name, withoutCascade(other));
  }
  const mustOutliveSet = !getSetPolicy(set, input.rules).deletes && set.metadata.finalizers?.some(isCascading) === true;
  const writes = [...wanted].flatMap(([name, each]) => {
    const isOwn = isControlledBy(set, each);
    return planWrite(isOwn ? withSelfReference(each, mustOutliveSet) : each, live.get(name));
  });
  const names = listNames(generation);
  const obsolete = [...live].flatMap(([name, each]) => (isControlledBy(set, each) && !names.has(name) ? name : []));
  return { writes, invalid, claims, keepsObjects, obsolete, ...deletionPlan };
}

/** An Application as it has to be stored before it is deleted. */
export function prepareDeletion(obsoleteApp: Application, { keepsObjects, areOfLostPullRequests }: AppSetChanges) {
  const { finalizers = [], annotations } = obsoleteApp.metadata;
  const foreign = getForeignFinalizers(finalizers);
  if (foreign.length === finalizers.length) return obsoleteApp;
  if (keepsObjects) return withMetadata(obsoleteApp, { finalizers: foreign });
  return areOfLostPullRequests && !annotations?.[ANNOTATIONS.pullRequestGone]
    ? withMetadata(obsoleteApp, { annotations: { ...annotations, [ANNOTATIONS.pullRequestGone]: "true" } })
    : obsoleteApp;
}

function planWrite(wanted: Application, live: Application | undefined): ApplicationWrite[] {
  if (!live) return [{ wanted }];
  // One that is going is made again once it has gone.
  return live.metadata.deletionTimestamp || toJson(pickManagedFields(wanted)) === toJson(pickManagedFields(live))
    ? []
    : [{ wanted, live }];
}

function applyUpdatePolicy(
  live: Application,
  generated: Application,
  { set, rules, generation, ignorer }: AppSetInput,
): Application {
  const { labels = [], annotations = [] } = generation.spec.preservedFields ?? {};
  const preserved = {
    labels: [...labels, ...rules.preserved.labels],
    annotations: [...annotations, ...rules.preserved.annotations],
  };
  return getSetPolicy(set, rules).updates ? mergeGenerated(live, generated, preserved, ignorer) : live;
}

/** Whether an owned Application that is no longer generated is one that another set has claimed, or a parent declares. */
function isHandedOver(member: Application, { set, generation, isDeclaredByApplication }: AppSetInput): boolean {
  return (
    (isClaimed(member, set) || isDeclaredByApplication(member)) &&
    !generation.invalid.some(({ name }) => name === member.metadata.name)
  );
}

type DeletionPlan = Pick<AppSetChanges, "deletions" | "areOfLostPullRequests" | "withheld" | "postponed">;

function listNames({ applications, invalid }: GeneratedSet): Set<string> {
  return new Set([...applications.map(({ metadata }) => metadata.name), ...invalid.map(({ name }) => name)]);
}

function planDeletions(input: AppSetInput): DeletionPlan {
  const { set, rules, generation, live } = input;
  const names = listNames(generation);
  const members = [...live.values()].filter((each) => isControlledBy(set, each) && !each.metadata.deletionTimestamp);
  const obsolete = members
    .filter(({ metadata }) => !names.has(metadata.name))
    .filter((each) => !isHandedOver(each, input));
  if (obsolete.length === 0 || !getSetPolicy(set, rules).deletes) return { deletions: [] };

  // A new name may be an obsolete app's next one, and a commit may have moved its objects to any other.
  const present = new Set(members.map(({ metadata }) => metadata.name));
  const absent = [...names].filter((name) => !present.has(name));
  const remaining = members.filter(({ metadata }) => names.has(metadata.name));
  const byState = groupBy(remaining, (each) => getHandoverState(each, input.commits));
  const [stuck, pending] = [byState.get("stuck"), byState.get("pending")];
  // Anyone may open a pull request that is broken, and that must not keep the environments of those that have closed.
  const lost = obsolete.filter((each) => hasLostPullRequest(each, generation));
  if (lost.length > 0 && !pending)
    return postponeFor(
      { deletions: lost, areOfLostPullRequests: true },
      input.findHolds(lost).find(({ isPending }) => isPending),
    );
  if (absent.length > 0) {
    const going = absent.flatMap((name) => (live.get(name)?.metadata.deletionTimestamp ? name : []));
    const again = going.length > 0 ? ` First the deletion of ${formatNames(going)} must end.` : "";
    return { deletions: [], postponed: `Until ${formatNames(absent)} can be made, ${describeKept(obsolete)}.${again}` };
  }
  const until = (unknown: readonly Application[]): string =>
    `Until the objects of ${formatApplications(unknown)} are known, ${describeKept(obsolete)}, since they may be the same.`;
  if (stuck)
    return {
      deletions: [],
      withheld: `${until(stuck)} Mend that, or delete ${formatApplications(obsolete)} yourself.`,
    };
  if (pending) return { deletions: [], postponed: until(pending) };
  const plan = withholdIfGeneratorEmpty(obsolete, names.size === 0, input);
  return postponeFor(plan, plan.deletions.length > 0 ? input.findHolds(plan.deletions)[0] : undefined);
}

function postponeFor(plan: DeletionPlan, hold: PruneHold | undefined): DeletionPlan {
  return hold
    ? { ...plan, deletions: [], postponed: `For now, ${describeKept(plan.deletions)}: ${hold.reason}.` }
    : plan;
}

/**
 * Holds back the deletions that an empty generator would cause. A generator that gives nothing is far more often a
 * mistake than a wish to delete all that it gave.
 */
function withholdIfGeneratorEmpty(
  obsolete: readonly Application[],
  isEmpty: boolean,
  { set, generation }: AppSetInput,
): DeletionPlan {
  if (getAnnotation(set, ANNOTATIONS.allowEmpty)?.value === "true") return { deletions: obsolete };
  const findCause = (obsoleteApp: Application): string | undefined =>
    findEmptyGenerator(obsoleteApp, generation, isEmpty);
  const held = obsolete.filter(findCause);
  const deletions = obsolete.filter((obsoleteApp) => !findCause(obsoleteApp));
  if (held.length === 0) return { deletions };
  const causes = formatNames([...new Set(held.flatMap((obsoleteApp) => findCause(obsoleteApp) ?? []))]);
  const remedy = `If that is meant, delete ${held.length > 1 ? "them" : "it"}, or annotate the set with ${ANNOTATIONS.allowEmpty}: "true"`;
  return {
    deletions,
    withheld: `${causes} gives nothing, so ${describeKept(held)}, as ${held.length > 1 ? "they" : "it"} may have come from there. ${remedy}.`,
  };
}

function formatNames(names: readonly string[]): string {
  return truncateList(names.toSorted()).join(", ");
}

function formatApplications(applications: readonly Application[]): string {
  return formatNames(applications.map(({ metadata }) => metadata.name));
}

function describeKept(obsolete: readonly Application[]): string {
  const names = formatApplications(obsolete);
  return obsolete.length > 1 ? `the Applications ${names} are not deleted` : `the Application ${names} is not deleted`;
}
