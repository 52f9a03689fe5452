import { constants, gunzipSync, gzipSync } from "node:zlib";
import { type App, formatApp, getRecordName, getRecordNamespace } from "../core/app.ts";
import { FairleadError, getMessage } from "../core/errors.ts";
import { getText, toDigest } from "../core/json.ts";
import type { KubeObject, Labels } from "../core/object.ts";
import type { Cluster, ObjectAddress } from "../kube/cluster.ts";
import { SECRETS } from "../kube/endpoints.ts";
import { hasStatus } from "../kube/errors.ts";

export const RECORD_TYPE = "fairlead.dev/record";
const PART_LABEL = "fairlead.dev/record-part";

/** The size of a part. The head holds two of these, under the 1 MiB that a Secret may. */
const PART_BYTES = 448 * 1024;

/** Gzipped JSON of any length: its start, which the head holds, and the names of the Secrets that hold the rest. */
export interface ChunkedJson {
  readonly start: Buffer;
  readonly parts: readonly string[];
}

/** Where an app's record is, for one call. */
export interface RecordLocation {
  readonly cluster: Cluster;
  /** The cluster that the app deploys to, which has the keys to its archive. Default: the record's. */
  readonly destination?: Cluster;
  readonly app: App;
  readonly signal?: AbortSignal;
}

export class DamagedRecordError extends FairleadError {
  constructor(app: App, why: string) {
    const remedy = `Deleting Secret/${getRecordName(app)} and syncing again makes a new one, with no history`;
    super("failed", `The record of ${formatApp(app)} cannot be read: ${why}. ${remedy}.`);
  }
}

export function toRecordAddress(app: App, name = getRecordName(app)): ObjectAddress {
  return { api: SECRETS, namespace: getRecordNamespace(app), name };
}

export function buildRecordSecret(
  { name, namespace }: ObjectAddress,
  labels: Labels,
  data: Record<string, Buffer>,
): KubeObject {
  const metadata = { name, namespace, labels };
  const encoded = Object.entries(data).map(([key, bytes]) => [key, bytes.toString("base64")]);
  return { apiVersion: "v1", kind: "Secret", type: RECORD_TYPE, metadata, data: Object.fromEntries(encoded) };
}

export function getSecretBytes(secret: KubeObject, key: string): Buffer {
  return Buffer.from(getText(secret, "data", key) ?? "", "base64");
}

/** Writes a value in parts. They are named by content and written before their head, so readers find a whole record. */
export async function writeChunked({ cluster, app, signal }: RecordLocation, value: unknown): Promise<ChunkedJson> {
  const bytes = gzipSync(JSON.stringify(value), { level: constants.Z_BEST_SPEED });
  const chunkAt = (index: number): Buffer => bytes.subarray(index * PART_BYTES, (index + 1) * PART_BYTES);
  const writePart = async (body: Buffer): Promise<string> => {
    const name = `${getRecordName(app)}.${toDigest(body.toString("base64"))}`;
    const part = buildRecordSecret(toRecordAddress(app, name), { [PART_LABEL]: app.name }, { body });
    await cluster.apply(SECRETS, part, { signal });
    return name;
  };
  const rest = Array.from({ length: Math.ceil(bytes.length / PART_BYTES) - 1 }, (_, index) => chunkAt(index + 1));
  return { start: chunkAt(0), parts: await Promise.all(rest.map(writePart)) };
}

export async function readChunked<T>(location: RecordLocation, { start, parts }: ChunkedJson): Promise<T> {
  const { cluster, app, signal } = location;
  const rest = await Promise.all(parts.map((name) => cluster.get(toRecordAddress(app, name), { signal })));
  if (!rest.every((part) => part !== undefined)) throw new DamagedRecordError(app, "one of its parts is missing");
  try {
    const bytes = gunzipSync(Buffer.concat([start, ...rest.map((part) => getSecretBytes(part, "body"))]));
    return JSON.parse(bytes.toString());
  } catch (error) {
    // A JSON error would quote the text, which may hold secret values.
    throw new DamagedRecordError(app, error instanceof SyntaxError ? "it is not JSON" : getMessage(error));
  }
}

/** Deletes the parts that the head does not name, whichever run left them. */
export async function deleteStaleParts(
  { cluster, app, signal }: RecordLocation,
  known: readonly string[],
  keep: readonly string[],
): Promise<void> {
  const collection = { api: SECRETS, namespace: getRecordNamespace(app), labelSelector: `${PART_LABEL}=${app.name}` };
  const listed = await cluster.list(collection, { signal, metadataOnly: true }).catch((error) => {
    if (!hasStatus(error, 403)) throw error;
  });
  const names = new Set([...known, ...(listed?.items.flatMap(({ metadata }) => metadata.name ?? []) ?? [])]);
  // An Application may share its label with an app of `sync`, and an edited head may name any Secret.
  const spent = [...names].filter((name) => name.startsWith(`${getRecordName(app)}.`) && !keep.includes(name));
  await Promise.all(spent.map((name) => cluster.delete(toRecordAddress(app, name), { signal })));
}
