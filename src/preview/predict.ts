/** What the controller will do with each Application once the work tree is merged. It has no I/O. */

import { ANNOTATIONS } from "../argo/api/names.ts";
import { isApplicationOrSet } from "../argo/ownership.ts";
import type { AppSetConfig } from "../argo/settings/parameters.ts";
import { groupBy, memoize } from "../core/collections.ts";
import { formatRefs, toKey } from "../core/identity.ts";
import { getText, toJson, withoutFields } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import { type Redact, redactMessages } from "../core/redact.ts";
import { SYNC_PHASES } from "../plan/desired/annotations.ts";
import type { AppSnapshot } from "./app-snapshot.ts";
import { findDeadlocks, findSharedResources } from "./conflicts.ts";
import { findLostClaims } from "./controllers.ts";
import {
  type DeletionContext,
  findDeletionKeepReason,
  findEmptyGeneratorKeepReason,
  findLossOnLeavingSet,
  isCascaded,
  isDeletedByArgoCd,
} from "./deletion.ts";
import { normalize } from "./fields.ts";
import { type FleetMember, formatOwner, type MemberPair } from "./fleet.ts";
import { createEntryTest, type EntryTest, predictUpdates, showDifference, toObjectId } from "./objects.ts";
import { type AppPair, type ClusterChange, type FindCluster, getClusterKey, indexClusters } from "./ownership.ts";
import { type FindRemoval, findMissingReferences, findUnseenUsers, type UnseenApps } from "./references.ts";
import { findCascadeKeepReason, findPruneKeepReason, predictRemovals } from "./removals.ts";
import type { ApplicationPreview, ObjectChange, PreviewFinding } from "./report.ts";
import { findManualReason, listHooks } from "./sync.ts";
import { describeUnrendered } from "./unrendered.ts";

export type ChangedFiles = Pick<ApplicationPreview, "files" | "encryptedFiles">;

export interface PredictionInput {
  /** The apps that the change reaches, and those that it may clash with. */
  readonly apps: readonly AppPair[];
  readonly members: readonly MemberPair[];
  readonly rules: AppSetConfig;
  /** The projects that the base has, and the work tree lacks. */
  readonly removedProjects: readonly string[];
  /** The projects that only the work tree's apps name, and that it does not declare as it does all others. */
  readonly undeclaredProjects: readonly string[];
  readonly scope?: UnseenApps["scope"];
  readonly changedFiles: ReadonlyMap<AppPair, ChangedFiles>;
  getRedactor(app: AppPair): Redact;
}

interface Orphan {
  readonly member: FleetMember;
  readonly owner: MemberPair;
}

interface PredictionContext extends PredictionInput, DeletionContext, UnseenApps {
  readonly findCluster: FindCluster;
  readonly hasOwnEntry: EntryTest;
  /** The members that the work tree lacks, by what declares their owner there. */
  readonly orphans: ReadonlyMap<FleetMember, readonly Orphan[]>;
  /** What an Application's sync or deletion does to the objects that it no longer declares. */
  listRemovals(member: MemberPair): readonly ObjectChange[];
}

type Outcome = Pick<
  ApplicationPreview,
  "objects" | "hooks" | "findings" | "manualReason" | "isKeptOnlyByFairlead" | "cascades"
>;

function listRemovals(app: AppPair, context: PredictionContext): ObjectChange[] {
  const { base, head, member } = app;
  if (!base?.objects || !member.base || (head && !head.objects)) return [];
  const cluster = context.findCluster(app, base);
  if (!head) {
    const keepReason = findCascadeKeepReason(isCascaded(member.base, context));
    const plain = base.objects.filter(({ placement }) => !placement.hook);
    return predictRemovals(plain, { app, snapshot: base, cluster, operation: "Delete", keepReason });
  }
  const hasMoved = getClusterKey(app, base) !== getClusterKey(app, head);
  const declared = new Set(hasMoved ? [] : head.objects?.map(toObjectId));
  const undeclared = base.objects.filter((each) => !declared.has(toObjectId(each)));
  const keepReason = hasMoved
    ? `it is on ${base.destination.cluster}, which the app leaves`
    : findPruneKeepReason(head.resolved, head.objects?.every(({ placement }) => placement.hook) ?? false);
  return predictRemovals(undeclared, { app, snapshot: head, cluster, operation: "Prune", keepReason });
}

function createRemovalFinder({ base }: ClusterChange, context: PredictionContext): FindRemoval {
  return (ref) => {
    const [owner] = base.findOwners(ref);
    const change = owner && context.listRemovals(owner.app.member).find((each) => toKey(each.ref) === toKey(ref));
    return change && { app: owner.app.name, change };
  };
}

/** What else may be lost with the objects that an app no longer declares. */
function findRemovalRisks(app: AppPair, context: PredictionContext): PreviewFinding[] {
  const { objects = [], destination } = app.base ?? {};
  const removals = context.listRemovals(app.member);
  return [
    ...findLostClaims(removals, objects, destination?.namespace ?? ""),
    ...findLossOnLeavingSet(app.member, context),
    ...findUnseenUsers(app, removals, context),
  ];
}

