import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { hasStatus } from "../cluster/api-error.ts";
import type { Address, Cluster, Endpoint } from "../cluster/cluster.ts";
import { type App, formatApp, recordName } from "../resource/app.ts";
import { FairleadError, messageOf } from "../resource/errors.ts";
import { digestOf, type Fields, textAt, toJson } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import { type Body, FORMAT, type Head, type State } from "./state.ts";

const SECRETS: Endpoint = { group: "", version: "v1", kind: "Secret", plural: "secrets" };
const HEAD_LABEL = "fairlead.dev/record";
const PART_LABEL = "fairlead.dev/record-part";
const TYPE = "fairlead.dev/record";

/** Well under the 1 MiB that a Secret may hold. */
const PART_BYTES = 512 * 1024;

/** A record as read, with what is needed to replace just that one. */
export interface Stored {
  readonly state: State;
  readonly resourceVersion: string;
  readonly parts: readonly string[];
  /** What a later release has added to the body, which is written back as it is. */
  readonly unknown: Fields;
}

function addressOf(app: App, name = recordName(app)): Address {
  return { api: SECRETS, namespace: app.namespace, name };
}

function secretOf(
  app: App,
  name: string,
  label: string,
  data: Record<string, Buffer>,
  resourceVersion?: string,
): KubeObject {
  const metadata = { name, namespace: app.namespace, labels: { [label]: app.name }, resourceVersion };
  const encoded = Object.entries(data).map(([key, bytes]) => [key, bytes.toString("base64")]);
  return { apiVersion: "v1", kind: "Secret", type: TYPE, metadata, data: Object.fromEntries(encoded) };
}

function bytesOf(secret: KubeObject, key: string): Buffer {
  return Buffer.from(textAt(secret, "data", key) ?? "", "base64");
}

function damaged(app: App, why: string): FairleadError {
  const remedy = `Deleting Secret/${recordName(app)} and syncing again makes a new one, which knows only what is declared then`;
  return new FairleadError("failed", `The record of ${formatApp(app)} cannot be read: ${why}. ${remedy}.`);
}

function headOf(app: App, secret: KubeObject): Head & { readonly parts: readonly string[] } {
  if (secret.type !== TYPE) {
    throw new FairleadError(
      "refused",
      `Secret/${recordName(app)} in ${app.namespace} is not a Fairlead record. Use another app name.`,
    );
  }
  const format = Number(bytesOf(secret, "format").toString());
  if (format > FORMAT) {
    throw new FairleadError(
      "refused",
      `The record of ${formatApp(app)} has format ${format}, from a later Fairlead. Upgrade this one.`,
    );
  }
  try {
    const head = JSON.parse(bytesOf(secret, "head").toString());
    if (format !== FORMAT || !Array.isArray(head.parts) || !head.operation?.id)
      throw new Error("its head is incomplete");
    return head;
  } catch (error) {
    throw damaged(app, messageOf(error));
  }
}

export async function readRecord(cluster: Cluster, app: App, signal?: AbortSignal): Promise<Stored | undefined> {
  for (let lastTried: string | undefined; ; ) {
    const secret = await cluster.get(addressOf(app), { signal });
    if (!secret) return undefined;
    const { parts, ...head } = headOf(app, secret);
    const resourceVersion = secret.metadata.resourceVersion ?? "";
    const rest = await Promise.all(parts.map((name) => cluster.get(addressOf(app, name), { signal })));
    if (rest.every((part) => part !== undefined)) {
      const packed = Buffer.concat([secret, ...rest].map((part) => bytesOf(part, "body")));
      const body = await promisify(gunzip)(packed).catch((error) => Promise.reject(damaged(app, messageOf(error))));
      const { inventory, ...unknown }: Body = JSON.parse(body.toString());
      return { state: { ...head, inventory }, resourceVersion, parts, unknown };
    }
    // A part goes when a run switches the head, and then there is a new head to read.
    if (lastTried === resourceVersion) throw damaged(app, "one of its parts is missing");
    lastTried = resourceVersion;
  }
}

/** The version of the head alone, to tell cheaply whether the record has changed. */
export async function recordVersion(cluster: Cluster, app: App, signal?: AbortSignal): Promise<string | undefined> {
  return (await cluster.get(addressOf(app), { signal }))?.metadata.resourceVersion;
}

