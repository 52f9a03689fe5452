/** What the controller will do with each Application once the work tree is merged. It has no I/O. */
import { ANNOTATIONS } from "../argo/api/names.ts";
import { isAutomated } from "../argo/api/operation.ts";
import { isApplicationOrSet } from "../argo/ownership.ts";
import type { AppSetConfig } from "../argo/settings/parameters.ts";
import { truncateList } from "../core/errors.ts";
import { formatRef } from "../core/identity.ts";
import { getText, toJson, withoutFields } from "../core/json.ts";
import { isBuiltInGroup, isWorkload } from "../core/kinds.ts";
import type { KubeObject } from "../core/object.ts";
import { type Redact, redactMessages } from "../core/redact.ts";
import type { Phase } from "../core/stage.ts";
import { SYNC_PHASES } from "../plan/desired/annotations.ts";
import { findDeadlocks, findMissingReferences, findSharedResources } from "./conflicts.ts";
import { type DeletionContext, findDeletionHold, findEmptyGeneratorHold, isCascaded } from "./deletion.ts";
import { normalize } from "./fields.ts";
import { formatOwner, type MemberPair } from "./fleet.ts";
import { createEntryTest, type EntryTest, predictUpdates, showDifference, toObjectId } from "./objects.ts";
import { type AppPair, type FindCluster, getClusterKey, indexClusters } from "./ownership.ts";
import { findPruneHold, predictRemovals } from "./removals.ts";
import type { ApplicationPreview, HookRun, ObjectChange, PreviewFinding } from "./report.ts";
import type { AppVersion } from "./version.ts";

export type ChangedFiles = Pick<ApplicationPreview, "files" | "encryptedFiles">;

export interface PredictionInput {
  /** The apps that the change reaches, and those that it may clash with. */
  readonly apps: readonly AppPair[];
  readonly members: readonly MemberPair[];
  readonly rules: AppSetConfig;
  /** The projects that the base has, and the work tree lacks. */
  readonly removedProjects: readonly string[];
  readonly changedFiles: ReadonlyMap<AppPair, ChangedFiles>;
  getRedactor(app: AppPair): Redact;
}

interface PredictionContext extends PredictionInput, DeletionContext {
  readonly findCluster: FindCluster;
  readonly hasOwnEntry: EntryTest;
}

type Outcome = Pick<ApplicationPreview, "objects" | "hooks" | "findings" | "waitsFor" | "cascades">;

/** The hooks that run something. The accounts and the settings that they come with are of no interest. */
function listHooks({ objects = [] }: AppVersion, due: readonly Phase[]): HookRun[] {
  const running = objects.filter(
    ({ placement, object, ref }) => placement.hook && (isWorkload(object) || !isBuiltInGroup(ref.group)),
  );
  return due.flatMap((phase) =>
    running.flatMap(({ ref, placement }) => (placement.phases.includes(phase) ? { ref, phase } : [])),
  );
}

function listRemovals(app: AppPair, context: PredictionContext): ObjectChange[] {
  const { base, head, member } = app;
  if (!base?.objects || !member.base || (head && !head.objects)) return [];
  const cluster = context.findCluster(app, base);
  if (!head) {
    const hold = isCascaded(member.base, context) ? undefined : "its Application has no finalizer that deletes it";
    const plain = base.objects.filter(({ placement }) => !placement.hook);
    return predictRemovals(plain, { app, version: base, cluster, operation: "Delete", hold });
  }
  const hasMoved = getClusterKey(app, base) !== getClusterKey(app, head);
  const declared = new Set(hasMoved ? [] : head.objects?.map(toObjectId));
  const undeclared = base.objects.filter((each) => !declared.has(toObjectId(each)));
  const hold = hasMoved
    ? `it is on ${base.destination.cluster}, which the app leaves`
    : findPruneHold(head.resolved, head.objects?.every(({ placement }) => placement.hook) ?? false);
  return predictRemovals(undeclared, { app, version: head, cluster, operation: "Prune", hold });
}

