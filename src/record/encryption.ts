/**
 * Encrypts what the archive has of Secrets that are deployed to other namespaces than the record's. Each namespace keeps
 * the key to its own, so a Secret's value can be had only by someone who may read Secrets where it is deployed.
 */
import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { type App, getKeySecretName, holdsRecord, KEY_LABEL } from "../core/app.ts";
import type { KubeObject } from "../core/object.ts";
import { createRedactor, findSecretValues } from "../core/redact.ts";
import type { ObjectAddress } from "../kube/cluster.ts";
import { SECRETS } from "../kube/endpoints.ts";
import { hasStatus } from "../kube/errors.ts";
import { buildRecordSecret, getSecretBytes, type RecordLocation } from "./parts.ts";
import type { Archive, ArchivedObject, ArchivedRender, SealedText } from "./state.ts";

/** The archive's keys, by namespace. Each has 32 bytes for the cipher, and 32 for its nonces. */
type ArchiveKeys = ReadonlyMap<string, Buffer>;

const KEY_BYTES = 64;
const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

function encrypt(text: string, namespace: string, keys: ArchiveKeys): SealedText {
  const key = keys.get(namespace);
  if (!key) throw new Error(`There is no key for the namespace ${namespace}`);
  // The same text gives the same result, so that revisions can share an object.
  const nonce = createHmac("sha256", key.subarray(32)).update(text).digest().subarray(0, NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, key.subarray(0, 32), nonce);
  const body = Buffer.concat([cipher.update(gzipSync(text)), cipher.final()]);
  return { namespace, data: Buffer.concat([nonce, body, cipher.getAuthTag()]).toString("base64") };
}

/** The plain text. Undefined if the key has gone, or is another than the one that sealed it. */
function decrypt(sealed: SealedText | undefined, keys: ArchiveKeys): string | undefined {
  const key = sealed && keys.get(sealed.namespace);
  if (!sealed || !key) return undefined;
  const bytes = Buffer.from(sealed.data, "base64");
  try {
    const decipher = createDecipheriv(CIPHER, key.subarray(0, 32), bytes.subarray(0, NONCE_BYTES));
    decipher.setAuthTag(bytes.subarray(-TAG_BYTES));
    const body = Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
    return gunzipSync(body).toString();
  } catch {
    return undefined;
  }
}

/**
 * By index, the namespace whose key must seal an object. That is each object outside the record's namespace that holds
 * a Secret or a sensitive field, repeats one of their values, or is what a chart made of sensitive values.
 */
export function findSensitive({ objects, revisions }: Archive, app: App): Map<number, string> {
  const renders = Object.values(revisions).flatMap(({ renders = [] }) => renders);
  const rendered = new Set(renders.flatMap(({ summary, output }) => (summary.sensitiveValues ? output : [])));
  if (rendered.size === 0 && !objects.some(({ json }) => /secret|sensitive-fields/i.test(json))) return new Map();
  const foreign = objects.flatMap(({ json, sealed }, index) => {
    const object: KubeObject = JSON.parse(json);
    // What a chart gives may leave out the namespace.
    const namespace = object.metadata.namespace || app.namespace;
    return sealed || !namespace || holdsRecord(app, namespace) ? [] : { index, json, object, namespace };
  });
  const holders = new Set(
    foreign.filter(({ index, object }) => rendered.has(index) || findSecretValues([object]).length > 0),
  );
  if (holders.size === 0) return new Map();
  const redact = createRedactor([...holders].map(({ object }) => object));
  const sensitive = foreign.filter((each) => holders.has(each) || redact(each.json) !== each.json);
  return new Map(sensitive.map(({ index, namespace }) => [index, namespace]));
}

/** What stays readable of a sealed object: its name, and when it runs if it is a hook. */
function toPlaceholder({ apiVersion, kind, metadata }: KubeObject): KubeObject {
  const { name, generateName, namespace } = metadata;
  const hooks = Object.entries(metadata.annotations ?? {}).filter(([key]) => key.endsWith("/hook"));
  return { apiVersion, kind, metadata: { name, generateName, namespace, annotations: Object.fromEntries(hooks) } };
}

function mapRenders({ revisions }: Archive, change: (render: ArchivedRender) => ArchivedRender): Archive["revisions"] {
  const entries = Object.entries(revisions).map(([number, revision]) => [
    number,
    revision.renders ? { ...revision, renders: revision.renders.map(change) } : revision,
  ]);
  return Object.fromEntries(entries);
}

/** Encrypts the sensitive objects, with their chart's values, which they are made from, and notes, which quote them. */
export function sealArchive(archive: Archive, sensitive: ReadonlyMap<number, string>, keys: ArchiveKeys): Archive {
  if (sensitive.size === 0) return archive;
  const objects = archive.objects.map((each, index): ArchivedObject => {
    const namespace = sensitive.get(index);
    if (namespace === undefined) return each;
    const json = JSON.stringify(toPlaceholder(JSON.parse(each.json)));
    return { ...each, json, sealed: encrypt(each.json, namespace, keys) };
  });
  const revisions = mapRenders(archive, (render) => {
    const namespace = render.output.map((index) => sensitive.get(index)).find((each) => each !== undefined);
    if (namespace === undefined || render.sealed) return render;
    return { ...render, summary: {}, sealed: encrypt(JSON.stringify(render.summary), namespace, keys) };
  });
  return { ...archive, objects, revisions };
}

