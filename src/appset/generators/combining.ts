/** How the matrix and merge generators put rows together. */
import { FairleadError } from "../../resource/errors.ts";
import { at, type Fields, toJson } from "../../resource/json.ts";
import { flattened, merged } from "../template/values.ts";

/** The parameters of one Application. */
export interface Row {
  readonly params: Fields;
  /** The ids of the generators that had a part in it. */
  readonly lineage: readonly string[];
}

/** With Go templates the first wins. Without them, the two may not disagree. */
export function crossed(first: Row, second: Row, isGo: boolean): Row {
  const clash = Object.keys(second.params).find(
    (key) => (at(first.params, key) ?? second.params[key]) !== second.params[key],
  );
  if (clash !== undefined && !isGo) {
    const remedy = /^path\b/.test(clash) ? ". Give one of them a pathParamPrefix" : "";
    throw new FairleadError("input", `both generators have the parameter ${clash}, with different values${remedy}`);
  }
  return { params: merged(second.params, first.params), lineage: [...first.lineage, ...second.lineage] };
}

export function byMergeKey(rows: readonly Row[], keys: readonly string[]): Map<string, Row> {
  const keyed = new Map<string, Row>();
  for (const row of rows) {
    const values = keys.map((key) => at(row.params, key) ?? at(flattened(row.params), key));
    if (keyed.has(toJson(values))) {
      const shared = keys.map(
        (key, index) => `${key} ${values[index] === undefined ? "absent" : toJson(values[index])}`,
      );
      throw new FairleadError("input", `the merge keys must tell its rows apart, and two have ${shared.join(", ")}`);
    }
    keyed.set(toJson(values), row);
  }
  return keyed;
}

/** The rows of the first, each overridden by those of the others that have its key. */
export function overridden([base = new Map(), ...others]: readonly ReadonlyMap<string, Row>[]): Row[] {
  return Array.from(base, ([key, row]) =>
    others
      .flatMap((each) => each.get(key) ?? [])
      .reduce(
        (sum, over) => ({ params: merged(sum.params, over.params), lineage: [...sum.lineage, ...over.lineage] }),
        row,
      ),
  );
}