/** Says that an app's objects are not known, and whether that is the branch's doing. */
function describeUnrendered({ base, head, hasNewSources, hasNewDefinition }: AppPair): PreviewFinding[] {
  const { failure, manifest } = head ?? base ?? {};
  const origin = manifest?.origin;
  if (failure?.type === "broken" && head && base?.failure?.type !== "broken")
    return [{ type: "render-failed", severity: "failure", message: failure.message, origin }];
  const finding = { type: "not-rendered", severity: "warning", origin } as const;
  if (!hasNewSources && !hasNewDefinition) return [];
  if (failure) {
    const lead = failure.type === "broken" ? "It cannot be rendered on the base either. " : "";
    const remedy = failure.type === "needs-network" ? " With --fetch, that is fetched." : "";
    return [{ ...finding, message: (head ? lead : "") + failure.message + remedy }];
  }
  if (head?.objects && base && !base.objects)
    return [
      {
        ...finding,
        message:
          `It cannot be rendered on the base, so there is nothing to compare with. ${base.failure?.message ?? ""}`.trim(),
      },
    ];
  const isRefusedAsBefore = head && !head.objects && base && !base.objects;
  return isRefusedAsBefore ? [{ ...finding, message: "The controller refuses it, as it does on the base." }] : [];
}

/** What is wrong with an app by itself, and was not on the base. */
function findNewProblems(
  { base }: AppPair,
  head: AppVersion,
  { removedProjects }: PredictionContext,
): PreviewFinding[] {
  const problems = head.findProblems();
  const known = new Set(problems.length > 0 ? base?.findProblems().map(({ id }) => id) : []);
  const findings = problems.flatMap(({ id, ...finding }) => (known.has(id) ? [] : finding));
  const project = getText(head.application.spec, "project") ?? "";
  const message = `It is in the project ${project}, which this change removes.`;
  if (removedProjects.includes(project))
    findings.push({ type: "invalid", severity: "failure", message, origin: head.manifest.origin });
  return findings;
}

