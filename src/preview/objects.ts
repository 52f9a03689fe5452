/** What a sync will do to the objects that an Application declares. It has no I/O. */

import { APPLICATIONS } from "../argo/api/names.ts";
import { isApplicationOrSet } from "../argo/ownership.ts";
import { APPLICATION_WORDING } from "../argo/status/wording.ts";
import { formatRef, toKey, toKindKey } from "../core/identity.ts";
import { getIn, isFields } from "../core/json.ts";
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
import { diffFields, normalize } from "./fields.ts";
import { type AppPair, type ClusterChange, toDeployed } from "./ownership.ts";
import type { FieldChange, ImageChange, ObjectChange, PreviewFinding } from "./report.ts";
import type { AppVersion } from "./version.ts";

/** A hook may share its name with a plain object. */
export const toObjectId = ({ key, placement }: DesiredObject): string => `${placement.hook} ${key}`;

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
export function findImageChanges(fields: readonly FieldChange[]): ImageChange[] {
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
  const fields = before ? diffFields(before, after).filter((each) => !isOnlyMark(each)) : [];
  const template = findPodTemplatePath(after);
  const replacesPods =
    template !== undefined && fields.some(({ path }) => path.startsWith(template.join(".") || "spec"));
  const effects = { ...findEffects(before ?? after, after), replacesPods: replacesPods || !before };
  return { declared, previous, movedFrom, before, after, fields, effects };
}

/** Whether only the list of an object's sensitive fields differs, which is Fairlead's own. */
function isOnlyMark({ path }: FieldChange): boolean {
  return path.includes(SENSITIVE_FIELDS);
}

export interface UpdateContext {
  readonly app: AppPair;
  readonly head: AppVersion;
  /** The app's objects on the base, if they are on the same cluster. */
  readonly previous: readonly DesiredObject[];
  readonly cluster: ClusterChange;
  readonly redact: Redact;
}

function listUpdates({ app, head, previous, cluster }: UpdateContext): Update[] {
  const own = new Map(previous.map((each) => [toObjectId(each), each]));
  return (head.objects ?? []).map((declared) => {
    const known = own.get(toObjectId(declared));
    if (known || declared.placement.hook) return toUpdate(declared, known);
    const staying = cluster.head.findOwners(declared.ref).map((each) => each.app);
    const giver = cluster.base.findOwners(declared.ref).find((each) => each.app !== app && !staying.includes(each.app));
    return toUpdate(declared, giver?.declared, giver?.app.name);
  });
}

/** Whether an object is made again for an immutable field, or else why that change fails. */
function judgeImmutable(
  { declared, previous, before, after }: Update,
  head: AppVersion,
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
  const message = `${formatRef(declared.ref, head.destination.namespace)} cannot change ${changed.join(" or ")}, which is immutable. To go on, ${remedy}.`;
  return { type: "immutable-field", severity: "failure", message, origin: locateField(declared, first.split(".")) };
}

function describeUpdate(update: Update, isRecreated: boolean, isRestarted: boolean, redact: Redact): ObjectChange {
  const { declared, movedFrom, before, after } = update;
  const { ref, origin, placement } = declared;
  const common = { ref, origin, ...(placement.hook && { isHook: true }) };
  // An Application has an entry of its own in the report.
  const isShownElsewhere = isApplicationOrSet(ref) && ref.kind === APPLICATIONS.kind;
  const { fields, object } = isShownElsewhere
    ? { fields: [], object: undefined }
    : showDifference(before, after, redact);
  if (!before) return { ...common, action: "create", object };
  const images = findImageChanges(fields);
  return {
    ...common,
    action: isRecreated ? "recreate" : "update",
    ...(movedFrom && { movedFrom }),
    ...(isRestarted && { restarts: true }),
    ...(images.length > 0 && { images }),
    fields,
  };
}

/** The objects that are created or changed, and what will go wrong with them. */
export function predictUpdates(context: UpdateContext): { objects: ObjectChange[]; findings: PreviewFinding[] } {
  const updates = listUpdates(context);
  const changedConfig = new Set(
    updates.flatMap(({ declared: { ref, key }, effects }) =>
      isConfiguration(ref) && effects.changedKeys.length > 0 ? key : [],
    ),
  );
  const findings: PreviewFinding[] = [];
  const objects = updates.flatMap((update) => {
    const { declared, before, fields, movedFrom, effects } = update;
    const readsChangedConfig = () => findReferences(declared.object).some(({ to }) => changedConfig.has(toKey(to)));
    const verdict = fields.length > 0 ? judgeImmutable(update, context.head) : undefined;
    if (typeof verdict === "object") findings.push(verdict);
    const isRecreated = verdict === "recreate";
    const isReplaced = isRecreated || effects.replacesPods || (isReloaded(declared.object) && readsChangedConfig());
    const isRestarted = before !== undefined && isReplaced && typeof verdict !== "object" && rollsOut(declared);
    const isChanged = !before || fields.length > 0 || movedFrom !== undefined || isRestarted;
    return isChanged ? describeUpdate(update, isRecreated, isRestarted, context.redact) : [];
  });
  const stale = findRestartNotices(new Map(updates.map(({ declared, effects }) => [declared, effects])));
  findings.push(...stale.map(({ message }): PreviewFinding => ({ type: "note", severity: "note", message })));
  return { objects, findings };
}
