import { at, type Fields, listAt } from "../resource/json.ts";
import { type Attribute, type Block, completed, isNest, mapMembers, type Nest } from "./plugin/schema.ts";

/* Between Terraform's blocks and the camel-case fields of a manifest or of the library's options. */

export function snakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`).replaceAll("-", "_");
}

function fieldOf({ field }: Attribute | Nest, name: string): string {
  return field ?? name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
}

function isZero(value: unknown): boolean {
  return value === "" || value === false || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
}

function fieldFrom(member: Attribute | Nest, value: unknown): unknown {
  if (!isNest(member)) {
    // A fallback stands in for nothing, so there the zero value does too.
    if (value === null || (isZero(value) && isZero(member.fallback) && !member.countsWhenEmpty)) return undefined;
    if (Array.isArray(value)) return value.filter((item) => item !== null);
    if (typeof value === "object") return Object.fromEntries(Object.entries(value).filter(([, item]) => item !== null));
    return member.numeric ? Number(value) : value;
  }
  const items = (member.nesting === "single" ? [value] : listAt(value)).map((item) => toFields(member.block, item));
  if (member.nesting !== "single" && member.most !== 1) return items.length > 0 ? items : undefined;
  return isZero(items[0]) && !member.countsWhenEmpty ? undefined : items[0];
}

/** Without what is not set. */
export function toFields(block: Block, value: unknown): Fields {
  const entries = Object.entries(block).map(([name, member]) => [
    fieldOf(member, name),
    fieldFrom(member, at(value, name) ?? null),
  ]);
  return Object.fromEntries(entries.filter(([, field]) => field !== undefined));
}

/** The cluster may hold anything, and Terraform takes only what has the right type. */
function coerced(type: Attribute["type"], value: unknown): unknown {
  if (value === undefined || value === null) return null;
  if (type === "string") return typeof value === "object" ? JSON.stringify(value) : String(value);
  if (type === "bool") return value === true;
  if (type === "number") return typeof value === "number" ? value : null;
  const [kind, inner] = type;
  if (kind === "object") return null;
  if (kind !== "map") return listAt(value).map((item) => coerced(inner, item));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, coerced(inner, item)]));
}

export function fromFields(block: Block, fields: unknown): Fields {
  const members = mapMembers(block, (member, name) => {
    const field = at(fields, fieldOf(member, name));
    if (!isNest(member)) return coerced(member.type, field);
    return [field ?? []].flat().map((item) => fromFields(member.block, item));
  });
  return completed(block, members);
}
