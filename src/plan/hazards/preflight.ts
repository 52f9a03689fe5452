/** What refuses a sync before its first write: obstacles, a prune of the whole app, and final rejections. */

import { type App, formatApp, getOwnerApp, isRecordOf } from "../../core/app.ts";
import { FairleadError, RefusalError, truncateList } from "../../core/errors.ts";
import { type ApiCatalog, getKindKey, toApiVersion, toKey, toKindKey } from "../../core/identity.ts";
import { CRD, grantsAccess, isBuiltInGroup, isWorkload } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { type ClusterView, findLive } from "../../core/view.ts";
import { capitalize, type OptionWording } from "../../core/wording.ts";
import { isForbidden, isMalformed, NOT_YET, type Rejection } from "../../health/rejection.ts";
import { isAllocated } from "../apply/recreation.ts";
import { findDeployingTool } from "../apply/tracking.ts";
import { type DesiredObject, formatDeclaration, getDefinedKind } from "../desired/objects.ts";
import { findRequiredReferences } from "./notices.ts";

/** The other app that a live object belongs to. */
export function findOtherOwner(live: KubeObject, app: App): string | undefined {
  const owner = getOwnerApp(live, app);
  return owner === formatApp(app) ? undefined : owner;
}

export interface ObstacleContext {
  readonly app: App;
  readonly catalog: ApiCatalog;
  readonly view: ClusterView;
  readonly wording: OptionWording;
  mayAdopt(live: KubeObject): boolean;
}

function findObstacle({ ref, api, object, handling }: DesiredObject, context: ObstacleContext): string | undefined {
  const { app, catalog, view, mayAdopt, wording } = context;
  if (!api && isBuiltInGroup(ref.group)) {
    const served = catalog.kinds.filter(({ kind }) => kind.toLowerCase() === ref.kind.toLowerCase());
    const instead = served.map((each) => `${toApiVersion(each)} ${each.kind}`).join(", ");
    return `is a ${object.apiVersion} ${ref.kind}, which the cluster does not serve${instead && `. It serves ${instead}`}`;
  }
  if (isRecordOf(app, object)) return "has the name of this app's own record";
  const live = findLive(view, ref);
  if (!live || mayAdopt(live)) return undefined;
  const otherOwner = findOtherOwner(live, app);
  const adopt = wording.enable("adopt");
  const otherWay =
    app.application || otherOwner?.startsWith("Application/") ? "Remove it there" : "Sync under that name";
  if (otherOwner) return `belongs to the app ${otherOwner}. ${otherWay}, or ${adopt} to take it over`;
  const deployer = handling.FailOnSharedResource === "true" && !getOwnerApp(live) ? findDeployingTool(live) : undefined;
  if (!deployer || deployer.name === (app.application ?? app).name) return undefined;
  return `belongs to the ${deployer.tool} ${deployer.name}, and FailOnSharedResource is set. ${capitalize(adopt)} to take it over`;
}

/** Throws if some objects can never be applied, as far as that shows without a request. */
export function checkObstacles(declared: readonly DesiredObject[], context: ObstacleContext): void {
  const lines = declared.flatMap((each) => {
    const obstacle = findObstacle(each, context);
    return obstacle ? `${formatDeclaration(each)} ${obstacle}.` : [];
  });
  if (lines.length === 0) return;
  const summary = "Some objects cannot be applied, so nothing was written.";
  throw new RefusalError("refused", { summary, causes: truncateList(lines) });
}

interface PruneCounts {
  /** How many plain objects are declared, how many of those the app has already, and how many it would lose. */
  readonly declared: number;
  readonly known: number;
  readonly leaving: number;
}

/** Throws if a prune would take the whole app, which is what a failed render or a wrong name looks like. */
export function checkPruneAll(
  app: App,
  counts: PruneCounts,
  allowEmpty: boolean,
  requireOverlap: boolean,
  wording: OptionWording,
): void {
  const { declared, known, leaving } = counts;
  if (leaving === 0 || known > 0) return;
  const whole = `This would prune everything that the app ${formatApp(app)} has`;
  if (declared === 0 && !allowEmpty) {
    const advice = wording.enable("allowEmpty");
    throw new FairleadError("refused", `${whole}, as only hooks are declared. If that is meant, ${advice}.`);
  }
  if (declared > 0 && requireOverlap) {
    const advice = wording.nameAdvice ?? "Say which app with --name";
    throw new FairleadError("refused", `${whole}, so these may be another app's manifests. ${advice}.`);
  }
}

const MAY_CLEAR = /exceeded quota|being terminated|is terminating|not found|no PriorityClass/;

/** Whether a hook has the right to delete the old object, which is how charts get past an immutable field. */
export function canHookDelete({ api }: DesiredObject, all: readonly DesiredObject[]): boolean {
  const hasHook = all.some(({ placement, object }) => placement.phases.includes("PreSync") && isWorkload(object));
  return hasHook && api !== undefined && all.some(({ object }) => grantsAccess(object, ["delete"], api.plural));
}

/**
 * Whether a dry run's rejection of `subject` will be the same in its wave. It will not if the cause may clear, or if
 * one of the other objects that are about to change could mend it.
 */
export function isFinalRejection(
  rejection: Rejection,
  subject: DesiredObject,
  changing: readonly DesiredObject[],
  all = changing,
): boolean {
  const others = changing.filter((other) => other !== subject);
  if (isForbidden(rejection)) return true;
  const kind = toKindKey(subject.ref);
  if (others.some(({ object }) => getKindKey(object) === CRD && getDefinedKind(object) === kind)) return false;
  if (isAllocated(rejection)) return !others.some(({ ref }) => toKindKey(ref) === kind);
  if (isMalformed(rejection)) return !(rejection.isImmutable && canHookDelete(subject, all));
  const { status = 0, message } = rejection;
  if (![400, 403, 422].includes(status) || MAY_CLEAR.test(message) || NOT_YET.test(message)) return false;
  // A webhook can look at anything, and so can be moved by any change.
  if (/admission webhook/.test(message)) return others.length === 0;
  const reliances = new Set(findRequiredReferences(subject).map(({ to }) => toKey(to)));
  const setsRules = ({ ref }: DesiredObject): boolean =>
    ref.group === "admissionregistration.k8s.io" || ["LimitRange", "ResourceQuota"].includes(toKindKey(ref));
  const readsParameters = /AdmissionPolicy/.test(message);
  return !others.some(
    (other) => reliances.has(other.key) || setsRules(other) || (readsParameters && other.ref.kind === "ConfigMap"),
  );
}