/** What is wrong with an app by itself, and was not on the base. */
function findNewProblems(
  { base }: AppPair,
  head: AppSnapshot,
  { removedProjects, undeclaredProjects }: PredictionContext,
): PreviewFinding[] {
  const problems = head.findProblems();
  const known = new Set(problems.length > 0 ? base?.findProblems().map(({ id }) => id) : []);
  const findings = problems.flatMap(({ id, ...finding }) => (known.has(id) ? [] : finding));
  const project = getText(head.application.spec, "project") ?? "";
  const { origin } = head.manifest;
  const removed = `It is in the project ${project}, which this change removes.`;
  if (removedProjects.includes(project))
    findings.push({ type: "invalid", severity: "failure", message: removed, origin });
  const undeclared = `It is in the project ${project}, which this repository does not declare, as it does the others. Unless that is made elsewhere, the controller refuses the app.`;
  if (undeclaredProjects.includes(project))
    findings.push({ type: "invalid", severity: "warning", message: undeclared, origin });
  return findings;
}

/** The failures that keep the controller from a sync that it would otherwise do. */
function findSyncBlockers({ base }: AppPair, head: AppSnapshot, removals: readonly ObjectChange[]): PreviewFinding[] {
  const { resolved, objects = [], rendered } = head;
  const { prune, allowEmpty } = resolved?.automated ?? {};
  const isEmptied =
    removals.some(({ action, isHook }) => action !== "move" && !isHook) &&
    objects.every(({ placement }) => placement.hook);
  const damaged =
    rendered?.output?.unparsed?.filter((file) => base?.objects?.some(({ origin }) => origin.file === file)) ?? [];
  const findings = damaged.map(
    (file): PreviewFinding => ({
      type: "render-failed",
      severity: "failure",
      message: `${file} had objects, and is no longer valid YAML.`,
      origin: { file },
    }),
  );
  const message = "The sources declare no object, so a sync would prune them all. If that is meant, set allowEmpty.";
  return isEmptied && prune && !allowEmpty
    ? [...findings, { type: "invalid", severity: "failure", message }]
    : findings;
}

/** A sync waits for the sets that it declares, and fails with one that reports an error. */
function findStalledSets({ member: { head } }: AppPair, { orphans, rules }: PredictionContext): PreviewFinding[] {
  return ((head && orphans.get(head)) ?? []).flatMap(({ member, owner }): PreviewFinding[] => {
    const keepReason = findEmptyGeneratorKeepReason(member, owner, rules);
    return keepReason
      ? [
          {
            type: "invalid",
            severity: "failure",
            onlyUnder: "fairlead",
            message: `Its sync waits in vain, since ${keepReason}.`,
          },
        ]
      : [];
  });
}

function describeRandom({ random }: AppPair, { destination }: AppSnapshot): PreviewFinding[] {
  const names = formatRefs(
    random.map(({ ref }) => ref),
    destination.namespace,
  );
  const message = `The chart's random values in ${names} are left out. This sync draws them anew, unless the chart looks them up.`;
  return random.length > 0 ? [{ type: "note", severity: "note", message }] : [];
}

function predictSync(app: AppPair, head: AppSnapshot, context: PredictionContext, redact: Redact): Outcome {
  const { base } = app;
  const hasNewCiphertexts = (context.changedFiles.get(app)?.encryptedFiles.length ?? 0) > 0;
  const own = [...describeUnrendered(app, hasNewCiphertexts), ...findNewProblems(app, head, context)];
  const manual = findManualReason(head.application);
  const manualReason = base || app.member.head?.owner ? manual : "no Application or set declares it";
  // With no base to compare with, there is no telling what changes, or whose doing a fault is.
  if (base && !base.objects && head.objects)
    return { objects: [], hooks: [], manualReason, findings: own.map((each) => ({ ...each, severity: "warning" })) };
  if (!head.objects) return { objects: [], hooks: [], findings: own, manualReason };
  const cluster = context.findCluster(app, head);
  const previous = base && getClusterKey(app, base) === getClusterKey(app, head) ? (base.objects ?? []) : [];
  const removals = context.listRemovals(app.member);
  const isPruning = removals.some(({ action, isHook }) => action === "prune" && !isHook);
  const updates = predictUpdates({ app, head, previous, cluster, redact, isPruning, hasOwnEntry: context.hasOwnEntry });
  const objects = [...updates.objects, ...removals];
  const isSynced = updates.objects.length > 0 || isPruning;
  const found = [
    ...updates.findings,
    ...findSyncBlockers(app, head, removals),
    ...(objects.length > 0 ? findDeadlocks(app, head, cluster) : []),
    ...findSharedResources(app, head, cluster),
    ...findMissingReferences(app, head, cluster, createRemovalFinder(cluster, context)),
    ...findRemovalRisks(app, context),
    ...(isSynced && head.objects.some(({ ref }) => isApplicationOrSet(ref)) ? findStalledSets(app, context) : []),
    ...(isSynced ? describeRandom(app, head) : []),
  ];
  const mayBeSynced = head.resolved?.automated?.prune && removals.some(({ action }) => action === "move");
  const due = isSynced || mayBeSynced ? listHooks(head.objects, SYNC_PHASES) : [];
  const hooks = isSynced ? due : due.map((hook) => ({ ...hook, isUncertain: true }));
  return {
    objects,
    hooks,
    findings: [...own, ...found],
    manualReason,
  };
}

