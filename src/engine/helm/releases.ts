/** An app's Helm releases before a sync writes: their state, and the marks and managers of their objects. */

import { groupBy } from "../../core/collections.ts";
import { toDigest } from "../../core/json.ts";
import type { Manifest } from "../../core/object.ts";
import {
  type ChartRender,
  collectRenders,
  formatRelease,
  getRender,
  isReleaseObject,
  markForRelease,
} from "../../core/release.ts";
import { HELM_MANAGER } from "../../plan/apply/migration.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import type { RenderStatus } from "../../record/state.ts";
import type { StoredRecord } from "../../record/store.ts";
import { isUpToDate, type ReleaseState, readReleaseState } from "../../release/state.ts";
import type { RevisionDraft } from "../../release/storage.ts";
import type { SyncTarget } from "../target.ts";

/** A release, with the revision that a sync gives it. */
export interface DeclaredRelease extends RevisionDraft {
  readonly state: ReleaseState;
}

/** An Application's charts may share a release's name. They are then one release, whose revision is the latest of theirs. */
export async function readReleases(
  target: SyncTarget,
  manifests: readonly Manifest[],
  stored: StoredRecord | undefined,
  signal: AbortSignal | undefined,
): Promise<DeclaredRelease[]> {
  const byRelease = groupBy(collectRenders(manifests), ({ release }) => formatRelease(release));
  const read = async (renders: readonly [ChartRender, ...ChartRender[]]): Promise<DeclaredRelease> => {
    const render = renders.reduce((latest, each) => (each.version > latest.version ? each : latest));
    const members = manifests.filter((manifest) => renders.some((each) => each === getRender(manifest)));
    return { render, manifests: members, state: await readReleaseState(target, render.release, stored, signal) };
  };
  return Promise.all([...byRelease.values()].map(read));
}

/** The name of the release that a manifest is of. */
export function getReleaseName(manifest: Manifest | undefined): string | undefined {
  const release = manifest && getRender(manifest)?.release;
  return release && formatRelease(release);
}

/** Whether a manifest is of a release that Helm may go on with. */
function isForHelm(manifest: Manifest, states: readonly ReleaseState[]): boolean {
  const name = getReleaseName(manifest);
  return states.some((state) => (state.usesHelmStorage || state.isUnreadable) && formatRelease(state.release) === name);
}

/** Gives a release's objects the marks that Helm would. */
export function markReleaseObjects(manifests: readonly Manifest[], states: readonly ReleaseState[]): Manifest[] {
  return manifests.map((manifest) => {
    const render = isForHelm(manifest, states) && isReleaseObject(manifest) && getRender(manifest);
    return render ? { ...manifest, object: markForRelease(manifest.object, render.release) } : manifest;
  });
}

export function assignManagers(declared: readonly DesiredObject[], states: readonly ReleaseState[]): DesiredObject[] {
  return declared.map((each) => (isForHelm(each, states) ? { ...each, manager: HELM_MANAGER } : each));
}

/** What the record's head is to say of the renders. */
export function recordRenders(releases: readonly DeclaredRelease[]): RenderStatus[] {
  return releases.flatMap(({ state, manifests }) =>
    collectRenders(manifests).map(({ id, release, version, inputs }) => ({
      id,
      release,
      version,
      inputsDigest: toDigest(inputs),
      usesHelmStorage: state.usesHelmStorage,
      isDeployed: state.recorded.find((each) => each.id === id)?.isDeployed,
      lastImportedUid:
        state.recorded.length > 0 && state.unrecorded.length === 0
          ? state.recorded[0]?.lastImportedUid
          : state.revisions.at(-1)?.uid,
    })),
  );
}

/** A render that was made before another run, or Helm, deployed its release. It may hold a password that is not the live one. */
export function findOutdated(releases: readonly DeclaredRelease[]): ChartRender | undefined {
  return releases.flatMap(({ state, manifests }) =>
    collectRenders(manifests).filter((each) => !isUpToDate(each, state)),
  )[0];
}
