/** The mapping between a Secret's `data`, where every value is a text in base64, and fields of a schema's types. */
import { type Fields, getFields, getText, isFields, isSameJson, parseJson } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { parseBoolean, splitList } from "../iac/settings-secret.ts";
import { toFieldName } from "./fields.ts";
import { type Attribute, isNestedBlock, type NestedBlock, type SchemaBlock } from "./plugin/schema.ts";

export const encodeBase64 = (text: unknown): string => Buffer.from(String(text)).toString("base64");
export const decodeBase64 = (text: unknown): string => Buffer.from(String(text), "base64").toString();

function parseValue(member: Attribute | NestedBlock | undefined, text: string): unknown {
  if (member && isNestedBlock(member)) return parseJson(text);
  if (!member || member.type === "string") return text;
  if (member.type === "bool") return parseBoolean(text);
  if (member.type === "number") return /^\s*\d+\s*$/.test(text) ? Number(text) : undefined;
  return splitList(text);
}

/** A Secret's data as fields. A key that the schema lacks is a text. */
export function parseSecretData(block: SchemaBlock, secret: KubeObject | undefined): Fields {
  const members = new Map(Object.entries(block).map(([name, member]) => [toFieldName(member, name), member]));
  const entries = Object.entries(getFields(secret, "data"));
  return Object.fromEntries(entries.map(([key, value]) => [key, parseValue(members.get(key), decodeBase64(value))]));
}

/** Fields as a Secret's data. A value that has not changed keeps its bytes, which need not be text. */
export function toSecretData(block: SchemaBlock, fields: Fields, live: KubeObject | undefined): Fields {
  const before = parseSecretData(block, live);
  const entries = Object.entries(fields).map(([key, value]) => {
    if (isSameJson(value, before[key])) return [key, getText(live, "data", key)];
    return [key, encodeBase64(isFields(value) ? JSON.stringify(value) : [value].flat().join(","))];
  });
  return Object.fromEntries(entries);
}
