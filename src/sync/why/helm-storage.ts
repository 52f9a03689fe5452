import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { FairleadError } from "../../resource/errors.ts";
import { textAt } from "../../resource/json.ts";
import type { KubeObject } from "../../resource/object.ts";
import type { Inquiry } from "./inquiry.ts";

/** A megabyte of gzip can hold a gigabyte. */
const MAX_UNPACKED = 64 * 1024 * 1024;

export interface StoredRelease {
  /** Helm's JSON. It holds the user's values, so no part of it is shown unless it is chosen by name. */
  readonly release: unknown;
  readonly revision: number;
  /** The last earlier revision that was deployed. */
  readonly lastGood?: number;
}

const revisionOf = ({ metadata }: KubeObject): number => Number(metadata.labels?.version) || 0;

async function unpack(holder: KubeObject): Promise<unknown> {
  const stored = textAt(holder, "data", "release") ?? "";
  // Helm's own base64 lies under the Secret's.
  const bytes = Buffer.from(holder.kind === "Secret" ? Buffer.from(stored, "base64").toString() : stored, "base64");
  try {
    const isPacked = bytes[0] === 0x1f && bytes[1] === 0x8b;
    return JSON.parse(String(isPacked ? await promisify(gunzip)(bytes, { maxOutputLength: MAX_UNPACKED }) : bytes));
  } catch {
    // The parser's message would quote the release.
    throw new FairleadError("failed", `${holder.kind}/${holder.metadata.name} does not hold a readable Helm release.`);
  }
}

/** The latest revision that one of Helm's two storage drivers in the cluster has. */
export async function readRelease(kind: "Secret" | "ConfigMap", inquiry: Inquiry): Promise<StoredRelease | undefined> {
  const { cluster, catalog, name, namespace, signal } = inquiry;
  const api = catalog.find({ group: "", kind });
  if (!api) return undefined;
  const collection = { api, namespace, labelSelector: `owner=helm,name=${name}` };
  const { items } = await cluster.list(collection, { signal, metadataOnly: true });
  const [latest, ...earlier] = items
    .filter(({ metadata }) => metadata.name?.startsWith(`sh.helm.release.v1.${name}.v`))
    .sort((a, b) => revisionOf(b) - revisionOf(a));
  const holder = latest && (await cluster.get({ api, namespace, name: latest.metadata.name ?? "" }, { signal }));
  if (!holder) return undefined;
  const good = earlier.find(({ metadata }) => ["deployed", "superseded"].includes(metadata.labels?.status ?? ""));
  return { release: await unpack(holder), revision: revisionOf(holder), lastGood: good && revisionOf(good) };
}
