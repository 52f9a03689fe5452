import { decode, ExtData, encode } from "@msgpack/msgpack";
import { at, type Fields, isFields, toJson } from "../../resource/json.ts";
import type { Packed } from "./protocol.ts";

/** A value that is known only after the apply. One from Terraform may say more of itself, and is passed back as it is. */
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
export function filled(planned: unknown, actual: unknown): unknown {
  if (isUnknown(planned)) return actual ?? "";
  if (!isFields(planned)) return planned;
  return Object.fromEntries(Object.entries(planned).map(([key, value]) => [key, filled(value, at(actual, key))]));
}

/** Undefined for a resource that is not there. */
export function unpack({ msgpack }: Packed): Fields | undefined {
  const value = decode(msgpack);
  return isFields(value) ? value : undefined;
}

export function pack(value: Fields | undefined): Packed {
  return { msgpack: encode(value ?? null) };
}
