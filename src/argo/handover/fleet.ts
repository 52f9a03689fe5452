/** What all Applications and sets have published at one moment, and which of them hold up a prune. */

import { formatApp } from "../../core/app.ts";
import { groupBy } from "../../core/collections.ts";
import { type ObjectRef, toKey, toRef } from "../../core/identity.ts";
import { getAnnotation } from "../../core/object.ts";
import { type Application, getSources } from "../api/application.ts";
import { ANNOTATIONS, APPLICATION_SETS, APPLICATIONS, IN_CLUSTER } from "../api/names.ts";
import { listTargetRevisions } from "../api/progress.ts";
import { getController, isClaimed, isControlledBy } from "../appset/ownership.ts";
import { resolveDestination, tryResolveProject } from "../ownership.ts";
import type { ControllerSettings } from "../settings/types.ts";
import type { HoldTest, PruneHold, Relation } from "./holds.ts";
import { type FleetMember, type FleetObject, isApplication } from "./member.ts";

/** A hold with the member that has it. */
type FleetHold = PruneHold & { readonly holder: FleetMember };

const formatMember = ({ object }: FleetMember): string => `${object.kind} ${formatApp(object.metadata)}`;

export class Fleet {
  readonly #members: readonly FleetMember[];
  readonly #parents: readonly FleetMember[];
  /** The members, with those together that any test must find alike. */
  readonly #groups: readonly (readonly [FleetMember, ...FleetMember[]])[];
  readonly #settings: Pick<ControllerSettings, "resolveProject">;
  readonly #namespace: string;
  /** By key, each child of any member, and whether some member declares it. */
  readonly #children = new Map<string, boolean>();
  readonly #declaredByApplications = new Set<string>();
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
    this.#parents = this.#members.filter(({ children }) => children.size > 0);
    const isUntroubled = ({ broken, state }: FleetMember): boolean => !broken && (!state || state === "unobserved");
    const getGroup = (each: FleetMember): string => (isUntroubled(each) ? each.signature : each.key);
    this.#groups = [...groupBy(this.#members, getGroup).values()];
    this.#settings = settings;
    this.#namespace = namespace;
    for (const { object, children } of this.#parents) {
      for (const [key, isDeclared] of children) {
        this.#children.set(key, isDeclared || this.#children.get(key) === true);
        if (isDeclared && isApplication(object)) this.#declaredByApplications.add(key);
      }
    }
  }

  /** Whether the parent of an Application or a set no longer declares it. */
  isObsolete(object: FleetObject): boolean {
    return this.#children.get(toKey(toRef(object))) === false;
  }

  isDeclaredByApplication(object: FleetObject): boolean {
    return this.#declaredByApplications.has(toKey(toRef(object)));
  }

  /** Whether a set or a parent deletes an Application for a change of theirs, which may have moved its objects. */
  isDropped(application: Application): boolean {
    if (getAnnotation(application, ANNOTATIONS.pullRequestGone)) return false;
    const uid = getController(application)?.uid;
    const hasSet = uid !== undefined && this.#members.some(({ object }) => object.metadata.uid === uid);
    return hasSet || this.isObsolete(application);
  }

  /**
   * Gives a function that says what holds up the prune of an object: the first lasting hold and the first pending one.
   * The test is put once to each group, so that a commit for which a whole fleet prunes does not take cubic time.
   */
  findHolds(owner: FleetObject, test: HoldTest): (ref: ObjectRef) => FleetHold[] {
    const ownKey = toKey(toRef(owner));
    const parents = this.#parents.filter(({ children }) => children.has(ownKey));
    const findRelation = (other: FleetMember): Relation | undefined => {
      if (parents.includes(other)) return "parent";
      if (this.#byKey.get(ownKey)?.children.has(other.key)) return "child";
      return parents.some(({ children }) => children.has(other.key)) ? "sibling" : undefined;
    };
    const held = this.#groups.flatMap((group) => {
      const [first] = group;
      // The commit that drops an Application often takes its folder too. It would then hold up its own deletion.
      const other = first.broken && this.#isGoing(first) ? { ...first, broken: undefined } : first;
      const hold = test(other, findRelation(first));
      return hold ? { group, hold } : [];
    });
    const findFirst = (ref: ObjectRef, isPending: boolean): FleetHold[] => {
      const excluded = [ownKey, toKey(ref)];
      for (const { group, hold } of held.filter((each) => each.hold.isPending === isPending)) {
        const holder = group.find((each) => !excluded.includes(each.key) && this.#mayDeclare(each, owner, ref));
        if (holder)
          return [{ holder, isPending, reason: `${formatMember(holder)} ${hold.reason}, and may declare it` }];
      }
      return [];
    };
    return (ref) => [
      ...findFirst(ref, false),
      ...findFirst(ref, true),
      ...(ref.kind === APPLICATION_SETS.kind ? this.#findSetHolds(ownKey, toKey(ref)) : []),
    ];
  }

  /** Whether a member has been dropped, and is not about to pass to a set that has claimed it. */
  #isGoing({ key, object }: FleetMember): boolean {
    const owners = object.metadata.ownerReferences?.filter(({ kind }) => kind === APPLICATION_SETS.kind) ?? [];
    const isWantedBy = (uid: string): boolean =>
      this.#members.some((set) => set.object.metadata.uid === uid && set.children.get(key) !== false);
    return this.#children.get(key) === false && !owners.some(({ uid }) => isWantedBy(uid));
  }

  /** What holds up the prune of a set, which would take its Applications with it. */
  #findSetHolds(ownKey: string, key: string): FleetHold[] {
    const { uid, creationTimestamp = "" } = this.#byKey.get(key)?.object.metadata ?? {};
    return this.#members.flatMap((holder) => {
      const { object, children } = holder;
      const name = formatMember(holder);
      if (isApplication(object)) {
        const isCeded = uid !== undefined && getController(object)?.uid === uid && this.isDeclaredByApplication(object);
        return isCeded ? { holder, isPending: true, reason: `it has yet to let go of ${name}` } : [];
      }
      // A set that is renamed with a mistake in its generator gives nothing, and has no Applications of its own to keep.
      const isSuccessor =
        this.#byKey.get(ownKey)?.children.get(holder.key) &&
        (object.metadata.creationTimestamp ?? "") >= creationTimestamp;
      const isEmpty = children.size === 0 && getAnnotation(object, ANNOTATIONS.allowEmpty)?.value !== "true";
      const mayLose = (this.#byKey.get(key)?.children.size ?? 0) > 0 && !this.#isClaimed(uid);
      const reason = `the newer ${name} gives nothing, and may be meant to take its place. If not, annotate that with ${ANNOTATIONS.allowEmpty}: "true"`;
      return isSuccessor && isEmpty && mayLose ? { holder, isPending: false, reason } : [];
    });
  }

  /** Whether another set has claimed any Application of this one. */
  #isClaimed(uid: string | undefined): boolean {
    const set = this.#members.find(({ object }) => object.metadata.uid === uid)?.object;
    return this.#members.some(
      ({ object }) => set && isApplication(object) && isControlledBy(set, object) && isClaimed(object, set),
    );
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
