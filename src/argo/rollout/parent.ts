import { memoize } from "../../core/collections.ts";
import { getIn, getList, getText, getTexts } from "../../core/json.ts";
import type { Application } from "../api/application.ts";
import { APPLICATIONS } from "../api/names.ts";
import { hasFailed } from "../api/operation.ts";
import { parseSourceProgress, type SourceCommit } from "../api/progress.ts";
import { HELD, isRolloutPaused, type Revisions } from "../api/rollout.ts";
import { parseApplicationStatus } from "../api/schema.ts";
import { isSetObserved } from "../appset/ownership.ts";
import { type FleetObject, isApplication } from "../handover/member.ts";
import { isObserved } from "../status/staleness.ts";

/** A parent Application or a set. */
export interface RolloutParent {
  readonly object: FleetObject;
  readonly isObserved: boolean;
  readonly commits: readonly SourceCommit[];
  /** Why a set cannot keep its Applications as it says. */
  readonly error?: string;
  /** The keys of its children, of those whose new spec it has yet to write, and of those that it no longer declares. */
  readonly children: ReadonlySet<string>;
  readonly outOfSyncChildren: ReadonlySet<string>;
  readonly obsolete: ReadonlySet<string>;
  readonly isPaused: boolean;
  /** By name, the revisions for which `maxUpdate` lets an Application of a set sync. */
  readonly turns: ReadonlyMap<string, Revisions>;
}

const PARENTS = new WeakMap<FleetObject, RolloutParent>();

function listChildKeys(resources: readonly unknown[], test: (resource: unknown) => boolean): string[] {
  const isChild = (each: unknown): boolean =>
    getText(each, "kind") === APPLICATIONS.kind && getText(each, "group") === APPLICATIONS.group;
  return resources.flatMap((each) =>
    isChild(each) && test(each) ? `${getText(each, "namespace")}/${getText(each, "name")}` : [],
  );
}

function listOutOfSyncChildren(parent: Application): string[] {
  const { resources = [], conditions = [], operationState: state } = parseApplicationStatus(parent.status);
  const isHeld = conditions.some(({ type }) => type === HELD || type === "SyncWindowWarning");
  if (!parent.operation && !hasFailed(state) && !isHeld) return [];
  // The last sync of a held parent was of an earlier commit.
  const results = (!isHeld && state?.syncResult?.resources) || [];
  const written = new Set(listChildKeys(results, (each) => getIn(each, "status") === "Synced"));
  return listChildKeys(
    resources,
    (each) => getIn(each, "status") === "OutOfSync" && !getIn(each, "requiresPruning"),
  ).filter((key) => !written.has(key));
}

/** The statuses in a set's `applicationStatus` that count against `maxUpdate`, as in Argo CD. */
export const UPDATING: readonly unknown[] = ["Pending", "Progressing"];

export function toRolloutParent(object: FleetObject): RolloutParent {
  return memoize(PARENTS, object, () => {
    const progress = parseSourceProgress(object);
    const isApp = isApplication(object);
    const resources = getList(object, "status", "resources");
    const turns = getList(object, "status", "applicationStatus")
      .filter((each) => UPDATING.includes(getIn(each, "status")))
      .map((each) => [getText(each, "application") ?? "", getTexts(each, "targetRevisions")] as const);
    return {
      object,
      isObserved: isApp ? isObserved(object) !== false : isSetObserved(object),
      commits: progress?.commits ?? [],
      error: !isApp && progress?.broken ? getText(object, "status", "conditions", 0, "message") : undefined,
      children: new Set(listChildKeys(resources, () => true)),
      outOfSyncChildren: new Set(isApp ? listOutOfSyncChildren(object) : []),
      obsolete: new Set(listChildKeys(resources, (each) => getIn(each, "requiresPruning") === true)),
      isPaused: isRolloutPaused(object),
      turns: new Map(turns),
    };
  });
}
