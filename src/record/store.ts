import { raceAbort } from "../core/abort.ts";
import {
  type App,
  formatApp,
  getKeySecretName,
  getRecordName,
  getRecordNamespace,
  withAnnotations,
} from "../core/app.ts";
import { FairleadError, getMessage } from "../core/errors.ts";
import { type Fields, getIn, getNumber, parseJson, toJson, withField } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import type { Cluster, ObjectCache } from "../kube/cluster.ts";
import { SECRETS } from "../kube/endpoints.ts";
import { hasStatus } from "../kube/errors.ts";
import {
  deleteKeys,
  findSensitive,
  getKeyNamespaces,
  obtainKeys,
  readKeys,
  sealArchive,
  type UnsavedKeys,
  unsealArchive,
} from "./encryption.ts";
import { EMPTY_ARCHIVE } from "./history.ts";
import {
  buildRecordSecret,
  type ChunkedJson,
  DamagedRecordError,
  deleteStaleParts,
  getSecretBytes,
  RECORD_TYPE,
  type RecordLocation,
  readChunked,
  toRecordAddress,
  writeChunked,
} from "./parts.ts";
import { type Archive, RECORD_FORMAT, type RecordHead, type RecordState } from "./state.ts";

export const HEAD_LABEL = "fairlead.dev/record";
/** The annotation that repeats what a list of apps shows, so that it need read only metadata. */
const SUMMARY = "fairlead.dev/summary";

/** A record as read, with what is needed to replace just that one. */
export interface StoredRecord {
  readonly state: RecordState;
  readonly format: number;
  readonly resourceVersion: string;
  /** The UID of the head's Secret. */
  readonly uid?: string;
  /** Whether someone has put it back from a copy, so it may know less than was done. */
  readonly isRestored?: boolean;
  /** The names of the body's parts. */
  readonly parts: readonly string[];
  /** The archive. Most runs only pass it on, so it is not unpacked. */
  readonly archive: ChunkedJson;
  /** The namespaces that hold a key to the archive. */
  readonly keyNamespaces: readonly string[];
  /** Keys that this run has made, and could not store yet. */
  readonly unsavedKeys?: UnsavedKeys;
  /** What a later release has added to the body, which is written back as it is. */
  readonly unknown: Fields;
}

interface StoredHead extends RecordHead {
  readonly parts: readonly string[];
  readonly archiveParts?: readonly string[];
  readonly keyNamespaces?: readonly string[];
  /** The UID of the Secret that it was written to. */
  readonly secretUid?: string;
}

type RecordBody = Pick<RecordState, "inventory" | "trace"> & Partial<Pick<RecordState, "history">>;

const getFormat = (secret: KubeObject): number => Number(getSecretBytes(secret, "format").toString());

/** Whether the record was restored. A copy comes back as a new Secret, or is written over it by another manager. */
function detectRestore({ metadata }: KubeObject, secretUid = metadata.uid): boolean {
  const writers = metadata.managedFields?.filter(({ fieldsV1 }) => getIn(fieldsV1, "f:data")) ?? [];
  return secretUid !== metadata.uid || writers.some(({ manager }) => manager !== "fairlead");
}

function parseHead(app: App, secret: KubeObject): StoredHead {
  if (secret.type !== RECORD_TYPE) {
    const name = `Secret/${getRecordName(app)} in ${getRecordNamespace(app)}`;
    throw new FairleadError("refused", `${name} is not a Fairlead record. Use another app name.`);
  }
  const format = getFormat(secret);
  if (format > RECORD_FORMAT) {
    const message = `The record of ${formatApp(app)} has format ${format}, from a later Fairlead. Upgrade this one.`;
    throw new FairleadError("refused", message);
  }
  try {
    const head: StoredHead = JSON.parse(getSecretBytes(secret, "head").toString());
    if (format >= 1 && Array.isArray(head.parts) && head.operation.id) return head;
    throw new Error("its head is incomplete");
  } catch (error) {
    throw new DamagedRecordError(app, getMessage(error));
  }
}

