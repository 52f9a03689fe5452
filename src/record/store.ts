import { hasStatus } from "../cluster/api-error.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { parseJson } from "../cluster/status.ts";
import { type App, annotated, formatApp, keyName, recordName, recordNamespace } from "../resource/app.ts";
import { FairleadError, messageOf } from "../resource/errors.ts";
import { at, type Fields, numberAt, toJson, withField } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import { EMPTY_ARCHIVE } from "./history.ts";
import { deleteKeys, obtainKeys, readKeys, type UnsavedKeys } from "./keys.ts";
import {
  addressOf,
  bytesOf,
  DamagedRecord,
  type Packed,
  type Place,
  pack,
  SECRETS,
  secretOf,
  sweep,
  TYPE,
  unpack,
} from "./parts.ts";
import { findSensitive, listKeyNamespaces, sealArchive, unsealArchive } from "./sealing.ts";
import { type Archive, type Body, FORMAT, type Head, type State } from "./state.ts";

export const HEAD_LABEL = "fairlead.dev/record";
/** Repeats what a list of apps shows, so that it need read only metadata. */
const SUMMARY = "fairlead.dev/summary";

/** A record as read, with what is needed to replace just that one. */
export interface Stored {
  readonly state: State;
  readonly format: number;
  readonly resourceVersion: string;
  /** Of the head's Secret. */
  readonly uid?: string;
  /** Someone has put it back from a copy, so it may know less than was done. */
  readonly isRestored?: boolean;
  /** Of the body. */
  readonly parts: readonly string[];
  /** Most runs only pass it on, so it is not unpacked. */
  readonly archive: Packed;
  /** The namespaces that hold a key to the archive. */
  readonly keyNamespaces: readonly string[];
  /** Keys that this run has made, and could not store yet. */
  readonly unsavedKeys?: UnsavedKeys;
  /** What a later release has added to the body, which is written back as it is. */
  readonly unknown: Fields;
}

interface StoredHead extends Head {
  readonly parts: readonly string[];
  readonly archiveParts?: readonly string[];
  readonly keyNamespaces?: readonly string[];
  /** The UID of the Secret that it was written to. */
  readonly secretUid?: string;
}

const formatOf = (secret: KubeObject): number => Number(bytesOf(secret, "format").toString());

/** A copy comes back as a new Secret, or is written over the present one by another field manager. */
function detectRestore({ metadata }: KubeObject, secretUid = metadata.uid): boolean {
  const writers = metadata.managedFields?.filter(({ fieldsV1 }) => at(fieldsV1, "f:data")) ?? [];
  return secretUid !== metadata.uid || writers.some(({ manager }) => manager !== "fairlead");
}

function headOf(app: App, secret: KubeObject): StoredHead {
  if (secret.type !== TYPE) {
    throw new FairleadError(
      "refused",
      `Secret/${recordName(app)} in ${recordNamespace(app)} is not a Fairlead record. Use another app name.`,
    );
  }
  const format = formatOf(secret);
  if (format > FORMAT) {
    throw new FairleadError(
      "refused",
      `The record of ${formatApp(app)} has format ${format}, from a later Fairlead. Upgrade this one.`,
    );
  }
  try {
    const head: StoredHead = JSON.parse(bytesOf(secret, "head").toString());
    if (format >= 1 && Array.isArray(head.parts) && head.operation.id) return head;
    throw new Error("its head is incomplete");
  } catch (error) {
    throw new DamagedRecord(app, messageOf(error));
  }
}

export async function readRecord(cluster: Cluster, app: App, signal?: AbortSignal): Promise<Stored | undefined> {
  const secret = await cluster.get(addressOf(app), { signal });
  if (!secret) return undefined;
  const { parts, archiveParts = [], keyNamespaces = [], secretUid, ...head } = headOf(app, secret);
  const resourceVersion = secret.metadata.resourceVersion ?? "";
  try {
    const {
      inventory,
      history = [],
      trace,
      ...unknown
    } = await unpack<Body>({ cluster, app, signal }, { start: bytesOf(secret, "body"), parts });
    const archive = { start: bytesOf(secret, "archive"), parts: archiveParts };
    const state = { ...head, inventory, history, trace };
    const [format, isRestored, { uid }] = [formatOf(secret), detectRestore(secret, secretUid), secret.metadata];
    return { state, format, resourceVersion, uid, isRestored, parts, archive, keyNamespaces, unknown };
  } catch (error) {
    // A part goes when a run switches the head, and then there is a new head to read.
    if (!(error instanceof DamagedRecord) || (await recordVersion(cluster, app, signal)) === resourceVersion)
      throw error;
    return readRecord(cluster, app, signal);
  }
}

