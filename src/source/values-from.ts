/** Reads the values that an app's charts take from Secrets and ConfigMaps in its namespace. */
import { noteAwaited } from "../core/deadline.ts";
import { FairleadError } from "../core/errors.ts";
import { type ClusterValues, formatValuesReference } from "../core/values-reference.ts";
import type { RenderContext, SourceType } from "./source.ts";

/** The values of the context's `valuesFrom`, the weakest first. */
export async function readClusterValues(
  context: Pick<RenderContext, "valuesFrom" | "capabilities" | "namespace" | "signal" | "onValuesWait">,
): Promise<ClusterValues[]> {
  const { valuesFrom = [], capabilities, namespace, signal, onValuesWait: onWait } = context;
  const readValues = valuesFrom.length > 0 ? (await capabilities?.())?.readValues : undefined;
  const values: ClusterValues[] = [];
  for (const reference of valuesFrom) {
    const name = formatValuesReference(reference);
    if (!readValues) throw new FairleadError("input", `The values in ${name} cannot be read without a cluster.`);
    const reading = readValues(reference, { namespace, signal, onWait });
    values.push(await reading.finally(() => noteAwaited(signal?.reason, `the values in ${name}`)));
  }
  return values;
}

/** Throws if an app that has values in the cluster has no source to take them. */
export function requireChart(types: readonly (SourceType | undefined)[]): void {
  if (!types.includes("Helm"))
    throw new FairleadError("input", "Values from the cluster are for a Helm chart, and no source is one.");
}
