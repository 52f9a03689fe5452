/** What a set's Applications need, to be as it says. Pure. */
import type { Application } from "../../application/application.ts";
import { ANNOTATIONS } from "../../application/names.ts";
import { type Generation, lineageOf, type Misfit } from "../../appset/generate.ts";
import type { Ignorer } from "../../plan/ignore/rule.ts";
import { annotationOf } from "../../resource/annotation.ts";
import { MINUTE } from "../../resource/duration.ts";
import { firstFew } from "../../resource/errors.ts";
import { at, toJson } from "../../resource/json.ts";
import type { Subject } from "../ports.ts";
import { adopted, controllerOf, isMemberOf, policyOf, revised, shapeOf } from "./member.ts";

/** How long deletions wait for a new Application's first comparison. */
const HEIR_SHOWS_WITHIN = MINUTE;

export interface Facts {
  readonly set: Subject;
  readonly generation: Generation;
  /** Every Application of the set's namespace, by name. */
  readonly live: ReadonlyMap<string, Application>;
  readonly ignorer: Ignorer;
  readonly now: number;
}

export interface Write {
  readonly wanted: Application;
  /** Undefined for a creation. */
  readonly live?: Application;
}

export interface Agenda {
  readonly writes: readonly Write[];
  readonly deletions: readonly Application[];
  readonly misfits: readonly Misfit[];
  /** Sentences on leavers that are kept: because a generator gives nothing, or until the new Applications exist. */
  readonly withheld?: string;
  readonly postponed?: string;
  readonly wakeAt?: number;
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
  return { writes, misfits, ...departuresOf(facts, misfits) };
}

function writeFor(generated: Application, live: Application | undefined, facts: Facts): Write[] {
  const { set, generation, ignorer } = facts;
  if (!live) return [{ wanted: adopted(generated, set) }];
  // It is made again once it has gone.
  if (live.metadata.deletionTimestamp) return [];
  const wanted = adopted(policyOf(set).updates ? revised(live, generated, generation.spec, ignorer) : live, set);
  return toJson(shapeOf(wanted)) === toJson(shapeOf(live)) ? [] : [{ wanted, live }];
}

type Departures = Pick<Agenda, "deletions" | "withheld" | "postponed" | "wakeAt">;

function departuresOf(facts: Facts, misfits: readonly Misfit[]): Departures {
  const { set, generation, live, now } = facts;
  const names = new Set([
    ...generation.applications.map(({ metadata }) => metadata.name),
    ...misfits.map(({ name }) => name),
  ]);
  const members = [...live.values()].filter((each) => isMemberOf(set, each) && !each.metadata.deletionTimestamp);
  const leavers = members.filter(({ metadata }) => !names.has(metadata.name));
  if (leavers.length === 0 || !policyOf(set).deletes) return { deletions: [] };

  // A name that is new may be a leaver's next one, and the leaver must not go until that exists.
  const present = new Set(members.map(({ metadata }) => metadata.name));
  const isReturning = (name: string): boolean => live.get(name)?.metadata.deletionTimestamp !== undefined;
  if ([...names].some((name) => !present.has(name) && !isReturning(name))) {
    return { deletions: [], postponed: `Until every new Application exists, ${kept(leavers)}.` };
  }
  // Once it has been compared, the objects that it declares are spared by the leaver's deletion.
  const wakeAt = members
    .filter((each) => names.has(each.metadata.name) && !at(each, "status", "sync"))
    .reduce(
      (last, { metadata }) => Math.max(last, Date.parse(metadata.creationTimestamp ?? "") + HEIR_SHOWS_WITHIN),
      0,
    );
  return wakeAt > now ? { deletions: [], wakeAt } : unlessBarren(leavers, names.size === 0, facts);
}

/** A generator that gives nothing is far more often a mistake than a wish to delete all that it gave. */
function unlessBarren(
  leavers: readonly Application[],
  isEmpty: boolean,
  { set, generation: { barren } }: Facts,
): Departures {
  if (annotationOf(set, ANNOTATIONS.allowEmpty)?.value === "true") return { deletions: leavers };
  const culpritOf = (leaver: Application): string | undefined => {
    const id = (lineageOf(leaver) ?? [...barren.keys()]).findLast((each) => barren.has(each));
    return barren.get(id ?? "") ?? (isEmpty ? "spec.generators" : undefined);
  };
  const held = leavers.filter(culpritOf);
  const deletions = leavers.filter((leaver) => !culpritOf(leaver));
  if (held.length === 0) return { deletions };
  const culprits = firstFew([...new Set(held.flatMap((leaver) => culpritOf(leaver) ?? []))]).join(", ");
  const remedy = `If that is meant, delete ${held.length > 1 ? "them" : "it"}, or annotate the set with ${ANNOTATIONS.allowEmpty}: "true"`;
  return { deletions, withheld: `${culprits} gives nothing, so ${kept(held)}. ${remedy}.` };
}

function kept(leavers: readonly Application[]): string {
  const names = firstFew(leavers.map(({ metadata }) => metadata.name).sort()).join(", ");
  return leavers.length > 1 ? `the Applications ${names} are not deleted` : `the Application ${names} is not deleted`;
}
