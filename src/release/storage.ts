/** Helm's own store, with one Secret for each revision. It is written as Helm writes it, so that `helm` can go on from it. */
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { type App, formatApp } from "../core/app.ts";
import { FairleadError } from "../core/errors.ts";
import { getText, isFields, toDigest } from "../core/json.ts";
import type { KubeObject, Labels, Manifest } from "../core/object.ts";
import { type ChartRender, formatRelease, type HelmRelease, type ReleaseRef } from "../core/release.ts";
import type { Cluster, ObjectAddress } from "../kube/cluster.ts";
import { SECRETS } from "../kube/endpoints.ts";
import { hasStatus } from "../kube/errors.ts";
import { composeRelease } from "./document.ts";

/** The limit on an unpacked release. A megabyte of gzip can hold a gigabyte. */
const MAX_UNPACKED = 64 * 1024 * 1024;
const MAX_SECRET_BYTES = 1024 * 1024;

/** The revision's number where Fairlead wrote it. Helm copies labels to the next revision, where it is wrong. */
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
  /** Which of Fairlead's apps wrote it, as `toWriterId` gives it. Absent if Helm did. */
  readonly writer?: string;
  /** The labels that the user gave the release. */
  readonly labels: Labels;
}

/** Where a release is kept, for one call. */
export interface ReleaseStore {
  readonly cluster: Cluster;
  readonly release: ReleaseRef;
  readonly signal?: AbortSignal;
}

export function toRevisionAddress({ name, namespace }: ReleaseRef, version: number): ObjectAddress {
  return { api: SECRETS, namespace, name: `sh.helm.release.v1.${name}.v${version}` };
}

export function toWriterId(app: App): string {
  return toDigest(formatApp(app));
}

function describeRevision({ metadata: { labels = {}, uid = "", creationTimestamp = "" } }: KubeObject): HelmRevision {
  return {
    version: Number(labels.version) || 0,
    status: labels.status ?? "unknown",
    uid,
    createdAt: creationTimestamp,
    writer: labels[WRITTEN_LABEL] === labels.version ? labels[WRITER_LABEL] : undefined,
    labels: Object.fromEntries(Object.entries(labels).filter(([key]) => !SYSTEM_LABELS.includes(key))),
  };
}

/** Lists a release's revisions, the oldest first. `api` is that of Secrets, or of ConfigMaps for Helm's other driver. */
export async function listRevisions(store: ReleaseStore, api = SECRETS): Promise<HelmRevision[]> {
  const { cluster, release, signal } = store;
  const collection = { api, namespace: release.namespace, labelSelector: `owner=helm,name=${release.name}` };
  const { items } = await cluster.list(collection, { signal, metadataOnly: true });
  return items
    .filter((item) => item.metadata.name === toRevisionAddress(release, describeRevision(item).version).name)
    .map(describeRevision)
    .sort((a, b) => a.version - b.version);
}

async function decodeRelease(holder: KubeObject): Promise<HelmRelease> {
  const stored = getText(holder, "data", "release") ?? "";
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
  const holder = await cluster.get({ ...toRevisionAddress(release, version), api }, { signal });
  return holder && decodeRelease(holder);
}

/** The Secret of a revision, or undefined if it is more than one can hold. */
async function encodeRelease(release: HelmRelease, labels: Labels): Promise<KubeObject | undefined> {
  const packed = (await promisify(gzip)(JSON.stringify(release))).toString("base64");
  if (packed.length > MAX_SECRET_BYTES) return undefined;
  const { name, namespace } = toRevisionAddress(release, release.version);
  const status = String(release.info?.status);
  const system = { owner: "helm", name: release.name, status, version: String(release.version) };
  const metadata = { name, namespace, labels: { ...labels, ...system } };
  return { apiVersion: "v1", kind: "Secret", type: "helm.sh/release.v1", metadata, data: { release: btoa(packed) } };
}

const toUnixTime = (milliseconds: number): string => String(Math.floor(milliseconds / 1000));

/** As many revisions as Helm keeps by default. */
const MAX_HISTORY = 10;

/** A revision that is to be written, with the manifests that it deploys. */
export interface RevisionDraft {
  readonly render: ChartRender;
  readonly manifests: readonly Manifest[];
}

export interface HelmRevisionStatus {
  readonly status: string;
  readonly description: string;
}

/** A store, and where what is wrong with it is told. */
export interface ReleaseWriter extends ReleaseStore {
  readonly app: App;
  warn(message: string): void;
}