/** With no namespace, of every namespace. A record that cannot be read is passed to `onUnreadable`. */
export async function listHeads(
  cluster: Cluster,
  namespace: string | undefined,
  onUnreadable: (message: string) => void,
  signal?: AbortSignal,
): Promise<{ app: App; head: Head }[]> {
  const { items } = await cluster.list({ api: SECRETS, namespace, labelSelector: HEAD_LABEL }, { signal });
  return items.flatMap((secret) => {
    const app = { name: secret.metadata.labels?.[HEAD_LABEL] ?? "", namespace: secret.metadata.namespace ?? "" };
    try {
      return secret.metadata.name === recordName(app) ? { app, head: headOf(app, secret) } : [];
    } catch (error) {
      onUnreadable(messageOf(error));
      return [];
    }
  });
}

/** `ours` are the operations that the stored head may name: the one that this run found there, and its own. */
async function switchHead(
  cluster: Cluster,
  app: App,
  head: KubeObject,
  ours: readonly (string | undefined)[],
  signal?: AbortSignal,
): Promise<KubeObject> {
  const options = { signal, urgent: true };
  try {
    return await (head.metadata.resourceVersion
      ? cluster.update(SECRETS, head, options)
      : cluster.create(SECRETS, head, options));
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
    // The conflict may be with a write of ours whose reply was lost, or with a tool that only labels Secrets.
    const current = await cluster.get(addressOf(app), options);
    if (current && ours.includes(runOf(headOf(app, current))))
      return switchHead(cluster, app, { ...current, data: head.data }, ours, signal);
    throw new FairleadError("locked", `Another run has changed the record of ${formatApp(app)} during this one.`);
  }
}

/** A run that resumes an operation keeps its id, and signs it anew. */
function runOf({ operation }: Head): string {
  return `${operation.id} ${operation.by}`;
}

/** Deletes the parts that the head does not name, whichever run left them. */
async function sweep(
  cluster: Cluster,
  app: App,
  known: readonly string[],
  keep: readonly string[],
  signal?: AbortSignal,
): Promise<void> {
  const collection = { api: SECRETS, namespace: app.namespace, labelSelector: `${PART_LABEL}=${app.name}` };
  const listed = await cluster.list(collection, { signal, metadataOnly: true }).catch((error) => {
    if (!hasStatus(error, 403)) throw error;
  });
  const names = new Set([...known, ...(listed?.items.flatMap(({ metadata }) => metadata.name ?? []) ?? [])]);
  await Promise.all(
    [...names].filter((name) => !keep.includes(name)).map((name) => cluster.delete(addressOf(app, name), { signal })),
  );
}

/** Parts are named by their content and written first, so a reader always finds one whole record. */
export async function writeRecord(
  cluster: Cluster,
  app: App,
  state: State,
  over: Stored | undefined,
  signal?: AbortSignal,
): Promise<Stored> {
  const { inventory, ...head } = state;
  const packed = await promisify(gzip)(JSON.stringify({ ...over?.unknown, inventory } satisfies Body));
  const chunkAt = (index: number): Buffer => packed.subarray(index * PART_BYTES, (index + 1) * PART_BYTES);
  const parts = Array.from({ length: Math.ceil(packed.length / PART_BYTES) - 1 }, (_, index) => {
    const body = chunkAt(index + 1);
    return secretOf(app, `${recordName(app)}.${digestOf(body.toString("base64"))}`, PART_LABEL, { body });
  });
  await Promise.all(parts.map((part) => cluster.apply(SECRETS, part, { signal, urgent: true })));

  const names = parts.flatMap(({ metadata }) => metadata.name ?? []);
  const data = {
    format: Buffer.from(String(FORMAT)),
    head: Buffer.from(toJson({ ...head, parts: names })),
    body: chunkAt(0),
  };
  const written = await switchHead(
    cluster,
    app,
    secretOf(app, recordName(app), HEAD_LABEL, data, over?.resourceVersion),
    [runOf(state), over && runOf(over.state)],
    signal,
  );
  if (names.length > 0 || over?.parts.length) await sweep(cluster, app, over?.parts ?? [], names, signal);
  return { state, resourceVersion: written.metadata.resourceVersion ?? "", parts: names, unknown: over?.unknown ?? {} };
}

/** The record is emptied first, so that the head, which goes last, never names a part that has gone. */
export async function eraseRecord(cluster: Cluster, app: App, stored: Stored, signal?: AbortSignal): Promise<void> {
  const emptied = await writeRecord(cluster, app, { ...stored.state, size: 0, inventory: [] }, stored, signal);
  await sweep(cluster, app, [], [], signal);
  await cluster.delete(addressOf(app), { resourceVersion: emptied.resourceVersion, signal });
}
