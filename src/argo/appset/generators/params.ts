/** What generators read, and the parameters that the list, clusters, matrix and merge generators give. */

import { FairleadError } from "../../../core/errors.ts";
import { type Fields, getIn, isFields, toJson } from "../../../core/json.ts";
import type { Labels } from "../../../core/object.ts";
import { getSelectorKeys, matchesSelector } from "../../../core/view.ts";
import type { RepoTree } from "../../../source/fetch/tree.ts";
import { IN_CLUSTER, IN_CLUSTER_NAME } from "../../api/names.ts";
import { normalizeName } from "../../template/functions/strings.ts";
import { flattenParams, mergeMaps, toTextMap } from "../../template/values.ts";
import type { AskRemote } from "./remote.ts";

/** What a cluster's Secret tells a template. It holds no credential. */
export interface GeneratorCluster {
  readonly name: string;
  readonly server: string;
  readonly project: string;
  readonly labels: Labels;
  readonly annotations: Labels;
}

export interface RepoRevision {
  readonly repoURL: string;
  readonly revision: string;
  /** The time between polls, in milliseconds, where the generator asks for its own. */
  readonly pollEvery?: number;
}

/** All that generators read outside their set. */
export interface GeneratorInputs {
  /** The clusters that have a Secret. */
  clusters(): readonly GeneratorCluster[];
  tree(revision: RepoRevision): Promise<RepoTree>;
  /** Asks a Git host's API, or a plugin. */
  readonly ask: AskRemote;
  /** Why no Git generator may run, as a clause. */
  readonly gitRefusal?: string;
  /** Whether to use Argo CD's new Git file globbing, in which only `**` crosses folders. */
  readonly hasStrictGlobs: boolean;
}

/** The parameters in a file or an `elementsYaml`: one mapping, or a list of them. */
export function toElements(document: unknown, name: string): Fields[] {
  const elements = [document].flat();
  if (elements.every(isFields)) return elements;
  throw new FairleadError("input", `${name} must hold a mapping, or a list of mappings`);
}

const OWN: GeneratorCluster = { name: IN_CLUSTER_NAME, server: IN_CLUSTER, project: "", labels: {}, annotations: {} };

/**
 * The parameters of the clusters that a selector matches. With no Secret, the controller's own cluster has no labels,
 * and any selector leaves it out.
 */
export function buildClusterParams(registered: readonly GeneratorCluster[], selector: unknown): Fields[] {
  const chosen = registered.filter(({ labels }) => matchesSelector(selector, labels));
  const addsOwn = getSelectorKeys(selector).length === 0 && !chosen.some(({ server }) => server === IN_CLUSTER);
  return [...chosen, ...(addsOwn ? [OWN] : [])].map(({ name, server, project, labels, annotations }) => ({
    name,
    nameNormalized: normalizeName(name),
    server,
    project,
    metadata: { labels: toTextMap(labels), annotations: toTextMap(annotations) },
  }));
}

/** The parameters of one Application. */
export interface ParamsRow {
  readonly params: Fields;
  /** The ids of the generators that had a part in it. */
  readonly lineage: readonly string[];
  /** The pull requests and branches that it stands for. They tell it apart, whatever their commits. */
  readonly keys: readonly string[];
}

/**
 * Joins one row of each generator of a matrix. With Go templates the first wins. Without them, the two may not
 * disagree.
 */
export function crossRows(first: ParamsRow, second: ParamsRow, isGo: boolean): ParamsRow {
  const clash = Object.keys(second.params).find(
    (key) => (getIn(first.params, key) ?? second.params[key]) !== second.params[key],
  );
  if (clash !== undefined && !isGo) {
    const remedy = /^path\b/.test(clash) ? ". Give one of them a pathParamPrefix" : "";
    throw new FairleadError("input", `both generators have the parameter ${clash}, with different values${remedy}`);
  }
  return joinRows(first, second, mergeMaps(second.params, first.params));
}

function joinRows(first: ParamsRow, second: ParamsRow, params: Fields): ParamsRow {
  return { params, lineage: [...first.lineage, ...second.lineage], keys: [...first.keys, ...second.keys] };
}

export function indexByMergeKey(rows: readonly ParamsRow[], keys: readonly string[]): Map<string, ParamsRow> {
  const keyed = new Map<string, ParamsRow>();
  for (const row of rows) {
    const values = keys.map((key) => getIn(row.params, key) ?? getIn(flattenParams(row.params), key));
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
export function mergeRows([base = new Map(), ...others]: readonly ReadonlyMap<string, ParamsRow>[]): ParamsRow[] {
  return Array.from(base, ([key, row]) =>
    others
      .flatMap((each) => each.get(key) ?? [])
      .reduce((sum, over) => joinRows(sum, over, mergeMaps(sum.params, over.params)), row),
  );
}
