/** What a set's Applications need, to be as it says. Pure. */
import type { Application } from "../../application/application.ts";
import { ANNOTATIONS, isCascading } from "../../application/names.ts";
import { barrenBehind, type Generation, type Misfit } from "../../appset/generate.ts";
import type { Ignorer } from "../../plan/ignore/rule.ts";
import { annotationOf } from "../../resource/annotation.ts";
import { firstFew } from "../../resource/errors.ts";
import { groupBy } from "../../resource/group.ts";
import { toJson } from "../../resource/json.ts";
import type { Subject } from "../ports.ts";
import type { SetRules } from "../settings/parameters.ts";
import { disarmed, policyOf, revised, shapeOf } from "./member.ts";
import { adopted, claimed, controllerOf, isClaimed, isMemberOf, isOwnedBy, released } from "./ownership.ts";
import { type Commit, standingOf } from "./succession.ts";

export interface Facts {
  readonly set: Subject;
  readonly rules: SetRules;
  readonly generation: Generation;
  readonly commits: readonly Commit[];
  /** Every Application of the set's namespace, by name. */
  readonly live: ReadonlyMap<string, Application>;
  readonly ignorer: Ignorer;
}

export interface Write {
  readonly wanted: Application;
  /** Undefined for a creation. */
  readonly live?: Application;
}

export interface Agenda {
  readonly writes: readonly Write[];
  readonly deletions: readonly Application[];
  /** Whether the objects of those that are deleted stay, whatever finalizers they have. */
  readonly keepsObjects: boolean;
  readonly misfits: readonly Misfit[];
  /** Those that another set has, and that this one takes when they are let go. */
  readonly claims: readonly Misfit[];
  /** Sentences on leavers that are kept: until someone acts, or only until the new Applications have started. */
  readonly withheld?: string;
  readonly postponed?: string;
}

export function agendaOf(facts: Facts): Agenda {
  const { set, generation, live } = facts;
  const { syncPolicy, template } = generation.spec;
  const preserves = Boolean(syncPolicy?.preserveResourcesOnDeletion);
  const keepsObjects = preserves && !template.metadata?.finalizers?.some(isCascading);
  const wanted = new Map<string, Application>();
  const misfits = [...generation.misfits];
  const claims: Misfit[] = [];
  for (const generated of generation.applications) {
    const { name } = generated.metadata;
    const found = live.get(name);
    const owner = found && !isMemberOf(set, found) ? controllerOf(found) : undefined;
    if (!found) wanted.set(name, adopted(generated, set));
    else if (!owner) {
      const member = adopted(updated(found, generated, facts), set);
      // No policy holds this back: whoever sets it is about to delete something.
      wanted.set(name, preserves && !generated.metadata.finalizers?.some(isCascading) ? disarmed(member) : member);
    } else {
      const isOfSet = owner.kind === set.kind;
      wanted.set(name, isOfSet ? claimed(found, set) : found);
      const message = `The Application ${name} belongs to ${owner.kind} ${owner.name}.`;
      (isOfSet ? claims : misfits).push({ name, message });
    }
  }
  const departures = departuresOf(facts);
  const deleted = new Set(departures.deletions);
  for (const [name, other] of live) {
    if (wanted.has(name) || deleted.has(other) || !isOwnedBy(set, other)) continue;
    if (!isMemberOf(set, other) || passesOn(other, facts)) wanted.set(name, released(other, set));
    else if (keepsObjects) wanted.set(name, disarmed(other));
  }
  const writes = [...wanted].flatMap(([name, each]) => writeFor(each, live.get(name)));
  return { writes, misfits, claims, keepsObjects, ...departures };
}

function writeFor(wanted: Application, live: Application | undefined): Write[] {
  if (!live) return [{ wanted }];
  // One that is going is made again once it has gone.
  return live.metadata.deletionTimestamp || toJson(shapeOf(wanted)) === toJson(shapeOf(live)) ? [] : [{ wanted, live }];
}

