/** What all Applications and sets have published at one moment, and which of them hold up a prune. */

import { formatApp } from "../../core/app.ts";
import { type ObjectRef, toKey, toRef } from "../../core/identity.ts";
import { getIn } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { type Application, getSources } from "../api/application.ts";
import { APPLICATION_SETS, APPLICATIONS, IN_CLUSTER } from "../api/names.ts";
import { listTargetRevisions, parseSourceProgress } from "../api/progress.ts";
import { parseApplicationStatus } from "../api/schema.ts";
import { getController } from "../appset/ownership.ts";
import { isSetObserved } from "../appset/status.ts";
import { createResourceSelector } from "../operation/request.ts";
import { hasInvalidSpec, isApplicationOrSet, resolveDestination, tryResolveProject } from "../ownership.ts";
import type { ControllerSettings } from "../settings/types.ts";
import { MAX_LISTED_RESOURCES, toResourceKey } from "../status/results.ts";
import { isObserved } from "../status/staleness.ts";
import type { HoldTest, PotentialOwner, PruneHold } from "./holds.ts";

/** An Application or an ApplicationSet. */
type FleetObject = KubeObject & Pick<Application, "metadata">;

/** What one version of an Application or a set says. */
export interface FleetMember extends PotentialOwner {
  readonly object: FleetObject;
  readonly key: string;
  /** By key, the Applications and sets that it lists, and whether it still declares each. */
  readonly children: ReadonlyMap<string, boolean>;
}

const isApplication = (object: FleetObject): object is Application => object.kind === APPLICATIONS.kind;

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
  const state = isApplication(object) ? findState(object) : isSetObserved(object) ? undefined : "unobserved";
  return {
    object,
    key: toKey(toRef(object)),
    commits: progress?.commits ?? [],
    broken: progress?.broken,
    isInvalid: hasInvalidSpec(status),
    state: progress ? state : "unobserved",
    children: new Map(children.map((each) => [toResourceKey(each), !each.requiresPruning])),
  };
}

/** A hold with the member that has it. */
type FleetHold = PruneHold & { readonly holder: FleetMember };

export class Fleet {
  readonly #members: readonly FleetMember[];
  readonly #settings: Pick<ControllerSettings, "resolveProject">;
  readonly #namespace: string;
  /** By key, each child of any member, and whether some member declares it. */
  readonly #children = new Map<string, boolean>();
  readonly #byKey: ReadonlyMap<string, FleetMember>;

  /** `namespace` is the administrator's. */
  constructor(
    members: readonly FleetMember[],
    settings: Pick<ControllerSettings, "resolveProject" | "isPaused">,
    namespace: string,
  ) {
    const withPause = (member: FleetMember): FleetMember => {
      const { object } = member;
      if (!isApplication(object) || !settings.isPaused(object)) return member;
      // Nothing has checked its spec, which could name any repository.
      const sources = tryResolveProject(object, settings.resolveProject) ? getSources(object.spec) : [];
      return { ...member, state: "paused", commits: listTargetRevisions(sources) };
    };
    this.#byKey = new Map(members.map((member) => [member.key, member]));
    this.#members = members.filter(({ object }) => !object.metadata.deletionTimestamp).map(withPause);
    this.#settings = settings;
    this.#namespace = namespace;
    for (const { children } of this.#members) {
      for (const [key, isDeclared] of children) this.#children.set(key, isDeclared || this.#children.get(key) === true);
    }
  }

  /** Whether it is a set or a parent that deletes an Application, and not a person. */
  isDropped(application: Application): boolean {
    const uid = getController(application)?.uid;
    const hasSet = uid !== undefined && this.#members.some(({ object }) => object.metadata.uid === uid);
    return hasSet || this.#children.get(toKey(toRef(application))) === false;
  }

  /** Puts the test to every other member once, and gives a function that says what holds up the prune of an object. */
  findHolds(owner: FleetObject, test: HoldTest): (ref: ObjectRef) => FleetHold[] {
    const ownKey = toKey(toRef(owner));
    const holds = this.#members.flatMap((holder) => {
      const { key, object, children } = holder;
      // The commit that drops an Application often takes its folder too. It would then hold up its own deletion.
      const other = holder.broken && this.#children.get(key) === false ? { ...holder, broken: undefined } : holder;
      const hold = key === ownKey ? undefined : test(other, children.has(ownKey));
      if (!hold) return [];
      return {
        ...hold,
        holder,
        reason: `${object.kind} ${formatApp(object.metadata)} ${hold.reason}, and may declare it`,
      };
    });
    return (ref) => holds.filter(({ holder }) => holder.key !== toKey(ref) && this.#mayDeclare(holder, owner, ref));
  }

  /** Whether a member may have the object, or the objects of an Application, itself or through one that it makes. */
  #mayDeclare({ object, key, children }: FleetMember, owner: FleetObject, ref: ObjectRef): boolean {
    const { resolveProject } = this.#settings;
    const theirs = isApplication(object) ? resolveDestination(object, resolveProject) : undefined;
    const isTrusted = [this.#namespace, owner.metadata.namespace].includes(object.metadata.namespace);
    // It is not known where the Applications of a set or a parent will deploy, or one that a commit has made invalid.
    const isOpen = !isApplication(object) || children.size > 0 || (!theirs && this.#children.has(key));
    if (isOpen && isTrusted) return true;
    if (!theirs) return false;
    if (ref.kind === APPLICATION_SETS.kind) return isTrusted;
    const { server } = theirs.target;
    const isOnServerOf = (each: FleetObject): boolean =>
      isApplication(each) && resolveDestination(each, resolveProject)?.target.server === server;
    const child = ref.kind === APPLICATIONS.kind ? this.#byKey.get(toKey(ref))?.object : undefined;
    if (child) return isTrusted && (server === IN_CLUSTER || isOnServerOf(child));
    return isOnServerOf(owner) && !theirs.forbids(ref);
  }
}