export async function readArchive(place: Place, stored: Stored | undefined): Promise<Archive> {
  if (!stored?.archive.start.length) return EMPTY_ARCHIVE;
  const [archive, keys] = await Promise.all([
    unpack<Archive>(place, stored.archive),
    readKeys(place, stored.keyNamespaces),
  ]);
  return unsealArchive(archive, keys);
}

/** The version of the head alone, to tell cheaply whether the record has changed. */
export async function recordVersion(cluster: Cluster, app: App, signal?: AbortSignal): Promise<string | undefined> {
  return (await cluster.get(addressOf(app), { signal }))?.metadata.resourceVersion;
}

function summarize({ revision, digest, source, size, instance, operation }: Head, format: number): string {
  return toJson({ format, revision, digest, source, size, instance, operation: { ...operation, hooksDone: [] } });
}

/** The head of a record that has been listed. One of format 1 has no summary, and is read whole. */
async function readListed({ cluster, app, signal }: Place, listed: KubeObject): Promise<Head | undefined> {
  const summary = parseJson(listed.metadata.annotations?.[SUMMARY] ?? "");
  const isUsable = numberAt(summary, "format") === FORMAT && !detectRestore(listed);
  if (isUsable) return summary as Head;
  const secret = await cluster.get(addressOf(app), { signal });
  return secret && headOf(app, secret);
}

/** With no namespace, of every namespace. A record that cannot be read is passed to `onUnreadable`. */
export async function listHeads(
  cluster: Cluster,
  namespace: string | undefined,
  onUnreadable: (message: string) => void,
  signal?: AbortSignal,
): Promise<{ app: App; head: Head }[]> {
  const collection = { api: SECRETS, namespace, labelSelector: HEAD_LABEL };
  const { items } = await cluster.list(collection, { signal, metadataOnly: true });
  const read = async (listed: KubeObject): Promise<{ app: App; head: Head }[]> => {
    const app = { name: listed.metadata.labels?.[HEAD_LABEL] ?? "", namespace: listed.metadata.namespace ?? "" };
    try {
      const head = listed.metadata.name === recordName(app) && (await readListed({ cluster, app, signal }, listed));
      return head ? [{ app, head }] : [];
    } catch (error) {
      signal?.throwIfAborted();
      onUnreadable(messageOf(error));
      return [];
    }
  };
  return (await Promise.all(items.map(read))).flat();
}

/** A run that resumes an operation keeps its id, and signs it anew. */
function runOf({ operation }: Head): string {
  return `${operation.id} ${operation.by}`;
}

async function createHead({ cluster, signal }: Place, head: KubeObject): Promise<KubeObject> {
  try {
    return await cluster.create(SECRETS, head, { signal, urgent: true });
  } catch (error) {
    // A right on one name cannot cover a plain create, whose URL has no name. The lock makes an apply safe.
    if (!hasStatus(error, 403)) throw error;
    return (await cluster.apply(SECRETS, head, { signal }).catch(() => Promise.reject(error))).object;
  }
}

/** `ours` are the runs that the stored head may name: the one that this run found there, and itself. */
async function switchHead(place: Place, head: KubeObject, ours: readonly (string | undefined)[]): Promise<KubeObject> {
  const { cluster, app, signal } = place;
  const options = { signal, urgent: true };
  try {
    return await (head.metadata.resourceVersion ? cluster.update(SECRETS, head, options) : createHead(place, head));
  } catch (error) {
    const isGone = hasStatus(error, 404) && head.metadata.resourceVersion !== undefined;
    if (!hasStatus(error, 409) && !isGone) throw error;
    // The conflict may be with a write of ours whose reply was lost, or with a tool that only labels Secrets.
    const current = await cluster.get(addressOf(app), options);
    if (current && ours.includes(runOf(headOf(app, current))))
      return switchHead(place, { ...annotated(current, head.metadata.annotations ?? {}), data: head.data }, ours);
    throw new FairleadError("locked", `Another run has changed the record of ${formatApp(app)} during this one.`);
  }
}

