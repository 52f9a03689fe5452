import { groupBy } from "../../resource/group.ts";
import { at, toJson } from "../../resource/json.ts";
import { keyFieldsOf, keyPartOf, type Ownership } from "./ownership.ts";
import { inside, isIgnored, type Side } from "./side.ts";

/** What tells items apart in lists for which the server has no key, likeliest first. */
const USUAL_KEYS = ["name", "key", "type", "mountPath", "containerPort", "port", "host", "path"];

type Identity = (item: Side) => string;

/** For each declared item, the live one that it is, if there is one. */
export function partnersOf(declared: readonly Side[], live: readonly Side[], list: Ownership): (Side | undefined)[] {
  const partners: (Side | undefined)[] = declared.map(() => undefined);
  const free = new Set(live);
  for (const identityOf of identitiesFor(declared, live, list)) {
    const waiting = groupBy([...free], identityOf);
    for (const [index, item] of declared.entries()) {
      const partner = partners[index] ? undefined : waiting.get(identityOf(item))?.shift();
      if (!partner) continue;
      partners[index] = partner;
      free.delete(partner);
    }
  }
  return partners;
}

/** With no key, equal items pair first, and then the rest in their order: ignored ones apart from the others. */
function identitiesFor(declared: readonly Side[], live: readonly Side[], list: Ownership): Identity[] {
  const candidates = [keyFieldsOf(list), ...usualKeysOf(declared, live).map((field) => [field])];
  // A field that is expected to differ cannot be the key.
  const isSteady = (field: string) => !declared.some((item) => isIgnored(inside(item, field)));
  const key = candidates.find((fields) => fields.length > 0 && fields.every(isSteady));
  if (key) return [({ value }) => toJson(key.map((field) => keyPartOf(value, field)))];
  return [({ value }) => toJson(value), (item) => String(isIgnored(item))];
}

function usualKeysOf(...lists: (readonly Side[])[]): string[] {
  return USUAL_KEYS.filter((field) =>
    lists.every((items) => {
      const values = new Set(items.map(({ value }) => at(value, field)));
      return values.size === items.length && !values.has(undefined);
    }),
  );
}
