import { toKey, toRef } from "../../core/identity.ts";
import { getIn, isSameJson, toJson } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import type { Application } from "../api/application.ts";
import { APPLICATIONS } from "../api/names.ts";
import { parseSourceProgress, type SourceCommit } from "../api/progress.ts";
import { parseApplicationStatus } from "../api/schema.ts";
import { isSetObserved } from "../appset/ownership.ts";
import { createResourceSelector } from "../operation/request.ts";
import { hasInvalidSpec, isApplicationOrSet } from "../ownership.ts";
import { MAX_LISTED_RESOURCES, toResourceKey } from "../status/results.ts";
import { isObserved } from "../status/staleness.ts";
import type { PotentialOwner } from "./holds.ts";

/** An Application or an ApplicationSet. */
export type FleetObject = KubeObject & Pick<Application, "metadata">;

/** What one version of an Application or a set says. */
export interface FleetMember extends PotentialOwner {
  readonly object: FleetObject;
  readonly key: string;
  /** Its state and its commits, as one text. */
  readonly signature: string;
  /** By key, the Applications and sets that it lists, and whether it still declares each. */
  readonly children: ReadonlyMap<string, boolean>;
}

export const isApplication = (object: FleetObject): object is Application => object.kind === APPLICATIONS.kind;

function findState(application: Application): PotentialOwner["state"] {
  const { resources = [], conditions = [], operationState } = parseApplicationStatus(application.status);
  if (!isObserved(application)) return "unobserved";
  // What differs is listed first, so what it has gained is known unless that alone fills the list.
  const isCut = resources.length >= MAX_LISTED_RESOURCES && resources.every(({ status }) => status === "OutOfSync");
  if (isCut && conditions.some(({ type }) => type === "SharedResourceWarning")) return "truncated";
  if (!application.operation || !operationState || operationState.operation.sync?.dryRun) return undefined;
  const isSelected = createResourceSelector(operationState.operation) ?? (() => true);
  const written = operationState.syncResult?.resources?.filter(({ status }) => status === "Synced");
  const done = new Set(written?.map(toResourceKey));
  const toWrite = resources.filter(
    (each) => isApplicationOrSet(each) && each.status === "OutOfSync" && !each.requiresPruning,
  );
  return toWrite.some((each) => isSelected({ group: "", ...each }) && !done.has(toResourceKey(each)))
    ? "applying"
    : undefined;
}

export function toFleetMember(object: FleetObject): FleetMember {
  const progress = parseSourceProgress(object);
  // A set's status lists its resources as an Application's does.
  const status = parseApplicationStatus(
    isApplication(object) ? object.status : { resources: getIn(object, "status", "resources") },
  );
  const children = (status.resources ?? []).filter(isApplicationOrSet);
  const reported = isApplication(object) ? findState(object) : isSetObserved(object) ? undefined : "unobserved";
  const state = progress ? reported : "unobserved";
  return {
    object,
    key: toKey(toRef(object)),
    commits: progress?.commits ?? [],
    broken: progress?.broken,
    isNew: !progress?.declared && progress?.undeclaredAt === undefined,
    isInvalid: hasInvalidSpec(status),
    state,
    signature: toJson([state, progress?.commits]),
    children: new Map(children.map((each) => [toResourceKey(each), !each.requiresPruning])),
  };
}

/** That an Application's manifests are the same at two sets of commits, of which its status may only know the first. */
export interface UnpublishedAdvance {
  readonly from: readonly SourceCommit[];
  readonly to: readonly SourceCommit[];
}

/** A member as it will be once it has published that, if what it has published so far is of the first. */
export function advanceMember(member: FleetMember, advance: UnpublishedAdvance | undefined): FleetMember {
  if (!advance || member.state || member.broken || !isSameJson(member.commits, advance.from)) return member;
  return { ...member, commits: [...advance.to], signature: `${member.signature} ${advance.to.map(({ id }) => id)}` };
}