async function setStatus(store: ReleaseStore, version: number, info: Partial<HelmRevisionStatus>): Promise<void> {
  const { cluster, release, signal } = store;
  const holder = await cluster.get(toRevisionAddress(release, version), { signal });
  if (!holder) return;
  const stored = await decodeRelease(holder);
  const labels = { ...holder.metadata.labels, modifiedAt: toUnixTime(cluster.now()) };
  const secret = await encodeRelease({ ...stored, ...release, version, info: { ...stored.info, ...info } }, labels);
  if (secret) await cluster.update(SECRETS, secret, { signal });
}

/** The Secret of a revision that follows `last`, or undefined if it cannot be made to fit. */
async function encodeDraft(
  writer: ReleaseWriter,
  draft: RevisionDraft,
  status: HelmRevisionStatus,
  last?: HelmRevision,
) {
  const { render, manifests } = draft;
  const now = new Date(writer.cluster.now()).toISOString();
  const previous = last && render.action !== "install" ? await readRevision(writer, last.version) : undefined;
  const info = { first_deployed: getText(previous, "info", "first_deployed") || now, last_deployed: now, ...status };
  const whole = composeRelease(render, manifests, info);
  const labels = {
    ...last?.labels,
    createdAt: toUnixTime(writer.cluster.now()),
    [WRITTEN_LABEL]: String(render.version),
    [WRITER_LABEL]: toWriterId(writer.app),
  };
  const secret = await encodeRelease(whole, labels);
  if (secret) return secret;
  // Helm needs only the chart's values in order to upgrade or roll back.
  const slim = await encodeRelease({ ...whole, chart: render.summary.chart }, labels);
  const outcome = slim ? "it is stored without the chart's files" : "Helm will not know of this revision";
  writer.warn(`The release ${formatRelease(writer.release)} is over the 1 MiB that Helm can store, so ${outcome}.`);
  return slim;
}

/** Gives the draft's revision this status, and creates it unless it is among `revisions`. False if it is too large. */
export async function writeRevision(
  writer: ReleaseWriter,
  draft: RevisionDraft,
  revisions: readonly HelmRevision[],
  status: HelmRevisionStatus,
): Promise<boolean> {
  const { cluster, release, signal } = writer;
  const { version } = draft.render;
  if (revisions.some((each) => each.version === version)) {
    await setStatus(writer, version, status);
    return true;
  }
  const secret = await encodeDraft(writer, draft, status, revisions.at(-1));
  if (!secret) return false;
  // This create is Helm's only lock, so a conflict means that Helm is at work on the release.
  await cluster.create(SECRETS, secret, { signal }).catch(async (error) => {
    if (!hasStatus(error, 409)) throw error;
    const found = await cluster.get(toRevisionAddress(release, version), { signal });
    if (found && describeRevision(found).writer === toWriterId(writer.app)) return;
    throw new FairleadError("locked", `Helm has changed the release ${formatRelease(release)} during this run.`);
  });
  return true;
}

/** Marks pending revisions as failed. One that a killed Helm left blocks every later `helm upgrade`. */
export async function failPending(writer: ReleaseWriter, revisions: readonly HelmRevision[]): Promise<void> {
  for (const { version, status, writer: author } of revisions.filter((each) => each.status.startsWith("pending-"))) {
    await setStatus(writer, version, { status: "failed", description: `Left ${status}` });
    const name = formatRelease(writer.release);
    if (!author) writer.warn(`Helm left revision ${version} of ${name} ${status}. It is now marked as failed.`);
  }
}

/** Marks the revisions before one that has been deployed as superseded, and deletes the oldest. */
export async function supersede(store: ReleaseStore, earlier: readonly HelmRevision[]): Promise<void> {
  const oldest = earlier.slice(0, -(MAX_HISTORY - 1));
  const deployed = earlier.slice(oldest.length).filter(({ status }) => status === "deployed");
  await Promise.all(deployed.map(({ version }) => setStatus(store, version, { status: "superseded" })));
  await deleteRevisions(store, oldest);
}

async function deleteRevisions({ cluster, release, signal }: ReleaseStore, revisions: readonly HelmRevision[]) {
  for (const { version } of revisions) await cluster.delete(toRevisionAddress(release, version), { signal });
}

export async function deleteRelease(store: ReleaseStore): Promise<void> {
  await deleteRevisions(store, await listRevisions(store));
}