export async function readRecord(
  cluster: Cluster,
  app: App,
  signal?: AbortSignal,
  cache?: ObjectCache,
): Promise<StoredRecord | undefined> {
  const address = toRecordAddress(app);
  const secret = (cache && (await raceAbort(cache.find(address), signal))) ?? (await cluster.get(address, { signal }));
  if (!secret || secret === "absent") return undefined;
  const { parts, archiveParts = [], keyNamespaces = [], secretUid, ...head } = parseHead(app, secret);
  const { resourceVersion = "", uid } = secret.metadata;
  try {
    const body = { start: getSecretBytes(secret, "body"), parts };
    const {
      inventory,
      history = [],
      trace,
      ...unknown
    } = await readChunked<RecordBody>({ cluster, app, signal }, body);
    const archive = { start: getSecretBytes(secret, "archive"), parts: archiveParts };
    const state = { ...head, inventory, history, trace };
    const [format, isRestored] = [getFormat(secret), detectRestore(secret, secretUid)];
    return { state, format, resourceVersion, uid, isRestored, parts, archive, keyNamespaces, unknown };
  } catch (error) {
    // A part goes when a run switches the head, and then there is a new head to read.
    if (!(error instanceof DamagedRecordError) || (await readRecordVersion(cluster, app, signal)) === resourceVersion)
      throw error;
    return readRecord(cluster, app, signal);
  }
}

export async function readArchive(location: RecordLocation, stored: StoredRecord | undefined): Promise<Archive> {
  if (!stored?.archive.start.length) return EMPTY_ARCHIVE;
  const [archive, keys] = await Promise.all([
    readChunked<Archive>(location, stored.archive),
    readKeys(location, stored.keyNamespaces),
  ]);
  return unsealArchive(archive, keys);
}

/** The version of the head alone, to tell cheaply whether the record has changed. */
export async function readRecordVersion(cluster: Cluster, app: App, signal?: AbortSignal): Promise<string | undefined> {
  return (await cluster.get(toRecordAddress(app), { signal }))?.metadata.resourceVersion;
}

function summarize({ revision, digest, source, size, instance, operation }: RecordHead, format: number): string {
  return toJson({ format, revision, digest, source, size, instance, operation: { ...operation, hooksDone: [] } });
}

/** The head of a record that has been listed. One of format 1 has no summary, and is read whole. */
async function readListed(location: RecordLocation, listed: KubeObject): Promise<RecordHead | undefined> {
  const { cluster, app, signal } = location;
  const summary = parseJson(listed.metadata.annotations?.[SUMMARY] ?? "");
  const isUsable = getNumber(summary, "format") === RECORD_FORMAT && !detectRestore(listed);
  if (isUsable) return summary as RecordHead;
  const secret = await cluster.get(toRecordAddress(app), { signal });
  return secret && parseHead(app, secret);
}

/** Lists the records of a namespace, or of all. A record that cannot be read is passed to `onUnreadable`. */
export async function listHeads(
  cluster: Cluster,
  namespace: string | undefined,
  onUnreadable: (message: string) => void,
  signal?: AbortSignal,
): Promise<{ app: App; head: RecordHead }[]> {
  const collection = { api: SECRETS, namespace, labelSelector: HEAD_LABEL };
  const { items } = await cluster.list(collection, { signal, metadataOnly: true });
  const read = async (listed: KubeObject): Promise<{ app: App; head: RecordHead }[]> => {
    const app = { name: listed.metadata.labels?.[HEAD_LABEL] ?? "", namespace: listed.metadata.namespace ?? "" };
    try {
      const head = listed.metadata.name === getRecordName(app) && (await readListed({ cluster, app, signal }, listed));
      return head ? [{ app, head }] : [];
    } catch (error) {
      signal?.throwIfAborted();
      onUnreadable(getMessage(error));
      return [];
    }
  };
  return (await Promise.all(items.map(read))).flat();
}

/** The identity of the run that wrote a head. A run that resumes an operation keeps its id, and signs it anew. */
function identifyRun({ operation }: RecordHead): string {
  return `${operation.id} ${operation.by}`;
}

async function createHead({ cluster, signal }: RecordLocation, head: KubeObject): Promise<KubeObject> {
  try {
    return await cluster.create(SECRETS, head, { signal, urgent: true });
  } catch (error) {
    // A right on one name cannot cover a plain create, whose URL has no name. The lock makes an apply safe.
    if (!hasStatus(error, 403)) throw error;
    return (await cluster.apply(SECRETS, head, { signal }).catch(() => Promise.reject(error))).object;
  }
}

/** Replaces the head. `ours` are the runs that the stored head may name: the one that this run found there, and itself. */
async function switchHead(
  location: RecordLocation,
  head: KubeObject,
  ours: readonly (string | undefined)[],
): Promise<KubeObject> {
  const { cluster, app, signal } = location;
  const options = { signal, urgent: true };
  try {
    return await (head.metadata.resourceVersion ? cluster.update(SECRETS, head, options) : createHead(location, head));
  } catch (error) {
    const isGone = hasStatus(error, 404) && head.metadata.resourceVersion !== undefined;
    if (!hasStatus(error, 409) && !isGone) throw error;
    // The conflict may be with a write of ours whose reply was lost, or with a tool that only labels Secrets.
    const current = await cluster.get(toRecordAddress(app), options);
    if (!current || !ours.includes(identifyRun(parseHead(app, current))))
      throw new FairleadError("locked", `Another run has changed the record of ${formatApp(app)} during this one.`);
    const rebased = { ...withAnnotations(current, head.metadata.annotations ?? {}), data: head.data };
    return switchHead(location, rebased, ours);
  }
}

