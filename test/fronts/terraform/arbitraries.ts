import fc from "fast-check";
import { isNestedBlock } from "../../../src/fronts/terraform/plugin/schema.ts";

const TEXTS = ["", "a", "b", "0", "3", "30%", "git", "sync", "https://a", "https://b/"];

function anyValue(type, member) {
  if (type === "string") {
    const pattern = member.format?.[0] ?? (member.numeric ? /^\d*$/ : /^[ab]?$/);
    return fc.constantFrom(...TEXTS.filter((text) => pattern.test(text)));
  }
  if (type === "bool") return fc.boolean();
  if (type === "number") return fc.nat(3);
  const item = anyValue(type[1], member);
  return type[0] === "map" ? fc.dictionary(fc.constantFrom("k", "l"), item) : fc.array(item, { maxLength: 2 });
}

function anyMember(member, isSparse: boolean) {
  if (member.computed) return fc.constant(null);
  if (!isNestedBlock(member)) {
    const value = anyValue(member.type, member);
    return member.required ? value : fc.option(value, { freq: 2 });
  }
  const { least = 0, most = 2 } = member;
  const items = fc.array(anyBlock(member.block, isSparse), { minLength: least, maxLength: most });
  return isSparse && least === 0 ? fc.oneof({ arbitrary: fc.constant([]), weight: 3 }, items) : items;
}

/** Any configuration of a block. A sparse one leaves most nested blocks out, which keeps a deep schema's values small. */
export function anyBlock(block, isSparse = false) {
  const members = Object.entries(block).map(([name, member]) => [name, anyMember(member, isSparse)]);
  return fc.record(Object.fromEntries(members));
}
