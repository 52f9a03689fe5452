/** The Secrets, one in each namespace that an app deploys Secrets to, that hold the keys to its archive. */
import { randomBytes } from "node:crypto";
import { hasStatus } from "../cluster/api-error.ts";
import type { Address } from "../cluster/cluster.ts";
import { type App, keyName } from "../resource/app.ts";
import { withField } from "../resource/json.ts";
import { bytesOf, type Place, SECRETS, secretOf } from "./parts.ts";
import { KEY_BYTES, type Keys } from "./sealing.ts";

const KEY_LABEL = "fairlead.dev/record-key";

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

function readAll(place: Place, namespaces: Iterable<string>): Promise<(readonly [string, Buffer | string])[]> {
  return Promise.all([...namespaces].map(async (namespace) => [namespace, await readKey(place, namespace)] as const));
}

/** Those of the keys that exist, and that this user may read. */
export async function readKeys(place: Place, namespaces: Iterable<string>): Promise<Keys> {
  const found = await readAll(place, namespaces);
  return new Map(found.flatMap(([namespace, key]) => (typeof key === "string" ? [] : [[namespace, key] as const])));
}

/** Stores new keys, and gives back those that it could not: a namespace may be one that the run has yet to create. */
export async function saveKeys({ cluster, destination = cluster, app, signal }: Place, keys: Keys): Promise<Keys> {
  const unsaved = new Map(keys);
  const save = async ([namespace, key]: [string, Buffer]): Promise<void> => {
    const secret = withField(secretOf(app, keyName(app), KEY_LABEL, { key }), ["metadata", "namespace"], namespace);
    try {
      await destination.apply(SECRETS, secret, { signal });
      unsaved.delete(namespace);
    } catch (error) {
      if (!hasStatus(error, 400, 403, 404, 422)) throw error;
    }
  };
  await Promise.all([...keys].map(save));
  return unsaved;
}

/** A key for each namespace. One that may not be read is never replaced, so what is sealed for it cannot be opened. */
export async function obtainKeys(place: Place, namespaces: Iterable<string>): Promise<{ keys: Keys; unsaved: Keys }> {
  const found = await readAll(place, namespaces);
  const keys = new Map(
    found.map(([namespace, key]) => [namespace, typeof key === "string" ? randomBytes(KEY_BYTES) : key]),
  );
  const absent = new Set(found.flatMap(([namespace, key]) => (key === "absent" ? namespace : [])));
  return { keys, unsaved: await saveKeys(place, new Map([...keys].filter(([namespace]) => absent.has(namespace)))) };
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
