/** What the resources share: their interface, their timeouts, and the checks of their configuration. */
import { type FieldPath, type Fields, getIn, getList, getText } from "../../core/json.ts";
import { FairleadError } from "../../index.ts";
import {
  type ApplyResult,
  type LifecycleStep,
  type ProviderContext,
  parseDurationOption,
  STEPS,
} from "../iac/lifecycle.ts";
import { isNestedBlock, isUnknown, type NestedBlock, type SchemaBlock } from "./plugin/schema.ts";

/** What the provider block gives a resource. */
export interface ProviderConnection extends Pick<ProviderContext, "connect"> {
  /** False while the block depends on what has yet to be applied. Then there is no client. */
  readonly isKnown: boolean;
  readonly applicationNamespace: string;
  /** Whether the block names that namespace. Otherwise it is the default. */
  readonly isNamespaceSet: boolean;
}

export interface ResourceContext extends ProviderContext, ProviderConnection {}

export interface PlannedChange {
  readonly state: Fields;
  /** Attributes whose change needs a new resource. */
  readonly replacing?: readonly FieldPath[];
}

/** A type of resource. Every value has been through `normalizeBlock`. A method that rejects leaves the state alone. */
export interface TerraformResource {
  readonly version: number;
  /** The first version whose states open as they are. Default: `version`. */
  readonly oldestVersion?: number;
  readonly block: SchemaBlock;
  /** The timeout of a step that `timeouts` does not name. Without it, a step has the default of a sync. */
  readonly timeout?: number;
  /** Amends a state as it was stored, before `normalizeBlock`. */
  upgrade?(stored: Fields): Fields;
  /** Checks a configuration. Values may be unknown, here and in `plan`. */
  validate(config: Fields): void;
  plan(prior: Fields | undefined, config: Fields, context: ResourceContext): Promise<PlannedChange>;
  /** Creates or updates. If the resource has an `outcome`, it is called only for a plan in which that is unknown. */
  apply(prior: Fields | undefined, planned: Fields, context: ResourceContext): Promise<ApplyResult<Fields>>;
  /** Refreshes a state. After an import, the state has only its `id`. */
  read(state: Fields, context: ResourceContext): Promise<Fields | undefined>;
  delete(state: Fields, context: ResourceContext): Promise<void>;
}

export const TIMEOUTS: NestedBlock = {
  nesting: "single",
  block: Object.fromEntries(STEPS.map((step) => [step, { type: "string" }])),
};

export function parseTimeout(state: Fields, step: LifecycleStep): number | undefined {
  return parseDurationOption(`timeouts.${step}`, getText(state, "timeouts", step));
}

export function checkTimeouts(config: Fields): void {
  for (const step of STEPS) parseTimeout(config, step);
}

export const WHOLE_NUMBER = [/^-?\d+$/, "a whole number"] as const;

/** Checks the format of each attribute that has one. A message never quotes the value, which may hold a credential. */
export function checkAttributes(block: SchemaBlock, config: unknown): void {
  for (const [name, member] of Object.entries(block)) {
    const value = getIn(config, name);
    if (isNestedBlock(member)) {
      for (const item of getList(value)) checkAttributes(member.block, item);
      continue;
    }
    const [pattern, expected] = member.format ?? (member.numeric ? WHOLE_NUMBER : []);
    if (!pattern || value === undefined || value === null || value === "") continue;
    const isValid = [value].flat().every((item) => isUnknown(item) || pattern.test(String(item ?? "")));
    if (!isValid) throw new FairleadError("input", `${name} must be ${expected}.`);
  }
}

/** Parses a resource's id: `name:namespace`, or a name alone. */
export function parseId(state: Fields): { name: string; namespace: string | undefined } {
  const id = getText(state, "id") ?? "";
  const [, name, namespace] = /^([^:/]+)(?::([^:/]*))?$/.exec(id) ?? [];
  if (!name) throw new FairleadError("input", `An id is NAME:NAMESPACE, and ${JSON.stringify(id)} is not.`);
  return { name, namespace: namespace || undefined };
}
