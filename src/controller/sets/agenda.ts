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
import { adopted, controllerOf, isMemberOf, policyOf, revised, shapeOf } from "./member.ts";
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
  /** Sentences on leavers that are kept: until someone acts, or only until the new Applications have started. */
  readonly withheld?: string;
  readonly postponed?: string;
}

export function agendaOf(facts: Facts): Agenda {
  const { set, generation, live } = facts;
  const writes: Write[] = [];
  const misfits = [...generation.misfits];
  for (const generated of generation.applications) {
    const { name } = generated.metadata;
    const found = live.get(name);
    const owner = found && !isMemberOf(set, found) ? controllerOf(found) : undefined;
    if (owner) misfits.push({ name, message: `The Application ${name} belongs to ${owner.kind} ${owner.name}.` });
    else writes.push(...writeFor(generated, found, facts));
  }
  const { syncPolicy, template } = generation.spec;
  const keepsObjects =
    Boolean(syncPolicy?.preserveResourcesOnDeletion) && !template.metadata?.finalizers?.some(isCascading);
  return { writes, misfits, keepsObjects, ...departuresOf(facts, misfits) };
}

function writeFor(generated: Application, live: Application | undefined, facts: Facts): Write[] {
  const { set, rules, generation, ignorer } = facts;
  if (!live) return [{ wanted: adopted(generated, set) }];
  // It is made again once it has gone.
  if (live.metadata.deletionTimestamp) return [];
  const { labels = [], annotations = [] } = generation.spec.preservedFields ?? {};
  const preserved = {
    labels: [...labels, ...rules.preserved.labels],
    annotations: [...annotations, ...rules.preserved.annotations],
  };
  const wanted = adopted(policyOf(set, rules).updates ? revised(live, generated, preserved, ignorer) : live, set);
  return toJson(shapeOf(wanted)) === toJson(shapeOf(live)) ? [] : [{ wanted, live }];
}

type Departures = Pick<Agenda, "deletions" | "withheld" | "postponed">;

function departuresOf(facts: Facts, misfits: readonly Misfit[]): Departures {
  const { set, rules, generation, live } = facts;
  const names = new Set([
    ...generation.applications.map(({ metadata }) => metadata.name),
    ...misfits.map(({ name }) => name),
  ]);
  const members = [...live.values()].filter((each) => isMemberOf(set, each) && !each.metadata.deletionTimestamp);
  const leavers = members.filter(({ metadata }) => !names.has(metadata.name));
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
