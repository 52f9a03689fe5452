/** What the resources with a `metadata` block share: its schema, their names, their plans and their refreshes. */
import { type Fields, getFields, getIn, getList, getText } from "../../core/json.ts";
import type { Labels } from "../../core/object.ts";
import { type App, FairleadError } from "../../index.ts";
import { isUnfinished } from "../iac/lifecycle.ts";
import { type DeclaredMetadata, selectOwnMetadata } from "../iac/metadata.ts";
import { fromFields, toFields } from "./fields.ts";
import { computed, nullable, text, textMap } from "./members.ts";
import { isSame, type SchemaBlock, UNKNOWN } from "./plugin/schema.ts";
import { type PlannedChange, type ProviderConnection, parseId } from "./resource.ts";

export const LABELS_AND_ANNOTATIONS: SchemaBlock = { labels: textMap, annotations: textMap };

export const METADATA: SchemaBlock = {
  name: nullable(text),
  namespace: nullable(text),
  ...LABELS_AND_ANNOTATIONS,
  generation: { type: "number", computed: true },
  resource_version: computed,
  uid: computed,
};

export function checkName(config: Fields): void {
  if (getIn(config, "metadata", 0, "name") === null) throw new FairleadError("input", "metadata needs a name.");
}

export function resolveName(state: Fields, { applicationNamespace }: ProviderConnection): App {
  const name = getText(state, "metadata", 0, "name");
  const found = name ? { name, namespace: getText(state, "metadata", 0, "namespace") } : parseId(state);
  return { name: found.name, namespace: found.namespace || applicationNamespace };
}

export function getDeclaredMetadata(state: Fields | undefined): DeclaredMetadata {
  const { labels, annotations } = toFields(LABELS_AND_ANNOTATIONS, getIn(state, "metadata", 0));
  return { labels: labels as Labels | undefined, annotations: annotations as Labels | undefined };
}

/** The state's `metadata` blocks, with the cluster's labels and annotations if the resource's own differ there. */
export function refreshMetadata(state: Fields, live: DeclaredMetadata): readonly unknown[] {
  const declared = getDeclaredMetadata(state);
  const own = selectOwnMetadata(live, declared);
  const isUnchanged = isSame(own, { labels: declared.labels ?? {}, annotations: declared.annotations ?? {} });
  return isUnchanged ? getList(state, "metadata") : [{ ...getFields(state, "metadata", 0), ...own }];
}

/** A state with the parts of `metadata` that only the cluster can say. */
export function withObservedMetadata(state: Fields, metadata: object): Fields {
  const { name, namespace, generation, resource_version, uid } = fromFields(METADATA, metadata);
  const observed = { ...getFields(state, "metadata", 0), name, namespace, generation, resource_version, uid };
  return { ...state, metadata: [observed] };
}

/** Plans a resource with `metadata` and `spec`. `outputs` are the further attributes that each write computes anew. */
export function planObject(
  prior: Fields | undefined,
  config: Fields,
  { isKnown, applicationNamespace }: ProviderConnection,
  outputs: readonly string[] = [],
): PlannedChange {
  // With `ignore_changes = all`, Terraform clears each attribute that the provider may compute. Only then is there no name.
  if (prior && getIn(config, "metadata", 0, "name") === null) return { state: prior };
  const before = getFields(prior, "metadata", 0);
  const given = getFields(config, "metadata", 0);
  const namespace = given.namespace ?? before.namespace ?? (isKnown ? applicationNamespace : UNKNOWN);
  const withMetadata = (known: Fields): Fields => {
    const { generation = UNKNOWN, resource_version = UNKNOWN, uid = UNKNOWN } = known;
    const metadata = [{ ...given, namespace, generation, resource_version, uid }];
    return getList(config, "metadata").length > 0 ? { ...config, metadata } : config;
  };
  const select = (names: readonly string[], from?: Fields): Fields =>
    Object.fromEntries(names.map((name) => [name, from ? from[name] : UNKNOWN]));
  const still: Fields = { ...withMetadata(before), ...select(["id", "instance", ...outputs], prior) };
  const isUnchanged = prior && isSame([still.metadata, still.spec], [prior.metadata, prior.spec]);
  if (isUnchanged && !isUnfinished(prior.outcome)) return { state: still };
  const moved = Object.entries({ name: given.name, namespace }).filter(([key, value]) => !isSame(value, before[key]));
  const kept = moved.length === 0 ? prior : undefined;
  return {
    state: {
      ...withMetadata(kept && kept.outcome !== "deleted" ? { uid: before.uid } : {}),
      ...select(["id", "instance"], kept),
      ...select(outputs),
    },
    replacing: prior && moved.map(([key]) => ["metadata", 0, key]),
  };
}

/** A change of namespace alone looks like a move, and is a deletion. */
export function warnIfOnlyMoved({ replacing = [] }: PlannedChange, onWarning: (message: string) => void): void {
  if (replacing.map((path) => path.at(-1)).join() !== "namespace") return;
  onWarning(
    "A new namespace replaces it, which deletes all that it has deployed.\nTo keep that, run fairlead app adopt first.",
  );
}
