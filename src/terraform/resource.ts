import { type Client, FairleadError } from "../index.ts";
import { millisecondsOf, type Occasion } from "../provision/attempt.ts";
import { type Fields, type Path, textAt } from "../resource/json.ts";
import type { Block, Nest } from "./plugin/schema.ts";

/** What the provider block gives a resource. */
export interface Connection {
  /** False while the block depends on what has yet to be applied. Then there is no client. */
  readonly isKnown: boolean;
  readonly applicationNamespace: string;
  client(): Promise<Client>;
}

export interface Context extends Occasion {
  readonly connection: Connection;
}

export interface Planned {
  readonly state: Fields;
  /** Attributes whose change needs a new resource. */
  readonly replacing?: readonly Path[];
}

export interface Applied {
  /** Undefined if there is no such resource. */
  readonly state: Fields | undefined;
  readonly problem?: string;
}

/** Every value has been through `completed`. A method that rejects leaves the state as it was. */
export interface Resource {
  readonly version: number;
  readonly block: Block;
  /** For a step that `timeouts` does not name. Without it, a step has the default of a sync. */
  readonly timeout?: number;
  /** Values may be unknown, here and in `plan`. */
  validate(config: Fields): void;
  plan(prior: Fields | undefined, config: Fields, context: Context): Promise<Planned>;
  apply(prior: Fields | undefined, planned: Fields, context: Context): Promise<Applied>;
  /** After an import, the state has only its `id`. */
  read(state: Fields, context: Context): Promise<Fields | undefined>;
  delete(state: Fields, context: Context): Promise<void>;
}

const STEPS = ["create", "update", "delete"] as const;

export type Step = (typeof STEPS)[number];

export const TIMEOUTS: Nest = {
  nesting: "single",
  block: Object.fromEntries(STEPS.map((step) => [step, { type: "string" }])),
};

export function timeoutIn(state: Fields, step: Step): number | undefined {
  return millisecondsOf(`timeouts.${step}`, textAt(state, "timeouts", step));
}

export function checkTimeouts(config: Fields): void {
  for (const step of STEPS) timeoutIn(config, step);
}

/** `name:namespace`, or a name alone. */
export function parseId(state: Fields): { name: string; namespace: string | undefined } {
  const id = textAt(state, "id") ?? "";
  const [, name, namespace] = /^([^:/]+)(?::([^:/]*))?$/.exec(id) ?? [];
  if (!name) throw new FairleadError("input", `An id is NAME:NAMESPACE, and ${JSON.stringify(id)} is not.`);
  return { name, namespace: namespace || undefined };
}
