/** The mapping between Terraform's blocks and the camel-case fields of manifests and options. */
import { type Fields, getIn, getList, isFields } from "../../core/json.ts";
import {
  type Attribute,
  isNestedBlock,
  isSame,
  mapMembers,
  type NestedBlock,
  normalizeBlock,
  type SchemaBlock,
} from "./plugin/schema.ts";

export function toSnakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

export function toFieldName({ field }: Attribute | NestedBlock, name: string): string {
  return field ?? name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
}

/** The members that have a field. */
export function listMappedMembers(block: SchemaBlock): [string, Attribute | NestedBlock][] {
  return Object.entries(block).filter(([, member]) => !member.isLocal);
}

export function isZero(value: unknown): boolean {
  return value === "" || value === false || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
}

/** Whether a block's field is one object, and not a list. */
export function isSingle({ nesting, most }: NestedBlock): boolean {
  return nesting === "single" || most === 1;
}

/** The items that some fields have of a block. */
export function getItems(member: NestedBlock, name: string, fields: unknown): Fields[] {
  const items = [getIn(fields, toFieldName(member, name))].flat().filter(isFields);
  return items.length === 0 && member.singular ? [getIn(fields, member.singular)].filter(isFields) : items;
}

/** The field that holds these items of a block. */
export function toItemsField(member: NestedBlock, name: string, items: readonly unknown[]): Fields {
  if (items.length === 0) return {};
  if (member.singular && items.length === 1) return { [member.singular]: items[0] };
  if (!isSingle(member)) return { [toFieldName(member, name)]: items };
  return isZero(items[0]) && !member.countsWhenEmpty ? {} : { [toFieldName(member, name)]: items[0] };
}

function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.filter((item) => item !== null).map(withoutNulls);
  if (!isFields(value)) return value;
  return Object.fromEntries(Object.entries(value).filter(([, item]) => item !== null));
}

function toAttributeField(member: Attribute, given: unknown): unknown {
  const value = given ?? (member.countsWhenEmpty && member.type === "string" ? "" : null);
  // A fallback stands in for nothing, so there the zero value does too.
  if (value === null || (isZero(value) && isZero(member.fallback) && !member.countsWhenEmpty)) return undefined;
  if (member.toField) return member.toField(withoutNulls(value));
  return member.numeric ? Number(value) : withoutNulls(value);
}

/** A block's value as fields, without what is not set. */
export function toFields(block: SchemaBlock, value: unknown): Fields {
  const entries = listMappedMembers(block).flatMap(([name, member]) => {
    const given = getIn(value, name);
    if (!isNestedBlock(member)) return [[toFieldName(member, name), toAttributeField(member, given)]];
    const items = (member.nesting === "single" ? [given] : getList(given)).map((item) => toFields(member.block, item));
    return Object.entries(toItemsField(member, name, member.toField ? items.map(member.toField) : items));
  });
  return Object.fromEntries(entries.filter(([, field]) => field !== undefined));
}

/** Converts a value to an attribute's type. The cluster may hold anything, and Terraform takes only the right type. */
export function coerce(type: Attribute["type"], value: unknown): unknown {
  if (value === undefined || value === null) return null;
  if (type === "string") return typeof value === "object" ? JSON.stringify(value) : String(value);
  if (type === "bool") return value === true;
  if (type === "number") return typeof value === "number" ? value : null;
  const [kind, inner] = type;
  if (kind === "object") return null;
  if (kind !== "map") return getList(value).map((item) => coerce(inner, item));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, coerce(inner, item)]));
}

function convertFields(block: SchemaBlock, fields: unknown): Fields {
  return mapMembers(block, (member, name) => {
    const convert = (field: unknown) => (field !== undefined && member.fromField ? member.fromField(field) : field);
    if (member.isLocal) return null;
    if (!isNestedBlock(member)) return coerce(member.type, convert(getIn(fields, toFieldName(member, name))));
    const items = getItems(member, name, fields).map(convert).filter(isFields);
    return items.map((item) => convertFields(member.block, item));
  });
}

export function fromFields(block: SchemaBlock, fields: unknown): Fields {
  return normalizeBlock(block, convertFields(block, fields));
}

/** Fields as a block, which is the same for all that mean the same, whatever empty values they have. */
export function toCanonicalBlock(block: SchemaBlock, fields: unknown): Fields {
  return fromFields(block, toFields(block, fromFields(block, fields)));
}

/** Whether these fields are what a block's value declares, as far as the schema can tell. */
export function isDeclaredBy(block: SchemaBlock, value: unknown, fields: unknown): boolean {
  return isSame(toCanonicalBlock(block, toFields(block, value)), toCanonicalBlock(block, fields));
}
