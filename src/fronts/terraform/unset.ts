/**
 * Null and the zero value both mean that an attribute is not set, but to Terraform a step from one to the other is a
 * change. States have both, depending on the release of terraform-provider-argocd that wrote them.
 */
import { type Fields, getIn, getList } from "../../core/json.ts";
import { isZero } from "./fields.ts";
import {
  type Attribute,
  isNestedBlock,
  isSame,
  isUnknown,
  isWhollyKnown,
  mapMembers,
  type NestedBlock,
  normalizeBlock,
  type SchemaBlock,
  UNKNOWN,
} from "./plugin/schema.ts";

function toZero({ type }: Attribute): unknown {
  if (typeof type !== "string") return type[0] === "map" ? {} : [];
  return { string: "", bool: false, number: 0 }[type];
}

/** A value with zero values in place of nulls. An import gives these, since they suit a configuration with either. */
export function withZeros(block: SchemaBlock, value: unknown): Fields {
  const members = mapMembers(block, (member, name) => {
    const given = getIn(value, name);
    if (isNestedBlock(member)) return getList(given).map((item) => withZeros(member.block, item));
    return given ?? (member.fallback === null ? toZero(member) : null);
  });
  return normalizeBlock(block, members);
}

/** The earlier version of an item. In a set, an item that is not known yet may turn out to be any of them. */
function findPriorItem({ nesting, block }: NestedBlock, priors: unknown, item: unknown, index: number): unknown {
  if (isUnknown(priors)) return priors;
  if (nesting !== "set") return getIn(priors, index);
  if (!isWhollyKnown(item)) return getList(priors).length > 0 ? UNKNOWN : undefined;
  const zeroed = withZeros(block, item);
  const alike = getList(priors).filter((prior) => isSame(withZeros(block, prior), zeroed));
  return alike.find((prior) => isSame(prior, item)) ?? alike[0];
}

/** A value in which each attribute that is null has the zero value, if `prior` had that. */
export function keepZeros(block: SchemaBlock, prior: unknown, value: unknown): Fields {
  const members = mapMembers(block, (member, name) => {
    const [before, given] = [isUnknown(prior) ? prior : getIn(prior, name), getIn(value, name)];
    if (isUnknown(given)) return given;
    if (!isNestedBlock(member)) {
      return given ?? (member.fallback === null && (isUnknown(before) || isZero(before)) ? before : null);
    }
    return getList(given).map((item, index) =>
      isUnknown(item) ? item : keepZeros(member.block, findPriorItem(member, before, item, index), item),
    );
  });
  return normalizeBlock(block, members);
}
