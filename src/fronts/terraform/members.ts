/**
 * The parts that schemas are made of. The older resources of terraform-provider-argocd store a zero value for what is not
 * set, and the newer ones store null. Each resource here does as its original, so that expressions keep their values.
 */
import type { Attribute, NestedBlock, SchemaBlock } from "./plugin/schema.ts";

export const text: Attribute = { type: "string", fallback: "" };
export const numeric: Attribute = { ...text, numeric: true };
export const flag: Attribute = { type: "bool", fallback: false };
export const texts: Attribute = { type: ["list", "string"], fallback: [] };
export const textSet: Attribute = { type: ["set", "string"], fallback: [] };
export const textMap: Attribute = { type: ["map", "string"], fallback: {} };
/** A text that Argo CD's CRD demands, even where it is empty. */
export const keptText: Attribute = { ...text, countsWhenEmpty: true };
export const required: Attribute = { ...keptText, required: true };
export const computed: Attribute = { type: "string", computed: true };

/** An attribute that is null where it is not set. */
export const nullable = (attribute: Attribute): Attribute => ({ ...attribute, fallback: null });

type Nesting = Partial<NestedBlock>;

export function nestOne(block: SchemaBlock, more: Nesting = {}): NestedBlock {
  return { nesting: "list", most: 1, block, ...more };
}

/** One block that means something just by being there, as `automated {}` does. */
export function nestMarker(block: SchemaBlock, more: Nesting = {}): NestedBlock {
  return nestOne(block, { countsWhenEmpty: true, ...more });
}

export function nestList(field: string, block: SchemaBlock, more: Nesting = {}): NestedBlock {
  return { nesting: "list", field, block, ...more };
}

export function nestSet(field: string, block: SchemaBlock, more: Nesting = {}): NestedBlock {
  return { nesting: "set", field, block, ...more };
}
