/** Terraform's values and schemas, as the plugin protocol carries them. */
import { decode, ExtData, encode } from "@msgpack/msgpack";
import { type Fields, getIn, getList, isFields, toJson } from "../../../core/json.ts";
import type { DynamicValue } from "./protocol.ts";

/** A value that is known only after the apply. One from Terraform may say more of itself, so it goes back as it is. */
export const UNKNOWN = new ExtData(0, Uint8Array.of(0));

export function isUnknown(value: unknown): boolean {
  return value instanceof ExtData;
}

export function isWhollyKnown(value: unknown): boolean {
  return !isUnknown(value) && (typeof value !== "object" || Object.values(value ?? {}).every(isWhollyKnown));
}

export function isSame(a: unknown, b: unknown): boolean {
  return isWhollyKnown(a) && isWhollyKnown(b) && toJson(a) === toJson(b);
}

/** What was planned, with only its unknown attributes and map entries taken from `actual`. Terraform allows no more. */
export function fillUnknowns(planned: unknown, actual: unknown): unknown {
  if (isUnknown(planned)) return actual ?? "";
  if (!isFields(planned)) return planned;
  return Object.fromEntries(
    Object.entries(planned).map(([key, value]) => [key, fillUnknowns(value, getIn(actual, key))]),
  );
}

/** Decodes a state. Undefined for a resource that is not there. */
export function unpack({ msgpack }: DynamicValue): Fields | undefined {
  const value = decode(msgpack);
  return isFields(value) ? value : undefined;
}

export function pack(value: Fields | undefined): DynamicValue {
  return { msgpack: encode(value ?? null) };
}

/** An attribute's type, as Terraform writes it in JSON. */
export type AttributeType =
  | "string"
  | "number"
  | "bool"
  | readonly ["list" | "set" | "map", AttributeType]
  | readonly ["object", Readonly<Record<string, AttributeType>>];

interface Member {
  /** Its name in a manifest or among the library's options, where that is not its own in camel case. */
  readonly field?: string;
  /** Whether it is in the manifest even with nothing in it, as `automated {}` is. */
  readonly countsWhenEmpty?: boolean;
  /** Whether it is only in Terraform, and has no field. */
  readonly isLocal?: boolean;
  /** Converts an attribute's value, or the fields of one block, where the manifest has another form. */
  readonly toField?: (value: unknown) => unknown;
  /** The reverse. Undefined means that it is not set. */
  readonly fromField?: (field: unknown) => unknown;
}

export interface Attribute extends Member {
  readonly type: AttributeType;
  readonly required?: boolean;
  /** What it is when it is not set. Null leaves that to the resource. */
  readonly fallback?: unknown;
  /** Whether only the provider sets it. */
  readonly computed?: boolean;
  readonly sensitive?: boolean;
  /** Whether it is a text here, and a number in the manifest. */
  readonly numeric?: boolean;
  /** What its value, or each of its items, must match, and how a message says that. */
  readonly format?: readonly [RegExp, string];
}

export interface NestedBlock extends Member {
  readonly nesting: "single" | "list" | "set";
  readonly block: SchemaBlock;
  readonly least?: number;
  readonly most?: number;
  /** The field that holds its item if there is only one, as `source` does for `sources`. */
  readonly singular?: string;
  /** The fields that cannot be beside it in a manifest. */
  readonly excludes?: readonly string[];
  /** The keys by which an item is known again after a change, the surest first. An empty key says nothing. */
  readonly identify?: (fields: Fields) => readonly unknown[];
  /** Whether an item with another identity is a new one, even in the place of one that has gone. */
  readonly ignoresPlace?: boolean;
}

export type SchemaBlock = Readonly<Record<string, Attribute | NestedBlock>>;

export function isNestedBlock(member: Attribute | NestedBlock): member is NestedBlock {
  return "block" in member;
}

export function mapMembers(
  block: SchemaBlock,
  map: (member: Attribute | NestedBlock, name: string) => unknown,
): Fields {
  return Object.fromEntries(Object.entries(block).map(([name, member]) => [name, map(member, name)]));
}

/** The type of a computed attribute that has the shape of nested blocks. */
export function toObjectType(block: SchemaBlock): AttributeType {
  const types = Object.entries(block).map(([name, member]): [string, AttributeType] => [
    name,
    isNestedBlock(member) ? ["list", toObjectType(member.block)] : member.type,
  ]);
  return ["object", Object.fromEntries(types)];
}

/** A set's items in one order, so that two of the same set are equal. */
function toSortedSet(items: readonly unknown[]): readonly unknown[] {
  if (!isWhollyKnown(items)) return items;
  const distinct = new Map(items.map((item) => [toJson(item), item]));
  return [...distinct.keys()].sort().map((key) => distinct.get(key));
}

/** A value with every member of the block and no other, fallbacks for what is not set, and sets in order. */
export function normalizeBlock(block: SchemaBlock, value: unknown): Fields {
  return mapMembers(block, (member, name) => {
    const given = getIn(value, name);
    if (isUnknown(given)) return given;
    if (!isNestedBlock(member)) {
      const isSet = Array.isArray(given) && member.type[0] === "set";
      return isSet ? toSortedSet(given) : (given ?? member.fallback ?? null);
    }
    if (member.nesting === "single") return isFields(given) ? normalizeBlock(member.block, given) : null;
    const items = getList(given).map((item) => (isUnknown(item) ? item : normalizeBlock(member.block, item)));
    return member.nesting === "set" ? toSortedSet(items) : items;
  });
}

const NESTINGS = { single: 1, list: 2, set: 3 };

/** A schema as the protocol's `Block` message. */
export function toProtocolBlock(block: SchemaBlock): object {
  const members = Object.entries(block);
  return {
    attributes: members.flatMap(([name, member]) => {
      if (isNestedBlock(member)) return [];
      const { type, required, computed, sensitive, fallback } = member;
      const flags = {
        required,
        sensitive,
        optional: !required && !computed,
        computed: computed || (!required && fallback !== undefined),
      };
      return { name, type: Buffer.from(toJson(type)), ...flags };
    }),
    nests: members.flatMap(([name, member]) =>
      isNestedBlock(member)
        ? { ...member, name, block: toProtocolBlock(member.block), nesting: NESTINGS[member.nesting] }
        : [],
    ),
  };
}
