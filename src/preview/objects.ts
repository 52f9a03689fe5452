/** What a sync will do to the objects that an Application declares. It has no I/O. */

import { APPLICATIONS } from "../argo/api/names.ts";
import { APPLICATION_WORDING } from "../argo/status/wording.ts";
import { formatRef, type ObjectRef, toKey, toKindKey } from "../core/identity.ts";
import { getIn, isFields, withoutFields } from "../core/json.ts";
import { findPodTemplatePath } from "../core/kinds.ts";
import { type KubeObject, locateField } from "../core/object.ts";
import type { Redact } from "../core/redact.ts";
import { findReferences, isConfiguration } from "../core/references.ts";
import { SENSITIVE_FIELDS } from "../core/sensitive-fields.ts";
import { findImmutableChanges } from "../plan/apply/immutable.ts";
import { findRecreationObstacle, isRunOnEverySync } from "../plan/apply/recreation.ts";
import type { DesiredObject } from "../plan/desired/objects.ts";
import { isExpiringJob } from "../plan/desired/skips.ts";
import { redactDifference, toDiffSides } from "../plan/diff/difference.ts";
import { canHookDelete } from "../plan/hazards/preflight.ts";
import { findEffects, findRestartNotices, isReloaded, type UpdateEffects } from "../plan/hazards/unapplied.ts";
import type { AppSnapshot } from "./app-snapshot.ts";
import { diffFields, normalize } from "./fields.ts";
import { type AppPair, type ClusterChange, toDeployed } from "./ownership.ts";
import type { FieldChange, ImageChange, ObjectChange, PreviewFinding } from "./report.ts";

/** A hook may share its name with a plain object. */
export const toObjectId = ({ key, placement }: DesiredObject): string => `${placement.hook} ${key}`;

/** Whether an object is an Application whose change has an entry of its own in the report. */
export type EntryTest = (ref: ObjectRef) => boolean;

export function createEntryTest(apps: Iterable<AppPair>): EntryTest {
  const redefined = [...apps].filter(({ hasNewDefinition }) => hasNewDefinition);
  const names = new Set(redefined.map(({ member }) => (member.head ?? member.base)?.name));
  return (ref) => toKindKey(ref) === toKindKey(APPLICATIONS) && names.has(ref.name);
}

/** How two versions of an object differ, with every secret value masked. With no `before`, it is the whole object. */
export function showDifference(before: KubeObject | undefined, after: KubeObject, redact: Redact) {
  const ref = { group: "", kind: after.kind, name: "" };
  const shown = redactDifference({ ref, action: "update", ...toDiffSides(before, after) }, redact);
  const fields = diffFields(shown.before, shown.after).map((field) => ({ ...field, path: redact(field.path) }));
  return { fields, object: shown.after };
}

function collectImages(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(collectImages);
  if (!isFields(value)) return [];
  return Object.entries(value).flatMap(([key, field]) =>
    key === "image" && typeof field === "string" ? field : collectImages(field),
  );
}

/** The images among some changes. They are found by their field's name, so those of an operator's objects are too. */
function findImageChanges(fields: readonly FieldChange[]): ImageChange[] {
  return fields.flatMap(({ path, before, after }): ImageChange[] => {
    const isImage = /\.image(?:Name)?$/.test(path) && [before, after].every((side) => typeof (side ?? "") === "string");
    if (isImage) return [{ before: before as string | undefined, after: after as string | undefined }];
    return [
      ...collectImages(before).map((each) => ({ before: each })),
      ...collectImages(after).map((each) => ({ after: each })),
    ];
  });
}

/** The kinds whose new template is only for pods that are made later. */
const KEEPS_PODS = ["batch/CronJob", "batch/Job", "apps/ReplicaSet", "ReplicationController"];

