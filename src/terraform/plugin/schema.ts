import { at, type Fields, isFields, listAt, toJson } from "../../resource/json.ts";
import { isUnknown, isWhollyKnown } from "./value.ts";

/** As Terraform writes a type in JSON. */
export type Type =
  | "string"
  | "number"
  | "bool"
  | readonly ["list" | "set" | "map", Type]
  | readonly ["object", Readonly<Record<string, Type>>];

interface Member {
  /** Its name in a manifest or among the library's options, where that is not its own in camel case. */
  readonly field?: string;
  /** Whether it is in the manifest even with nothing in it, as `automated {}` is. */
  readonly countsWhenEmpty?: boolean;
}

export interface Attribute extends Member {
  readonly type: Type;
  readonly required?: boolean;
  /** What it is when it is not set. Null leaves that to the resource. */
  readonly fallback?: unknown;
  /** Only the provider sets it. */
  readonly computed?: boolean;
  readonly sensitive?: boolean;
  /** A text here, and a number in the manifest. */
  readonly numeric?: boolean;
}

export interface Nest extends Member {
  readonly nesting: "single" | "list" | "set";
  readonly block: Block;
  readonly least?: number;
  readonly most?: number;
}

export type Block = Readonly<Record<string, Attribute | Nest>>;

export function isNest(member: Attribute | Nest): member is Nest {
  return "block" in member;
}

export function mapMembers(block: Block, map: (member: Attribute | Nest, name: string) => unknown): Fields {
  return Object.fromEntries(Object.entries(block).map(([name, member]) => [name, map(member, name)]));
}

/** For a computed attribute that has the shape of nested blocks. */
export function typeOf(block: Block): Type {
  const types = Object.entries(block).map(([name, member]): [string, Type] => [
    name,
    isNest(member) ? ["list", typeOf(member.block)] : member.type,
  ]);
  return ["object", Object.fromEntries(types)];
}

/** In one order, so that two of the same set are equal. */
function asSet(items: readonly unknown[]): readonly unknown[] {
  if (!isWhollyKnown(items)) return items;
  const distinct = new Map(items.map((item) => [toJson(item), item]));
  return [...distinct.keys()].sort().map((key) => distinct.get(key));
}

/** With every member of the block and no other, fallbacks for what is not set, and sets in order. */
export function completed(block: Block, value: unknown): Fields {
  return mapMembers(block, (member, name) => {
    const given = at(value, name);
    if (isUnknown(given)) return given;
    if (!isNest(member)) {
      const isSet = Array.isArray(given) && member.type[0] === "set";
      return isSet ? asSet(given) : (given ?? member.fallback ?? null);
    }
    if (member.nesting === "single") return isFields(given) ? completed(member.block, given) : null;
    const items = listAt(given).map((item) => (isUnknown(item) ? item : completed(member.block, item)));
    return member.nesting === "set" ? asSet(items) : items;
  });
}

const NESTINGS = { single: 1, list: 2, set: 3 };

/** As the protocol's `Block`. */
export function described(block: Block): object {
  const members = Object.entries(block);
  return {
    attributes: members.flatMap(([name, member]) => {
      if (isNest(member)) return [];
      const { type, required, computed, sensitive, fallback } = member;
      const flags = {
        required,
        sensitive,
        optional: !required && !computed,
        computed: computed || fallback !== undefined,
      };
      return { name, type: Buffer.from(toJson(type)), ...flags };
    }),
    nests: members.flatMap(([name, member]) =>
      isNest(member) ? { ...member, name, block: described(member.block), nesting: NESTINGS[member.nesting] } : [],
    ),
  };
}