type PackedArchive = Pick<Stored, "format" | "archive" | "keyNamespaces" | "unsavedKeys">;

/** The formats differ only in that the archive is sealed, so a record keeps its format until that is written anew. */
async function packArchive(
  place: Place,
  archive: Archive,
  state: State,
  over: Stored | undefined,
): Promise<PackedArchive> {
  const sensitive = findSensitive(archive, place.app);
  const { keys, unsaved } = await obtainKeys(place, new Set(sensitive.values()));
  const refused = state.inventory.find(({ ref, left }) => !left && unsaved.get(ref.namespace ?? "") === "refused");
  // With no key, a chart's random values would be lost, and so would the history that an earlier format kept.
  if (refused && (state.renders || (over && over.format < FORMAT))) {
    const key = `Secret/${keyName(place.app)} in ${refused.ref.namespace}`;
    throw new FairleadError(
      "denied",
      `The record needs the key ${key}, which cannot be read or stored. Allow that, and try again.`,
    );
  }
  const sealed = sealArchive(archive, sensitive, keys);
  const keyNamespaces = listKeyNamespaces(sealed);
  return { format: FORMAT, archive: await pack(place, sealed), keyNamespaces, unsavedKeys: unsaved };
}

/** With no `newArchive`, the stored one stays. */
export async function writeRecord(
  place: Place,
  state: State,
  over: Stored | undefined,
  newArchive?: Archive,
): Promise<Stored> {
  const { app } = place;
  const { inventory, history, trace, ...rest } = state;
  const unknown = over?.unknown ?? {};
  const [body, { format, archive, keyNamespaces, unsavedKeys }] = await Promise.all([
    pack(place, { ...unknown, inventory, history, trace } satisfies Body),
    over && !newArchive ? over : packArchive(place, newArchive ?? EMPTY_ARCHIVE, state, over),
  ]);
  const { parts } = body;
  const head: StoredHead = { ...rest, parts, archiveParts: archive.parts, keyNamespaces, secretUid: over?.uid };
  const secret = secretOf(app, recordName(app), HEAD_LABEL, {
    format: Buffer.from(String(format)),
    head: Buffer.from(toJson(head)),
    body: body.start,
    archive: archive.start,
  });
  const summarized = annotated(secret, { [SUMMARY]: summarize(state, format) });
  const conditional = withField(summarized, ["metadata", "resourceVersion"], over?.resourceVersion);
  const written = await switchHead(place, conditional, [runOf(state), over && runOf(over.state)]);

  const [before, now] = [
    [...(over?.parts ?? []), ...(over?.archive.parts ?? [])],
    [...parts, ...archive.parts],
  ];
  if (before.length > 0 || now.length > 0) await sweep(place, before, now);
  await deleteKeys(place, over?.keyNamespaces.filter((each) => !keyNamespaces.includes(each)) ?? []);
  const { resourceVersion = "", uid } = written.metadata;
  return { state, format, resourceVersion, uid, parts, archive, keyNamespaces, unsavedKeys, unknown };
}

/** The record is emptied first, so that the head, which goes last, never names a part that has gone. */
export async function eraseRecord(place: Place, state: State, over: Stored): Promise<void> {
  const emptied = await writeRecord(place, { ...state, size: 0, inventory: [], history: [] }, over, EMPTY_ARCHIVE);
  await sweep(place, [], []);
  await place.cluster.delete(addressOf(place.app), { resourceVersion: emptied.resourceVersion, signal: place.signal });
}

/** For an app that has gone, and left its objects behind. */
export async function dropRecord(place: Place): Promise<void> {
  if (await place.cluster.delete(addressOf(place.app), { signal: place.signal })) await sweep(place, [], []);
}