/** Decrypts an archive. What none of the keys opens stays as it is. */
export function unsealArchive(archive: Archive, keys: ArchiveKeys): Archive {
  if (keys.size === 0) return archive;
  const objects = archive.objects.map((each) => {
    const json = decrypt(each.sealed, keys);
    return json === undefined ? each : { ...each, json, sealed: undefined };
  });
  const revisions = mapRenders(archive, (render) => {
    const json = decrypt(render.sealed, keys);
    return json === undefined ? render : { ...render, summary: JSON.parse(json), sealed: undefined };
  });
  return { ...archive, objects, revisions };
}

export function getKeyNamespaces({ objects }: Archive): string[] {
  return [...new Set(objects.flatMap(({ sealed }) => sealed?.namespace ?? []))];
}

function toKeyAddress(app: App, namespace: string): ObjectAddress {
  return { api: SECRETS, namespace, name: getKeySecretName(app) };
}

async function readKey(location: RecordLocation, namespace: string): Promise<Buffer | "absent" | "forbidden"> {
  const { cluster, destination = cluster, app, signal } = location;
  try {
    const secret = await destination.get(toKeyAddress(app, namespace), { signal });
    const key = secret && getSecretBytes(secret, "key");
    return key?.length === KEY_BYTES ? key : "absent";
  } catch (error) {
    if (hasStatus(error, 403)) return "forbidden";
    throw error;
  }
}

/** Up to this many keys are read one by one. */
const MAX_KEYS_BY_NAME = 4;

/** The app's keys in all namespaces, in one request. There are none for a user who may not list them. */
async function listKeys({ cluster, destination = cluster, app, signal }: RecordLocation): Promise<ArchiveKeys> {
  const listed = await destination
    .list({ api: SECRETS, labelSelector: `${KEY_LABEL}=${app.name}` }, { signal })
    .catch((error) => {
      if (!hasStatus(error, 403)) throw error;
    });
  const own = listed?.items.filter(
    (each) => each.metadata.name === getKeySecretName(app) && getSecretBytes(each, "key").length === KEY_BYTES,
  );
  return new Map(own?.map((secret) => [secret.metadata.namespace ?? "", getSecretBytes(secret, "key")]));
}

/** Those of the keys that exist, and that this user may read. */
export async function readKeys(place: RecordLocation, namespaces: readonly string[]): Promise<ArchiveKeys> {
  const listed = namespaces.length > MAX_KEYS_BY_NAME ? await listKeys(place) : undefined;
  const read = async (name: string) => [name, listed?.get(name) ?? (await readKey(place, name))] as const;
  const found = await Promise.all(namespaces.map(read));
  return new Map(found.flatMap(([namespace, key]) => (typeof key === "string" ? [] : [[namespace, key] as const])));
}

/** A namespace that is absent may be one that the run has yet to create. */
export async function saveKey(
  location: RecordLocation,
  namespace: string,
  key: Buffer,
): Promise<"saved" | "absent" | "refused"> {
  const { cluster, destination = cluster, app, signal } = location;
  const secret = buildRecordSecret(toKeyAddress(app, namespace), { [KEY_LABEL]: app.name }, { key });
  try {
    await destination.apply(SECRETS, secret, { signal });
    return "saved";
  } catch (error) {
    if (!hasStatus(error, 400, 403, 404, 422)) throw error;
    return error.status === 404 ? "absent" : "refused";
  }
}

/** By namespace, the keys that are not stored: one that waits for its namespace, or `refused` where none can be. */
export type UnsavedKeys = ReadonlyMap<string, Buffer | "refused">;

/** A key for each namespace. One that may not be read is never replaced, so what is sealed for it cannot be opened. */
export async function obtainKeys(
  location: RecordLocation,
  namespaces: Iterable<string>,
): Promise<{ keys: ArchiveKeys; unsaved: UnsavedKeys }> {
  const keys = new Map<string, Buffer>();
  const unsaved = new Map<string, Buffer | "refused">();
  const obtain = async (namespace: string): Promise<void> => {
    const found = await readKey(location, namespace);
    const key = typeof found === "string" ? randomBytes(KEY_BYTES) : found;
    keys.set(namespace, key);
    if (typeof found !== "string") return;
    const outcome = found === "absent" ? await saveKey(location, namespace, key) : "refused";
    if (outcome !== "saved") unsaved.set(namespace, outcome === "absent" ? key : outcome);
  };
  await Promise.all([...namespaces].map(obtain));
  return { keys, unsaved };
}

export async function deleteKeys(location: RecordLocation, namespaces: readonly string[]): Promise<void> {
  const { cluster, destination = cluster, app, signal } = location;
  await Promise.all(
    namespaces.map((namespace) =>
      destination.delete(toKeyAddress(app, namespace), { signal }).catch((error) => {
        if (!hasStatus(error, 403)) throw error;
      }),
    ),
  );
}