function predictDeletion(app: AppPair, base: AppSnapshot, context: PredictionContext): Outcome {
  const member = app.member.base;
  const manualReason = member && findDeletionKeepReason(member, context);
  return {
    objects: context.listRemovals(app.member),
    hooks: listHooks(base.objects ?? [], ["PreDelete", "PostDelete"]),
    findings: [...describeUnrendered(app, false), ...findRemovalRisks(app, context)],
    manualReason,
    ...(manualReason && isDeletedByArgoCd(member, context) && { isKeptOnlyByFairlead: true }),
    cascades: member && isCascaded(member, context),
  };
}

/** An Application as its author wrote it, without what depends on where it was found. */
export function toDefinition({ application }: Pick<AppSnapshot, "application">): KubeObject {
  const derived = [
    ["metadata", "namespace"],
    ["metadata", "annotations", ANNOTATIONS.generatedBy],
  ];
  return normalize(withoutFields(application as KubeObject, derived));
}

/** An app that the controller refuses has no resolved cluster, so the same words count as the same one. */
function isOnOtherCluster(app: AppPair, base: AppSnapshot, head: AppSnapshot): boolean {
  if (base.resolved && head.resolved) return getClusterKey(app, base) !== getClusterKey(app, head);
  return base.destination.cluster !== head.destination.cluster;
}

function predictApplication(app: AppPair, context: PredictionContext): ApplicationPreview | undefined {
  const { name, base, head, member } = app;
  const snapshot = head ?? base;
  if (!snapshot) return undefined;
  const redact = context.getRedactor(app);
  const outcome = head ? predictSync(app, head, context, redact) : predictDeletion(app, snapshot, context);
  const [previousOwner, owner] = [member.base, member.head ?? member.base].map((each) => each && formatOwner(each));
  const hasMoved =
    base && head && (isOnOtherCluster(app, base, head) || base.destination.namespace !== head.destination.namespace);
  const preview: ApplicationPreview = {
    name,
    change: base && head ? "changed" : head ? "created" : "deleted",
    origin: snapshot.manifest.origin,
    owner,
    destination: { ...snapshot.destination, cluster: redact(snapshot.destination.cluster) },
    ...(previousOwner && previousOwner !== owner && { previousOwner }),
    ...(hasMoved && { previousDestination: { ...base.destination, cluster: redact(base.destination.cluster) } }),
    fields: base && head ? showDifference(toDefinition(base), toDefinition(head), redact).fields : [],
    ...(context.changedFiles.get(app) ?? { files: [], encryptedFiles: [] }),
    ...outcome,
    findings: redactMessages([...new Map(outcome.findings.map((each) => [toJson(each), each])).values()], redact),
  };
  return isAffected(preview) ? preview : undefined;
}

export function isAffected({ change, previousOwner, fields, objects, findings, encryptedFiles }: ApplicationPreview) {
  const hasContent = [fields, objects, findings, encryptedFiles].some(({ length }) => length > 0);
  return hasContent || change !== "changed" || previousOwner !== undefined;
}

/** The preview of each app that the merge affects. */
export function predictApplications(input: PredictionInput): Map<AppPair, ApplicationPreview> {
  const byBase = new Map(input.members.map((pair) => [pair.base, pair]));
  const byMember = new Map(input.apps.map((app) => [app.member, app]));
  const removals = new Map<MemberPair, readonly ObjectChange[]>();
  const removalsByName = new Map<MemberPair, ReadonlyMap<string, readonly ObjectChange[]>>();
  const orphans = input.members.flatMap(({ base, head }) => {
    const owner = !head && base?.owner ? byBase.get(base.owner) : undefined;
    return base && owner ? { member: base, owner } : [];
  });
  const context: PredictionContext = {
    ...input,
    unrendered: input.apps.filter(({ base, head }) => head && !head.objects && !base?.objects),
    findCluster: indexClusters(input.apps),
    hasOwnEntry: createEntryTest(input.apps),
    findPair: (member) => byBase.get(member),
    orphans: groupBy(orphans, ({ owner }) => owner.head?.owner),
    findRemoval(parent, { kind, name }) {
      const index = () => groupBy(context.listRemovals(parent), ({ ref }) => `${ref.kind}/${ref.name}`);
      return memoize(removalsByName, parent, index).get(`${kind}/${name}`)?.[0];
    },
    listRemovals(member) {
      const app = byMember.get(member);
      if (app && !removals.has(member)) removals.set(member, listRemovals(app, context));
      return removals.get(member) ?? [];
    },
  };
  return new Map(
    input.apps.flatMap((app) => {
      const preview = predictApplication(app, context);
      return preview ? [[app, preview] as const] : [];
    }),
  );
}