/** Whether a workload replaces its pods when its template changes. */
export function rollsOut({ ref, object, placement }: DesiredObject): boolean {
  const isIdle = getIn(object, "spec", "replicas") === 0 || getIn(object, "spec", "paused") === true;
  const isManual = getIn(object, "spec", "updateStrategy", "type") === "OnDelete";
  const isLasting = !placement.hook && !KEEPS_PODS.includes(toKindKey(ref));
  return isLasting && !isIdle && !isManual && findPodTemplatePath(object) !== undefined;
}

/** One declared object, with what the cluster has of it. */
interface Update {
  readonly declared: DesiredObject;
  readonly previous?: DesiredObject;
  readonly movedFrom?: string;
  readonly before?: KubeObject;
  readonly after: KubeObject;
  /** The fields that differ, with their real values. */
  readonly fields: readonly FieldChange[];
  readonly effects: UpdateEffects;
}

function toUpdate(declared: DesiredObject, previous: DesiredObject | undefined, movedFrom?: string): Update {
  const [before, after] = [previous && normalize(previous.object), normalize(declared.object)];
  const fields = before ? diffFields(withoutMark(before), withoutMark(after)) : [];
  const template = findPodTemplatePath(after);
  const replacesPods =
    template !== undefined && fields.some(({ path }) => path.startsWith(template.join(".") || "spec"));
  const effects = { ...findEffects(before ?? after, after), replacesPods: replacesPods || !before };
  return { declared, previous, movedFrom, before, after, fields, effects };
}

/** An object without the list of its sensitive fields, which is Fairlead's own. */
function withoutMark(object: KubeObject): KubeObject {
  const path = ["metadata", "annotations", SENSITIVE_FIELDS];
  return getIn(object, ...path) === undefined ? object : normalize(withoutFields(object, [path]));
}

export interface UpdateContext {
  readonly app: AppPair;
  readonly head: AppSnapshot;
  /** The app's objects on the base, if they are on the same cluster. */
  readonly previous: readonly DesiredObject[];
  readonly cluster: ClusterChange;
  readonly redact: Redact;
  /** Whether the app has something to prune, which starts a sync too. */
  readonly isPruning: boolean;
  readonly hasOwnEntry: EntryTest;
}

function listUpdates({ app, head, previous, cluster }: UpdateContext): Update[] {
  const own = new Map(previous.map((each) => [toObjectId(each), each]));
  return (head.objects ?? []).map((declared) => {
    const known = own.get(toObjectId(declared));
    if (known || declared.placement.hook) return toUpdate(declared, known);
    const staying = cluster.head.findOwners(declared.ref).map((each) => each.app);
    const previousOwner = cluster.base
      .findOwners(declared.ref)
      .find((each) => each.app !== app && !staying.includes(each.app));
    return toUpdate(declared, previousOwner?.declared, previousOwner?.app.name);
  });
}

/** Whether an object is made again for an immutable field, or else why that change fails. */
function judgeImmutable(
  { declared, previous, before, after }: Update,
  head: AppSnapshot,
): "recreate" | PreviewFinding | undefined {
  const changed = before && previous && !declared.placement.hook ? findImmutableChanges(before, after) : [];
  const [first] = changed;
  if (!previous || first === undefined) return undefined;
  if (isExpiringJob(previous) || isRunOnEverySync(declared) || canHookDelete(declared, head.objects ?? []))
    return "recreate";
  const remedy = findRecreationObstacle(declared, toDeployed(previous), {
    ...head.resolved?.options,
    wording: APPLICATION_WORDING,
  });
  if (!remedy) return "recreate";
  const isForced = declared.handling.Force === "true";
  const loss = isForced ? " With its Force=true, Argo CD deletes it with all that it holds, and makes it again." : "";
  const message = `${formatRef(declared.ref, head.destination.namespace)} cannot change ${changed.join(" or ")}, which is immutable. To go on, ${remedy}.${loss}`;
  return { type: "immutable-field", severity: "failure", message, origin: locateField(declared, first.split(".")) };
}

