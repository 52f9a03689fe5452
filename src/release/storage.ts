/** Helm's own store: one Secret for each revision of a release. */

import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import type { Address, Cluster } from "../cluster/cluster.ts";
import { SECRETS } from "../record/parts.ts";
import { type App, formatApp } from "../resource/app.ts";
import { FairleadError } from "../resource/errors.ts";
import { digestOf, isFields, textAt } from "../resource/json.ts";
import type { KubeObject, Labels } from "../resource/object.ts";
import type { HelmRelease, ReleaseRef } from "../resource/release.ts";

/** A megabyte of gzip can hold a gigabyte. */
const MAX_UNPACKED = 64 * 1024 * 1024;
const MAX_SECRET_BYTES = 1024 * 1024;

/** Holds the revision's own number where Fairlead wrote it. Helm copies labels to the next revision, where it is wrong. */
const WRITTEN_LABEL = "fairlead.dev/revision";
/** A digest of the app that wrote it. */
const WRITER_LABEL = "fairlead.dev/writer";
const SYSTEM_LABELS = ["owner", "name", "status", "version", "createdAt", "modifiedAt", WRITTEN_LABEL, WRITER_LABEL];

/** One revision of a release, as its Secret's labels show it. */
export interface HelmRevision {
  readonly version: number;
  /** Such as `deployed`, `superseded`, `failed` or `pending-upgrade`. */
  readonly status: string;
  readonly uid: string;
  readonly createdAt: string;
  /** Which of Fairlead's apps wrote it, as `nameWriter` gives it. Absent if Helm did. */
  readonly writer?: string;
  /** Those that the user gave the release. */
  readonly labels: Labels;
}

/** Where a release is kept, for one call. */
export interface ReleaseStore {
  readonly cluster: Cluster;
  readonly release: ReleaseRef;
  readonly signal?: AbortSignal;
}

export function addressOfRevision({ name, namespace }: ReleaseRef, version: number): Address {
  return { api: SECRETS, namespace, name: `sh.helm.release.v1.${name}.v${version}` };
}

export function nameWriter(app: App): string {
  return digestOf(formatApp(app));
}

export function describeRevision({
  metadata: { labels = {}, uid = "", creationTimestamp = "" },
}: KubeObject): HelmRevision {
  return {
    version: Number(labels.version) || 0,
    status: labels.status ?? "unknown",
    uid,
    createdAt: creationTimestamp,
    writer: labels[WRITTEN_LABEL] === labels.version ? labels[WRITER_LABEL] : undefined,
    labels: Object.fromEntries(Object.entries(labels).filter(([key]) => !SYSTEM_LABELS.includes(key))),
  };
}

/** The oldest first. `api` is that of Secrets, or of ConfigMaps for Helm's other driver. */
export async function listRevisions(
  { cluster, release, signal }: ReleaseStore,
  api = SECRETS,
): Promise<HelmRevision[]> {
  const collection = { api, namespace: release.namespace, labelSelector: `owner=helm,name=${release.name}` };
  const { items } = await cluster.list(collection, { signal, metadataOnly: true });
  return items
    .filter((item) => item.metadata.name === addressOfRevision(release, describeRevision(item).version).name)
    .map(describeRevision)
    .sort((a, b) => a.version - b.version);
}

export async function decodeRelease(holder: KubeObject): Promise<HelmRelease> {
  const stored = textAt(holder, "data", "release") ?? "";
  // Helm's own base64 lies under the Secret's.
  const bytes = Buffer.from(holder.kind === "Secret" ? Buffer.from(stored, "base64").toString() : stored, "base64");
  try {
    const isPacked = bytes[0] === 0x1f && bytes[1] === 0x8b;
    const json = isPacked ? await promisify(gunzip)(bytes, { maxOutputLength: MAX_UNPACKED }) : bytes;
    const release = JSON.parse(String(json));
    if (isFields(release as unknown)) return release;
  } catch {
    // The parser's message would quote the release.
  }
  throw new FairleadError("failed", `${holder.kind}/${holder.metadata.name} does not hold a readable Helm release.`);
}

/** One revision's JSON. It holds the user's values, so no part of it is shown unless it is chosen by name. */
export async function readRevision(
  store: ReleaseStore,
  version: number,
  api = SECRETS,
): Promise<HelmRelease | undefined> {
  const { cluster, release, signal } = store;
  const holder = await cluster.get({ ...addressOfRevision(release, version), api }, { signal });
  return holder && decodeRelease(holder);
}

/** The Secret of a revision, or undefined if it is more than one can hold. */
export async function encodeRelease(release: HelmRelease, labels: Labels): Promise<KubeObject | undefined> {
  const packed = (await promisify(gzip)(JSON.stringify(release))).toString("base64");
  if (packed.length > MAX_SECRET_BYTES) return undefined;
  const { name, namespace } = addressOfRevision(release, release.version);
  const system = {
    owner: "helm",
    name: release.name,
    status: String(release.info?.status),
    version: String(release.version),
  };
  const metadata = { name, namespace, labels: { ...labels, ...system } };
  return { apiVersion: "v1", kind: "Secret", type: "helm.sh/release.v1", metadata, data: { release: btoa(packed) } };
}

/** The labels of a revision that Fairlead adds after `last`. */
export function labelsForRevision(app: App, version: number, last: HelmRevision | undefined, now: number): Labels {
  return {
    ...last?.labels,
    createdAt: String(Math.floor(now / 1000)),
    [WRITTEN_LABEL]: String(version),
    [WRITER_LABEL]: nameWriter(app),
  };
}
