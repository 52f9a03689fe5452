import { promisify } from "node:util";
import { constants, gunzip, gzip } from "node:zlib";
import { hasStatus } from "../cluster/api-error.ts";
import type { Address, Cluster, Endpoint } from "../cluster/cluster.ts";
import { type App, formatApp, recordName, recordNamespace } from "../resource/app.ts";
import { FairleadError, messageOf } from "../resource/errors.ts";
import { digestOf, textAt } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";

export const SECRETS: Endpoint = { group: "", version: "v1", kind: "Secret", plural: "secrets" };
export const TYPE = "fairlead.dev/record";
const PART_LABEL = "fairlead.dev/record-part";

/** The head holds two of these, under the 1 MiB that a Secret may. */
const PART_BYTES = 448 * 1024;

/** Gzipped JSON of any length: its start, which the head holds, and the names of the Secrets that hold the rest. */
export interface Packed {
  readonly start: Buffer;
  readonly parts: readonly string[];
}

/** Where an app's record is, for one call. */
export interface Place {
  readonly cluster: Cluster;
  /** The cluster that the app deploys to, which has the keys to its archive. Default: the record's. */
  readonly destination?: Cluster;
  readonly app: App;
  readonly signal?: AbortSignal;
}

export class DamagedRecord extends FairleadError {
  constructor(app: App, why: string) {
    const remedy = `Deleting Secret/${recordName(app)} and syncing again makes a new one, with no history`;
    super("failed", `The record of ${formatApp(app)} cannot be read: ${why}. ${remedy}.`);
  }
}

export function addressOf(app: App, name = recordName(app)): Address {
  return { api: SECRETS, namespace: recordNamespace(app), name };
}

export function secretOf(app: App, name: string, label: string, data: Readonly<Record<string, Buffer>>): KubeObject {
  const metadata = { name, namespace: recordNamespace(app), labels: { [label]: app.name } };
  const encoded = Object.entries(data).map(([key, bytes]) => [key, bytes.toString("base64")]);
  return { apiVersion: "v1", kind: "Secret", type: TYPE, metadata, data: Object.fromEntries(encoded) };
}

export function bytesOf(secret: KubeObject, key: string): Buffer {
  return Buffer.from(textAt(secret, "data", key) ?? "", "base64");
}

/** Parts are named by their content and written before the head that names them, so a reader finds one whole record. */
export async function pack({ cluster, app, signal }: Place, value: unknown): Promise<Packed> {
  const bytes = await promisify(gzip)(JSON.stringify(value), { level: constants.Z_BEST_SPEED });
  const chunkAt = (index: number): Buffer => bytes.subarray(index * PART_BYTES, (index + 1) * PART_BYTES);
  const writePart = async (body: Buffer): Promise<string> => {
    const name = `${recordName(app)}.${digestOf(body.toString("base64"))}`;
    await cluster.apply(SECRETS, secretOf(app, name, PART_LABEL, { body }), { signal });
    return name;
  };
  const rest = Array.from({ length: Math.ceil(bytes.length / PART_BYTES) - 1 }, (_, index) => chunkAt(index + 1));
  return { start: chunkAt(0), parts: await Promise.all(rest.map(writePart)) };
}

export async function unpack<T>({ cluster, app, signal }: Place, { start, parts }: Packed): Promise<T> {
  const rest = await Promise.all(parts.map((name) => cluster.get(addressOf(app, name), { signal })));
  if (!rest.every((part) => part !== undefined)) throw new DamagedRecord(app, "one of its parts is missing");
  try {
    const bytes = await promisify(gunzip)(Buffer.concat([start, ...rest.map((part) => bytesOf(part, "body"))]));
    return JSON.parse(bytes.toString());
  } catch (error) {
    // A JSON error would quote the text, which may hold secret values.
    throw new DamagedRecord(app, error instanceof SyntaxError ? "it is not JSON" : messageOf(error));
  }
}

/** Deletes the parts that the head does not name, whichever run left them. */
export async function sweep(
  { cluster, app, signal }: Place,
  known: readonly string[],
  keep: readonly string[],
): Promise<void> {
  const collection = { api: SECRETS, namespace: recordNamespace(app), labelSelector: `${PART_LABEL}=${app.name}` };
  const listed = await cluster.list(collection, { signal, metadataOnly: true }).catch((error) => {
    if (!hasStatus(error, 403)) throw error;
  });
  const names = new Set([...known, ...(listed?.items.flatMap(({ metadata }) => metadata.name ?? []) ?? [])]);
  // An Application may share its label with an app of `sync`, and an edited head may name any Secret.
  const spent = [...names].filter((name) => name.startsWith(`${recordName(app)}.`) && !keep.includes(name));
  await Promise.all(spent.map((name) => cluster.delete(addressOf(app, name), { signal })));
}