/** What a sync does to an object that is there already. */
interface UpdateOutcome {
  readonly isRecreated: boolean;
  readonly restarts?: "surely" | "perhaps";
  readonly movedFrom?: string;
  /** The fields that are shown. */
  readonly fields: readonly FieldChange[];
}

export function toUpdateChange(
  subject: Pick<ObjectChange, "ref" | "origin" | "isHook">,
  { isRecreated, restarts, movedFrom, fields }: UpdateOutcome,
): ObjectChange {
  const images = findImageChanges(fields);
  return {
    ...subject,
    action: isRecreated ? "recreate" : "update",
    ...(movedFrom && { movedFrom }),
    ...(restarts && { restarts: true }),
    ...(restarts === "perhaps" && { isRestartUncertain: true }),
    ...(images.length > 0 && { images }),
    fields,
  };
}

function describeUpdate(
  { declared, movedFrom, before, after }: Update,
  outcome: Pick<UpdateOutcome, "isRecreated" | "restarts">,
  { app, redact, hasOwnEntry }: UpdateContext,
): ObjectChange {
  const { ref, origin, placement } = declared;
  const subject = { ref, origin, ...(placement.hook && { isHook: true }) };
  const { fields, object } = hasOwnEntry(ref)
    ? { fields: [], object: undefined }
    : showDifference(before, after, (text) => redact(app.maskedTexts.get(text) ?? text));
  return before ? toUpdateChange(subject, { ...outcome, movedFrom, fields }) : { ...subject, action: "create", object };
}

const isWritten = ({ before, fields, movedFrom }: Update): boolean =>
  !before || fields.length > 0 || movedFrom !== undefined;

/** The workloads whose pod template has a random value, which any sync of the app may draw anew. */
function findRedrawn(updates: readonly Update[], { app, isPruning }: UpdateContext): Set<DesiredObject> {
  const toId = ({ kind, name }: ObjectRef): string => `${kind}/${name}`;
  const random = new Set(app.random.flatMap(({ ref, isInPodTemplate }) => (isInPodTemplate ? toId(ref) : [])));
  const synced = isPruning || updates.some(isWritten) ? updates.map(({ declared }) => declared) : [];
  return new Set(synced.filter((declared) => random.has(toId(declared.ref)) && rollsOut(declared)));
}

/** The objects that are created or changed, and what will go wrong with them. */
export function predictUpdates(context: UpdateContext): { objects: ObjectChange[]; findings: PreviewFinding[] } {
  const updates = listUpdates(context);
  const redrawn = findRedrawn(updates, context);
  const changedConfig = new Set(
    updates.flatMap(({ declared: { ref, key }, effects }) =>
      isConfiguration(ref) && effects.changedKeys.length > 0 ? key : [],
    ),
  );
  const findings: PreviewFinding[] = [];
  const objects = updates.flatMap((update) => {
    const { declared, before, fields, effects } = update;
    const readsChangedConfig = () => findReferences(declared.object).some(({ to }) => changedConfig.has(toKey(to)));
    const verdict = fields.length > 0 ? judgeImmutable(update, context.head) : undefined;
    if (typeof verdict === "object") findings.push(verdict);
    const isRecreated = verdict === "recreate";
    const isReplaced = isRecreated || effects.replacesPods || (isReloaded(declared.object) && readsChangedConfig());
    const canRestart = before !== undefined && typeof verdict !== "object" && rollsOut(declared);
    const likelihood = isReplaced ? "surely" : redrawn.has(declared) ? "perhaps" : undefined;
    const restarts = canRestart ? likelihood : undefined;
    return isWritten(update) || restarts ? describeUpdate(update, { isRecreated, restarts }, context) : [];
  });
  const toEffects = ({ declared, effects }: Update) =>
    [declared, { ...effects, replacesPods: effects.replacesPods || redrawn.has(declared) }] as const;
  const stale = findRestartNotices(new Map(updates.map(toEffects)));
  findings.push(...stale.map(({ message }): PreviewFinding => ({ type: "note", severity: "note", message })));
  return { objects, findings };
}