/** The failures that keep the controller from a sync that it would otherwise do. */
function findRefusals({ base }: AppPair, head: AppVersion, removals: readonly ObjectChange[]): PreviewFinding[] {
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
function findStalledSets({ member }: AppPair, { members, rules, findPair }: PredictionContext): PreviewFinding[] {
  return members.flatMap(({ base, head }): PreviewFinding[] => {
    const set = !head && base?.owner ? findPair(base.owner) : undefined;
    const hold = base && set && set.head?.owner === member.head ? findEmptyGeneratorHold(base, set, rules) : undefined;
    return hold ? [{ type: "invalid", severity: "failure", message: `Its sync waits in vain, since ${hold}.` }] : [];
  });
}

function describeRandom({ random }: AppPair, { destination }: AppVersion): PreviewFinding[] {
  const names = truncateList(random.map(({ ref }) => formatRef(ref, destination.namespace))).join(", ");
  const message = `The chart's random values in ${names} are left out. This sync draws them anew, unless the chart looks them up.`;
  return random.length > 0 ? [{ type: "note", severity: "note", message }] : [];
}

function predictSync(app: AppPair, head: AppVersion, context: PredictionContext, redact: Redact): Outcome {
  const { base } = app;
  const own = [...describeUnrendered(app), ...findNewProblems(app, head, context)];
  const manual = isAutomated(head.application) ? undefined : "it is synced by hand";
  const waitsFor = base || app.member.head?.owner ? manual : "no Application or set declares it";
  // With no base to compare with, there is no telling what changes, or whose doing a fault is.
  if (base && !base.objects && head.objects)
    return { objects: [], hooks: [], waitsFor, findings: own.map((each) => ({ ...each, severity: "warning" })) };
  if (!head.objects) return { objects: [], hooks: [], findings: own, waitsFor };
  const cluster = context.findCluster(app, head);
  const previous = base && getClusterKey(app, base) === getClusterKey(app, head) ? (base.objects ?? []) : [];
  const removals = context.listRemovals(app.member);
  const isPruning = removals.some(({ action, isHook }) => action === "prune" && !isHook);
  const updates = predictUpdates({ app, head, previous, cluster, redact, isPruning, hasOwnEntry: context.hasOwnEntry });
  const objects = [...updates.objects, ...removals];
  const isSynced = updates.objects.length > 0 || isPruning;
  const found = [
    ...updates.findings,
    ...findRefusals(app, head, removals),
    ...(objects.length > 0 ? findDeadlocks(app, head, cluster) : []),
    ...findSharedResources(app, head, cluster),
    ...findMissingReferences(head, cluster),
    ...(isSynced && head.objects.some(({ ref }) => isApplicationOrSet(ref)) ? findStalledSets(app, context) : []),
    ...(isSynced ? describeRandom(app, head) : []),
  ];
  const mayBeSynced = head.resolved?.automated?.prune && removals.some(({ action }) => action === "move");
  const due = isSynced || mayBeSynced ? listHooks(head, SYNC_PHASES) : [];
  const hooks = isSynced ? due : due.map((hook) => ({ ...hook, isUncertain: true }));
  return {
    objects,
    hooks,
    findings: [...own, ...found],
    waitsFor,
  };
}

function predictDeletion(app: AppPair, base: AppVersion, context: PredictionContext): Outcome {
  const member = app.member.base;
  return {
    objects: context.listRemovals(app.member),
    hooks: listHooks(base, ["PreDelete", "PostDelete"]),
    findings: describeUnrendered(app),
    waitsFor: member && findDeletionHold(member, context),
    cascades: member && isCascaded(member, context),
  };
}

/** An Application as its author wrote it, without what depends on where it was found. */
export function toDefinition({ application }: Pick<AppVersion, "application">): KubeObject {
  const derived = [
    ["metadata", "namespace"],
    ["metadata", "annotations", ANNOTATIONS.generatedBy],
  ];
  return normalize(withoutFields(application as KubeObject, derived));
}

function predictApplication(app: AppPair, context: PredictionContext): ApplicationPreview | undefined {
  const { name, base, head, member } = app;
  const version = head ?? base;
  if (!version) return undefined;
  const redact = context.getRedactor(app);
  const outcome = head ? predictSync(app, head, context, redact) : predictDeletion(app, version, context);
  const [previousOwner, owner] = [member.base, member.head ?? member.base].map((each) => each && formatOwner(each));
  const hasMoved =
    base &&
    head &&
    (getClusterKey(app, base) !== getClusterKey(app, head) ||
      base.destination.namespace !== head.destination.namespace);
  const preview: ApplicationPreview = {
    name,
    change: base && head ? "changed" : head ? "created" : "deleted",
    origin: version.manifest.origin,
    owner,
    destination: { ...version.destination, cluster: redact(version.destination.cluster) },
    ...(previousOwner && previousOwner !== owner && { previousOwner }),
    ...(hasMoved && { previousDestination: { ...base.destination, cluster: redact(base.destination.cluster) } }),
    fields: base && head ? showDifference(toDefinition(base), toDefinition(head), redact).fields : [],
    ...(context.changedFiles.get(app) ?? { files: [], encryptedFiles: [] }),
    ...outcome,
    findings: redactMessages([...new Map(outcome.findings.map((each) => [toJson(each), each])).values()], redact),
  };
  const { change, fields, objects, findings, encryptedFiles } = preview;
  const isAffected = [fields, objects, findings, encryptedFiles].some(({ length }) => length > 0);
  return isAffected || change !== "changed" || preview.previousOwner ? preview : undefined;
}

/** The preview of each app that the merge affects. */
export function predictApplications(input: PredictionInput): Map<AppPair, ApplicationPreview> {
  const byBase = new Map(input.members.map((pair) => [pair.base, pair]));
  const byMember = new Map(input.apps.map((app) => [app.member, app]));
  const removals = new Map<MemberPair, readonly ObjectChange[]>();
  const context: PredictionContext = {
    ...input,
    findCluster: indexClusters(input.apps),
    hasOwnEntry: createEntryTest(input.apps),
    findPair: (member) => byBase.get(member),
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