function updated(live: Application, generated: Application, { set, rules, generation, ignorer }: Facts): Application {
  const { labels = [], annotations = [] } = generation.spec.preservedFields ?? {};
  const preserved = {
    labels: [...labels, ...rules.preserved.labels],
    annotations: [...annotations, ...rules.preserved.annotations],
  };
  return policyOf(set, rules).updates ? revised(live, generated, preserved, ignorer) : live;
}

/** Whether a member that is no longer generated is one that another set has claimed. */
function passesOn(member: Application, { set, generation }: Facts): boolean {
  return isClaimed(member, set) && !generation.misfits.some(({ name }) => name === member.metadata.name);
}

type Departures = Pick<Agenda, "deletions" | "withheld" | "postponed">;

function departuresOf(facts: Facts): Departures {
  const { set, rules, generation, live } = facts;
  const names = new Set([
    ...generation.applications.map(({ metadata }) => metadata.name),
    ...generation.misfits.map(({ name }) => name),
  ]);
  const members = [...live.values()].filter((each) => isMemberOf(set, each) && !each.metadata.deletionTimestamp);
  const leavers = members.filter(({ metadata }) => !names.has(metadata.name)).filter((each) => !passesOn(each, facts));
  if (leavers.length === 0 || !policyOf(set, rules).deletes) return { deletions: [] };

  // A new name may be a leaver's next one, and a commit may have moved its objects to any other.
  const present = new Set(members.map(({ metadata }) => metadata.name));
  const absent = [...names].filter((name) => !present.has(name));
  if (absent.length > 0) {
    const going = absent.flatMap((name) => (live.get(name)?.metadata.deletionTimestamp ? name : []));
    const again = going.length > 0 ? ` First the deletion of ${listed(going)} must end.` : "";
    return { deletions: [], postponed: `Until ${listed(absent)} can be made, ${kept(leavers)}.${again}` };
  }
  const stayers = members.filter(({ metadata }) => names.has(metadata.name));
  const standings = groupBy(stayers, (each) => standingOf(each, facts.commits));
  const [stuck, pending] = [standings.get("stuck"), standings.get("pending")];
  const until = (unknown: readonly Application[]): string =>
    `Until the objects of ${namesOf(unknown)} are known, ${kept(leavers)}, since they may be the same.`;
  if (stuck) return { deletions: [], withheld: `${until(stuck)} Mend that, or delete ${namesOf(leavers)} yourself.` };
  return pending ? { deletions: [], postponed: until(pending) } : unlessBarren(leavers, names.size === 0, facts);
}

/** A generator that gives nothing is far more often a mistake than a wish to delete all that it gave. */
function unlessBarren(leavers: readonly Application[], isEmpty: boolean, { set, generation }: Facts): Departures {
  if (annotationOf(set, ANNOTATIONS.allowEmpty)?.value === "true") return { deletions: leavers };
  const culpritOf = (leaver: Application): string | undefined =>
    barrenBehind(leaver, generation) ?? (isEmpty ? "spec.generators" : undefined);
  const held = leavers.filter(culpritOf);
  const deletions = leavers.filter((leaver) => !culpritOf(leaver));
  if (held.length === 0) return { deletions };
  const culprits = listed([...new Set(held.flatMap((leaver) => culpritOf(leaver) ?? []))]);
  const remedy = `If that is meant, delete ${held.length > 1 ? "them" : "it"}, or annotate the set with ${ANNOTATIONS.allowEmpty}: "true"`;
  return {
    deletions,
    withheld: `${culprits} gives nothing, so ${kept(held)}, as ${held.length > 1 ? "they" : "it"} may have come from there. ${remedy}.`,
  };
}

function listed(names: readonly string[]): string {
  return firstFew(names.toSorted()).join(", ");
}

function namesOf(applications: readonly Application[]): string {
  return listed(applications.map(({ metadata }) => metadata.name));
}

function kept(leavers: readonly Application[]): string {
  const names = namesOf(leavers);
  return leavers.length > 1 ? `the Applications ${names} are not deleted` : `the Application ${names} is not deleted`;
}
