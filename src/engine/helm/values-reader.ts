/** Reads a chart's values from a Secret or a ConfigMap, and follows their changes. */
import { createChildAbort } from "../../core/abort.ts";
import { FairleadError } from "../../core/errors.ts";
import { getFields, getText, toDigest } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import {
  type ClusterValues,
  DEFAULT_VALUES_KEY,
  MissingValuesError,
  type ValuesReader,
  type ValuesReference,
  type ValuesRequest,
} from "../../core/values-reference.ts";
import { Informer } from "../../kube/cache/informer.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { CONFIG_MAPS, SECRETS } from "../../kube/endpoints.ts";
import type { SyncTarget } from "../target.ts";

const ENDPOINTS = { Secret: SECRETS, ConfigMap: CONFIG_MAPS };

function findValues(object: KubeObject | undefined, reference: ValuesReference): ClusterValues | undefined {
  const { kind, key = DEFAULT_VALUES_KEY } = reference;
  const encoded = getText(object, kind === "Secret" ? "data" : "binaryData", key);
  const text = encoded === undefined ? getText(object, "data", key) : Buffer.from(encoded, "base64").toString();
  return text === undefined ? undefined : { reference, text, digest: toDigest([object?.metadata.uid, text]) };
}

function describeAbsence(object: KubeObject | undefined, reference: ValuesReference, namespace: string): string {
  const { kind, name, key = DEFAULT_VALUES_KEY } = reference;
  const start = `The chart's values are in ${kind}/${name} in the namespace ${namespace}`;
  if (!object) return `${start}, which does not exist yet. It must be made outside this app.`;
  return `${start}, which has no key ${key} yet. Its keys are: ${Object.keys(getFields(object, "data")).join(", ") || "none"}.`;
}

/**
 * Tells `onValues` what a reference stands for, or undefined while that is absent: at first, and then at every write of
 * its object. It resolves when the signal aborts, and rejects if the watch is lost for good.
 */
export function watchValues(
  cluster: Cluster,
  reference: ValuesReference,
  { namespace, signal }: { readonly namespace: string; readonly signal: AbortSignal },
  onValues: (values: ClusterValues | undefined) => void,
): Promise<void> {
  const informer: Informer<ClusterValues | undefined> = new Informer({
    transform: (object) => findValues(object, reference),
    getKey: () => reference.name,
    onChange: () => onValues(informer.values()[0]),
  });
  const collection = { api: ENDPOINTS[reference.kind], namespace, fieldSelector: `metadata.name=${reference.name}` };
  return informer.watch(cluster, collection, signal).ended;
}

async function waitForValues(
  cluster: Cluster,
  reference: ValuesReference,
  request: ValuesRequest,
): Promise<ClusterValues> {
  const found = createChildAbort(request.signal);
  const { signal } = found;
  await watchValues(cluster, reference, { ...request, signal }, (values) => values && found.abort(values));
  request.signal?.throwIfAborted();
  return found.signal.reason;
}

export function createValuesReader({ cluster, forbids }: Pick<SyncTarget, "cluster" | "forbids">): ValuesReader {
  return async (reference, request) => {
    const { kind, name } = reference;
    const { namespace, signal, onWait } = request;
    if (!namespace) throw new FairleadError("input", `The values in ${kind}/${name} need a destination namespace.`);
    const why = forbids?.({ group: "", kind, namespace, name });
    if (why) throw new FairleadError("refused", `The values in ${kind}/${name} may not be read: ${why}.`);
    const object = await cluster.get({ api: ENDPOINTS[kind], namespace, name }, { signal });
    const values = findValues(object, reference);
    if (values) return values;
    const absence = describeAbsence(object, reference, namespace);
    if (!onWait) throw new MissingValuesError(absence);
    onWait(absence);
    return waitForValues(cluster, reference, request);
  };
}
