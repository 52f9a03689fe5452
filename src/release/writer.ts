/** Writes a revision to Helm's Secrets as Helm does, so that `helm` can go on from it. */

import { hasStatus } from "../cluster/api-error.ts";
import { SECRETS } from "../record/parts.ts";
import type { App } from "../resource/app.ts";
import { FairleadError } from "../resource/errors.ts";
import { type Fields, textAt } from "../resource/json.ts";
import type { KubeObject, Manifest } from "../resource/object.ts";
import { type ChartRender, formatRelease, type HelmRelease } from "../resource/release.ts";
import { composeRelease } from "./document.ts";
import {
  addressOfRevision,
  decodeRelease,
  describeRevision,
  encodeRelease,
  type HelmRevision,
  labelsForRevision,
  listRevisions,
  nameWriter,
  type ReleaseStore,
  readRevision,
} from "./storage.ts";

/** As many revisions as Helm keeps by default. */
const MAX_HISTORY = 10;

/** A revision that is to be written, with the manifests that it deploys. */
export interface RevisionDraft {
  readonly render: ChartRender;
  readonly manifests: readonly Manifest[];
}

export interface RevisionStatus {
  readonly status: string;
  readonly description: string;
}

/** A store, and where what is wrong with it is told. */
export interface ReleaseWriter extends ReleaseStore {
  readonly app: App;
  warn(message: string): void;
}

async function setStatus(
  { cluster, release, signal }: ReleaseStore,
  version: number,
  info: Partial<RevisionStatus>,
): Promise<void> {
  const holder = await cluster.get(addressOfRevision(release, version), { signal });
  const stored = holder && (await decodeRelease(holder));
  const labels = { ...holder?.metadata.labels, modifiedAt: String(Math.floor(cluster.now() / 1000)) };
  const secret =
    stored && (await encodeRelease({ ...stored, ...release, version, info: { ...stored.info, ...info } }, labels));
  if (secret) await cluster.update(SECRETS, secret, { signal });
}

/** The revision's Secret, if need be without the chart's files. Helm needs only its values in order to upgrade or roll back. */
async function encodeToFit(
  writer: ReleaseWriter,
  whole: HelmRelease,
  { render }: RevisionDraft,
  last: HelmRevision | undefined,
): Promise<KubeObject | undefined> {
  const labels = labelsForRevision(writer.app, render.version, last, writer.cluster.now());
  const secret = await encodeRelease(whole, labels);
  if (secret) return secret;
  const slim = await encodeRelease({ ...whole, chart: render.summary.chart }, labels);
  const outcome = slim ? "it is stored without the chart's files" : "Helm will not know of this revision";
  writer.warn(`The release ${formatRelease(writer.release)} is over the 1 MiB that Helm can store, so ${outcome}.`);
  return slim;
}

/** Adds a revision. That create is Helm's only lock, so a conflict means that Helm is at work on the release. */
async function createRevision(
  writer: ReleaseWriter,
  draft: RevisionDraft,
  last: HelmRevision | undefined,
  status: RevisionStatus,
): Promise<boolean> {
  const { cluster, release, signal } = writer;
  const now = new Date(cluster.now()).toISOString();
  const previous = last && draft.render.action !== "install" ? await readRevision(writer, last.version) : undefined;
  const info: Fields = {
    first_deployed: textAt(previous, "info", "first_deployed") || now,
    last_deployed: now,
    ...status,
  };
  const secret = await encodeToFit(writer, composeRelease(draft.render, draft.manifests, info), draft, last);
  if (!secret) return false;
  await cluster.create(SECRETS, secret, { signal }).catch(async (error) => {
    if (!hasStatus(error, 409)) throw error;
    const found = await cluster.get(addressOfRevision(release, draft.render.version), { signal });
    if (found && describeRevision(found).writer === nameWriter(writer.app)) return;
    throw new FairleadError("locked", `Helm has changed the release ${formatRelease(release)} during this run.`);
  });
  return true;
}

/** Gives the draft's revision this status, and creates it unless it is among `revisions`. False if it is too large. */
export async function writeRevision(
  writer: ReleaseWriter,
  draft: RevisionDraft,
  revisions: readonly HelmRevision[],
  status: RevisionStatus,
): Promise<boolean> {
  const { version } = draft.render;
  if (!revisions.some((each) => each.version === version))
    return createRevision(writer, draft, revisions.at(-1), status);
  await setStatus(writer, version, status);
  return true;
}

/** Marks pending revisions as failed. One that a killed Helm left blocks every later `helm upgrade`. */
export async function failPending(writer: ReleaseWriter, revisions: readonly HelmRevision[]): Promise<void> {
  for (const { version, status, writer: author } of revisions.filter((each) => each.status.startsWith("pending-"))) {
    await setStatus(writer, version, { status: "failed", description: `Left ${status}` });
    if (!author)
      writer.warn(
        `Helm left revision ${version} of ${formatRelease(writer.release)} ${status}. It is now marked as failed.`,
      );
  }
}

/** Marks the revisions before one that has been deployed as superseded, and deletes the oldest. */
export async function supersede(store: ReleaseStore, earlier: readonly HelmRevision[]): Promise<void> {
  const kept = earlier.slice(-(MAX_HISTORY - 1));
  await Promise.all(
    kept
      .filter(({ status }) => status === "deployed")
      .map(({ version }) => setStatus(store, version, { status: "superseded" })),
  );
  await deleteRevisions(
    store,
    earlier.filter((each) => !kept.includes(each)),
  );
}

async function deleteRevisions(
  { cluster, release, signal }: ReleaseStore,
  revisions: readonly HelmRevision[],
): Promise<void> {
  for (const { version } of revisions) await cluster.delete(addressOfRevision(release, version), { signal });
}

export async function deleteRelease(store: ReleaseStore): Promise<void> {
  await deleteRevisions(store, await listRevisions(store));
}
