/** What the resources share: their interface, their timeouts, and the mapping between blocks and camel-case fields. */
import { type FieldPath, type Fields, getIn, getList, getText } from "../../core/json.ts";
import { FairleadError } from "../../index.ts";
import {
  type ApplyResult,
  type LifecycleStep,
  type ProviderContext,
  parseDurationOption,
  STEPS,
} from "../iac/lifecycle.ts";
import {
  type Attribute,
  isNestedBlock,
  mapMembers,
  type NestedBlock,
  normalizeBlock,
  type SchemaBlock,
} from "./plugin/schema.ts";

export function toSnakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

function toFieldName({ field }: Attribute | NestedBlock, name: string): string {
  return field ?? name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
}

function isZero(value: unknown): boolean {
  return value === "" || value === false || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
}

function toFieldValue(member: Attribute | NestedBlock, value: unknown): unknown {
  if (!isNestedBlock(member)) {
    // A fallback stands in for nothing, so there the zero value does too.
    if (value === null || (isZero(value) && isZero(member.fallback) && !member.countsWhenEmpty)) return undefined;
    if (Array.isArray(value)) return value.filter((item) => item !== null);
    if (typeof value === "object") return Object.fromEntries(Object.entries(value).filter(([, item]) => item !== null));
    return member.numeric ? Number(value) : value;
  }
  const items = (member.nesting === "single" ? [value] : getList(value)).map((item) => toFields(member.block, item));
  if (member.nesting !== "single" && member.most !== 1) return items.length > 0 ? items : undefined;
  return isZero(items[0]) && !member.countsWhenEmpty ? undefined : items[0];
}

/** A block's value as camel-case fields, without what is not set. */
export function toFields(block: SchemaBlock, value: unknown): Fields {
  const entries = Object.entries(block).map(([name, member]) => [
    toFieldName(member, name),
    toFieldValue(member, getIn(value, name) ?? null),
  ]);
  return Object.fromEntries(entries.filter(([, field]) => field !== undefined));
}

/** Converts a value to an attribute's type. The cluster may hold anything, and Terraform takes only the right type. */
function coerce(type: Attribute["type"], value: unknown): unknown {
  if (value === undefined || value === null) return null;
  if (type === "string") return typeof value === "object" ? JSON.stringify(value) : String(value);
  if (type === "bool") return value === true;
  if (type === "number") return typeof value === "number" ? value : null;
  const [kind, inner] = type;
  if (kind === "object") return null;
  if (kind !== "map") return getList(value).map((item) => coerce(inner, item));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, coerce(inner, item)]));
}

export function fromFields(block: SchemaBlock, fields: unknown): Fields {
  const members = mapMembers(block, (member, name) => {
    const field = getIn(fields, toFieldName(member, name));
    if (!isNestedBlock(member)) return coerce(member.type, field);
    return [field ?? []].flat().map((item) => fromFields(member.block, item));
  });
  return normalizeBlock(block, members);
}

/** What the provider block gives a resource. */
export interface ProviderConnection extends Pick<ProviderContext, "connect"> {
  /** False while the block depends on what has yet to be applied. Then there is no client. */
  readonly isKnown: boolean;
  readonly applicationNamespace: string;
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
  readonly block: SchemaBlock;
  /** The timeout of a step that `timeouts` does not name. Without it, a step has the default of a sync. */
  readonly timeout?: number;
  /** Checks a configuration. Values may be unknown, here and in `plan`. */
  validate(config: Fields): void;
  plan(prior: Fields | undefined, config: Fields, context: ResourceContext): Promise<PlannedChange>;
  /** Creates or updates. It is called only for a plan whose `outcome` is unknown. */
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

/** Parses a resource's id: `name:namespace`, or a name alone. */
export function parseId(state: Fields): { name: string; namespace: string | undefined } {
  const id = getText(state, "id") ?? "";
  const [, name, namespace] = /^([^:/]+)(?::([^:/]*))?$/.exec(id) ?? [];
  if (!name) throw new FairleadError("input", `An id is NAME:NAMESPACE, and ${JSON.stringify(id)} is not.`);
  return { name, namespace: namespace || undefined };
}
