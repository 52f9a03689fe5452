import { kindKeyOf } from "../../resource/identity.ts";
import { at, toJson } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import { generationIn } from "../custom/report.ts";
import { conditionsIn, quote } from "../signals.ts";
import type { Clause } from "./clauses.ts";
import { select } from "./select.ts";

/** What one clause finds in an object. */
export interface Reading {
  readonly clause: Clause;
  readonly holds: boolean;
  /** The clause as messages give it. */
  readonly label: string;
  /** What is there now, as a line of evidence. */
  readonly now: string;
  /** The generation that the status is about, if it says. */
  readonly observed?: number;
  /** It compares a list or a map with a value, which can never hold. */
  readonly isMisfit?: boolean;
}

type Found = Pick<Reading, "holds" | "now" | "observed" | "isMisfit">;

const LONGEST_VALUE = 200;

const isSecret = (object: KubeObject): boolean => kindKeyOf(object) === "Secret";

function readCondition(type: string, wanted: string, object: KubeObject): Found {
  const condition = conditionsIn(object.status).find((each) => each.type.toLowerCase() === type.toLowerCase());
  if (!condition) return { holds: false, now: `There is no condition ${type}` };
  const why = quote(condition).map((text) => ` (${text})`);
  return {
    holds: condition.status?.toLowerCase() === wanted.toLowerCase(),
    now: `${condition.type} is ${condition.status}${why.join("")}`,
    observed: condition.observedGeneration,
  };
}

/** As in Pulumi, only the first value that a path selects counts. */
function readPath({ name, path, wanted }: Extract<Clause, { is: "jsonpath" }>, object: KubeObject): Found {
  const [value] = select(path, object);
  if (value === undefined) return { holds: false, now: `${name} selects nothing` };
  if (wanted === undefined) return { holds: true, now: `${name} is set` };
  if (typeof value === "object" && value !== null) {
    return { holds: false, isMisfit: true, now: `${name} is a ${Array.isArray(value) ? "list" : "map"}` };
  }
  // A value that is cut short could slip past redaction, so a long one is not shown at all.
  const isShown = !isSecret(object) && toJson(value).length <= LONGEST_VALUE;
  return { holds: String(value) === wanted, now: `${name} ${isShown ? `is ${toJson(value)}` : "has another value"}` };
}

export function read(clause: Clause, object: KubeObject): Reading {
  const found =
    clause.is === "condition" ? readCondition(clause.name, clause.wanted, object) : readPath(clause, object);
  const wanted = clause.wanted === undefined ? "" : `=${isSecret(object) ? "[redacted]" : clause.wanted}`;
  const reading = {
    ...found,
    clause,
    label: `${clause.is === "condition" ? "condition " : ""}${clause.name}${wanted}`,
    observed: found.observed ?? generationIn(at(object, "status", "observedGeneration"), object),
  };
  const { generation = 0 } = object.metadata;
  if ((reading.observed ?? generation) >= generation) return reading;
  return { ...reading, holds: false, now: `Its status is about generation ${reading.observed}, and not ${generation}` };
}