/** Seals and writes the archive. The formats differ only in that sealing, so a record keeps its format until then. */
async function writeArchive(
  location: RecordLocation,
  archive: Archive,
  state: RecordState,
  over: StoredRecord | undefined,
): Promise<Pick<StoredRecord, "format" | "archive" | "keyNamespaces" | "unsavedKeys">> {
  const sensitive = findSensitive(archive, location.app);
  const { keys, unsaved } = await obtainKeys(location, new Set(sensitive.values()));
  const refused = state.inventory.find(({ ref, left }) => !left && unsaved.get(ref.namespace ?? "") === "refused");
  // With no key, a chart's random values would be lost, and so would the history that an earlier format kept.
  if (refused && (state.renders || (over && over.format < RECORD_FORMAT))) {
    const key = `Secret/${getKeySecretName(location.app)} in ${refused.ref.namespace}`;
    const remedy = "Allow that, and try again";
    throw new FairleadError("denied", `The record needs the key ${key}, which cannot be read or stored. ${remedy}.`);
  }
  const sealed = sealArchive(archive, sensitive, keys);
  const keyNamespaces = getKeyNamespaces(sealed);
  return { format: RECORD_FORMAT, archive: await writeChunked(location, sealed), keyNamespaces, unsavedKeys: unsaved };
}

/** Writes a record over the one that was read. With no `newArchive`, the stored one stays. */
export async function writeRecord(
  location: RecordLocation,
  state: RecordState,
  over: StoredRecord | undefined,
  newArchive?: Archive,
): Promise<StoredRecord> {
  const { app } = location;
  const { inventory, history, trace, ...rest } = state;
  const unknown = over?.unknown ?? {};
  const [body, { format, archive, keyNamespaces, unsavedKeys }] = await Promise.all([
    writeChunked(location, { ...unknown, inventory, history, trace } satisfies RecordBody),
    over && !newArchive ? over : writeArchive(location, newArchive ?? EMPTY_ARCHIVE, state, over),
  ]);
  const { parts } = body;
  const head: StoredHead = { ...rest, parts, archiveParts: archive.parts, keyNamespaces, secretUid: over?.uid };
  const data = {
    format: Buffer.from(String(format)),
    head: Buffer.from(toJson(head)),
    body: body.start,
    archive: archive.start,
  };
  const secret = buildRecordSecret(toRecordAddress(app), { [HEAD_LABEL]: app.name }, data);
  const summarized = withAnnotations(secret, { [SUMMARY]: summarize(state, format) });
  const conditional = withField(summarized, ["metadata", "resourceVersion"], over?.resourceVersion);
  const written = await switchHead(location, conditional, [identifyRun(state), over && identifyRun(over.state)]);

  const before = [...(over?.parts ?? []), ...(over?.archive.parts ?? [])];
  const now = [...parts, ...archive.parts];
  if (before.length > 0 || now.length > 0) await deleteStaleParts(location, before, now);
  await deleteKeys(location, over?.keyNamespaces.filter((each) => !keyNamespaces.includes(each)) ?? []);
  const { resourceVersion = "", uid } = written.metadata;
  return { state, format, resourceVersion, uid, parts, archive, keyNamespaces, unsavedKeys, unknown };
}

/** Deletes the record. It is emptied first, so that the head, which goes last, never names a part that has gone. */
export async function eraseRecord(location: RecordLocation, state: RecordState, over: StoredRecord): Promise<void> {
  const { cluster, app, signal } = location;
  const emptied = await writeRecord(location, { ...state, size: 0, inventory: [], history: [] }, over, EMPTY_ARCHIVE);
  await deleteStaleParts(location, [], []);
  await cluster.delete(toRecordAddress(app), { resourceVersion: emptied.resourceVersion, signal });
}

/** Deletes the record of an app that has gone and left its objects behind. */
export async function dropRecord(location: RecordLocation): Promise<void> {
  if (await location.cluster.delete(toRecordAddress(location.app), { signal: location.signal }))
    await deleteStaleParts(location, [], []);
}
