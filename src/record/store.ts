import { hasStatus } from "../cluster/api-error.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { type App, formatApp, recordName, recordNamespace } from "../resource/app.ts";
import { FairleadError, messageOf } from "../resource/errors.ts";
import { type Fields, toJson, withField } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";
import { EMPTY_ARCHIVE } from "./history.ts";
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
import { type Archive, type Body, FORMAT, type Head, type State } from "./state.ts";

export const HEAD_LABEL = "fairlead.dev/record";

/** A record as read, with what is needed to replace just that one. */
export interface Stored {
  readonly state: State;
  readonly resourceVersion: string;
  /** Of the body. */
  readonly parts: readonly string[];
  /** Most runs only pass it on, so it is not unpacked. */
  readonly archive: Packed;
  /** What a later release has added to the body, which is written back as it is. */
  readonly unknown: Fields;
}

interface StoredHead extends Head {
  readonly parts: readonly string[];
  readonly archiveParts?: readonly string[];
}

function headOf(app: App, secret: KubeObject): StoredHead {
  if (secret.type !== TYPE) {
    throw new FairleadError(
      "refused",
      `Secret/${recordName(app)} in ${recordNamespace(app)} is not a Fairlead record. Use another app name.`,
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
    const head: StoredHead = JSON.parse(bytesOf(secret, "head").toString());
    if (format === FORMAT && Array.isArray(head.parts) && head.operation.id) return head;
    throw new Error("its head is incomplete");
  } catch (error) {
    throw new DamagedRecord(app, messageOf(error));
  }
}

export async function readRecord(cluster: Cluster, app: App, signal?: AbortSignal): Promise<Stored | undefined> {
  const secret = await cluster.get(addressOf(app), { signal });
  if (!secret) return undefined;
  const { parts, archiveParts = [], ...head } = headOf(app, secret);
  const resourceVersion = secret.metadata.resourceVersion ?? "";
  try {
    const {
      inventory,
      history = [],
      trace,
      ...unknown
    } = await unpack<Body>({ cluster, app, signal }, { start: bytesOf(secret, "body"), parts });
    const archive = { start: bytesOf(secret, "archive"), parts: archiveParts };
    return { state: { ...head, inventory, history, trace }, resourceVersion, parts, archive, unknown };
  } catch (error) {
    // A part goes when a run switches the head, and then there is a new head to read.
    if (!(error instanceof DamagedRecord) || (await recordVersion(cluster, app, signal)) === resourceVersion)
      throw error;
    return readRecord(cluster, app, signal);
  }
}

export async function readArchive(place: Place, stored: Stored | undefined): Promise<Archive> {
  return stored?.archive.start.length ? unpack(place, stored.archive) : EMPTY_ARCHIVE;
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
      return switchHead(place, { ...current, data: head.data }, ours);
    throw new FairleadError("locked", `Another run has changed the record of ${formatApp(app)} during this one.`);
  }
}

/** With no `newArchive`, the stored one stays. */
export async function writeRecord(
  place: Place,
  state: State,
  over: Stored | undefined,
  newArchive?: Archive,
): Promise<Stored> {
  const { app } = place;
  const { inventory, history, trace, ...head } = state;
  const unknown = over?.unknown ?? {};
  const [body, archive] = await Promise.all([
    pack(place, { ...unknown, inventory, history, trace } satisfies Body),
    newArchive ? pack(place, newArchive) : (over?.archive ?? { start: Buffer.alloc(0), parts: [] }),
  ]);
  const secret = secretOf(app, recordName(app), HEAD_LABEL, {
    format: Buffer.from(String(FORMAT)),
    head: Buffer.from(toJson({ ...head, parts: body.parts, archiveParts: archive.parts } satisfies StoredHead)),
    body: body.start,
    archive: archive.start,
  });
  const conditional = withField(secret, ["metadata", "resourceVersion"], over?.resourceVersion);
  const written = await switchHead(place, conditional, [runOf(state), over && runOf(over.state)]);

  const [before, now] = [
    [...(over?.parts ?? []), ...(over?.archive.parts ?? [])],
    [...body.parts, ...archive.parts],
  ];
  if (before.length > 0 || now.length > 0) await sweep(place, before, now);
  return { state, resourceVersion: written.metadata.resourceVersion ?? "", parts: body.parts, archive, unknown };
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
