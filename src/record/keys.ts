/** The Secrets, one in each namespace that an app deploys Secrets to, that hold the keys to its archive. */
import { randomBytes } from "node:crypto";
import { hasStatus } from "../cluster/api-error.ts";
import type { Address } from "../cluster/cluster.ts";
import { type App, KEY_LABEL, keyName } from "../resource/app.ts";
import { withField } from "../resource/json.ts";
import { bytesOf, type Place, SECRETS, secretOf } from "./parts.ts";
import { KEY_BYTES, type Keys } from "./sealing.ts";

const keyAddress = (app: App, namespace: string): Address => ({ api: SECRETS, namespace, name: keyName(app) });

async function readKey(place: Place, namespace: string): Promise<Buffer | "absent" | "forbidden"> {
  const { cluster, destination = cluster, app, signal } = place;
  try {
    const secret = await destination.get(keyAddress(app, namespace), { signal });
    const key = secret && bytesOf(secret, "key");
    return key?.length === KEY_BYTES ? key : "absent";
  } catch (error) {
    if (hasStatus(error, 403)) return "forbidden";
    throw error;
  }
}

/** Up to this many keys are read one by one. */
const FEW = 4;

/** The app's keys in all namespaces, in one request. There are none for a user who may not list them. */
async function listKeys({ cluster, destination = cluster, app, signal }: Place): Promise<Keys> {
  const listed = await destination
    .list({ api: SECRETS, labelSelector: `${KEY_LABEL}=${app.name}` }, { signal })
    .catch((error) => {
      if (!hasStatus(error, 403)) throw error;
    });
  const own = listed?.items.filter(
    (each) => each.metadata.name === keyName(app) && bytesOf(each, "key").length === KEY_BYTES,
  );
  return new Map(own?.map((secret) => [secret.metadata.namespace ?? "", bytesOf(secret, "key")]));
}

/** Those of the keys that exist, and that this user may read. */
export async function readKeys(place: Place, namespaces: readonly string[]): Promise<Keys> {
  const listed = namespaces.length > FEW ? await listKeys(place) : undefined;
  const found = await Promise.all(
    namespaces.map(
      async (namespace) => [namespace, listed?.get(namespace) ?? (await readKey(place, namespace))] as const,
    ),
  );
  return new Map(found.flatMap(([namespace, key]) => (typeof key === "string" ? [] : [[namespace, key] as const])));
}

/** A namespace that is absent may be one that the run has yet to create. */
export async function saveKey(place: Place, namespace: string, key: Buffer): Promise<"saved" | "absent" | "refused"> {
  const { cluster, destination = cluster, app, signal } = place;
  const secret = withField(secretOf(app, keyName(app), KEY_LABEL, { key }), ["metadata", "namespace"], namespace);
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
  place: Place,
  namespaces: Iterable<string>,
): Promise<{ keys: Keys; unsaved: UnsavedKeys }> {
  const keys = new Map<string, Buffer>();
  const unsaved = new Map<string, Buffer | "refused">();
  const obtain = async (namespace: string): Promise<void> => {
    const found = await readKey(place, namespace);
    const key = typeof found === "string" ? randomBytes(KEY_BYTES) : found;
    keys.set(namespace, key);
    if (typeof found !== "string") return;
    const outcome = found === "absent" ? await saveKey(place, namespace, key) : "refused";
    if (outcome !== "saved") unsaved.set(namespace, outcome === "absent" ? key : outcome);
  };
  await Promise.all([...namespaces].map(obtain));
  return { keys, unsaved };
}

export async function deleteKeys(place: Place, namespaces: readonly string[]): Promise<void> {
  const { cluster, destination = cluster, app, signal } = place;
  await Promise.all(
    namespaces.map((namespace) =>
      destination.delete(keyAddress(app, namespace), { signal }).catch((error) => {
        if (!hasStatus(error, 403)) throw error;
      }),
    ),
  );
}
