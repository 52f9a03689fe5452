/** Reads the values that an app's charts take from Secrets and ConfigMaps in its namespace. */
import { noteAwaited } from "../core/deadline.ts";
import { FairleadError } from "../core/errors.ts";
import { type ClusterValues, formatValuesReference } from "../core/values-reference.ts";
import type { RenderContext } from "./source.ts";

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
