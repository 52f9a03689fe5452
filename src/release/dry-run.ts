/** Runs Helm for a release, as often as it takes to tell a real change from new random values, and keeps the old ones. */

import { randomBytes } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { groupBy } from "../core/collections.ts";
import { FairleadError } from "../core/errors.ts";
import { formatRef, toKey, toRef } from "../core/identity.ts";
import type { Fields } from "../core/json.ts";
import type { KubeObject, Manifest } from "../core/object.ts";
import { type SecretValue, walkScalars } from "../core/redact.ts";
import {
  type ChartRender,
  collectRenders,
  getRender,
  isFromCrds,
  type RecordedLookup,
  type RevisionTarget,
} from "../core/release.ts";
import { SECOND } from "../core/units.ts";
import { isJobOrPod } from "../plan/desired/hooks.ts";
import type { ChartOutput, ChartView } from "../source/render/helm/chart.ts";
import type { OwnRender, ReleaseJob } from "./decide.ts";
import { digestRelease, summarizeRelease } from "./document.ts";
import { findOwnLookups } from "./lookups.ts";
import { differsIgnoringRandomValues, hasSaltedValues } from "./random.ts";

/** One run of Helm, with what it was asked and what it looked up. */
export interface ChartDryRun extends ChartOutput {
  readonly target: RevisionTarget;
  readonly baseValues?: Fields;
  readonly lookups: readonly RecordedLookup[];
}

export async function renderAs(job: ReleaseJob, target: RevisionTarget, baseValues?: Fields): Promise<ChartDryRun> {
  const { chart, catalog, reader } = job;
  const lookups = new Set<RecordedLookup>();
  const lookUp: ChartView["lookUp"] = async (query) => {
    const { objects, recorded } = await reader.read(query);
    lookups.add(recorded);
    return objects;
  };
  const previousVersion = target.action === "install" ? undefined : target.version - 1;
  const output = await chart.render({ apis: chart.apis, kinds: catalog.kinds, previousVersion, baseValues, lookUp });
  return { ...output, target, baseValues, lookups: [...lookups] };
}

/** The sensitive values of a dry run: the chart's own, and those of the deployed renders that it has reused. */
function collectSensitiveValues({ chart, manifests }: ReleaseJob, { baseValues }: ChartDryRun): SecretValue[] {
  const reused = new Set(Array.from(walkScalars(baseValues), ({ text }) => text));
  const earlier = collectRenders(manifests).flatMap(({ summary }) => summary.sensitiveValues ?? []);
  const all = [...chart.sensitiveValues, ...earlier.filter(({ text }) => reused.has(text))];
  return [...new Map(all.map((value) => [`${value.key} ${value.text}`, value])).values()];
}

export function toChartRender(job: ReleaseJob, dryRun: ChartDryRun): ChartRender & OwnRender {
  const { chart, state } = job;
  const { release, manifests, target, lookups, subcharts, ownApiVersions } = dryRun;
  const sensitiveValues = collectSensitiveValues(job, dryRun);
  return {
    id: randomBytes(8).toString("hex"),
    release: chart.release,
    ...target,
    output: manifests,
    printed: state.usesHelmStorage ? release : undefined,
    digest: digestRelease(release),
    summary: { ...summarizeRelease(release), ...(sensitiveValues.length > 0 && { sensitiveValues }) },
    inputs: {
      ...chart.digests,
      target,
      subcharts,
      lookups,
      ownApiVersions,
      apis: chart.apis,
      files: dryRun.isSelfContained ? chart.digests.files : undefined,
      reusedValues: dryRun.baseValues && true,
    },
  };
}

const getTemplatedObjects = (manifests: readonly Manifest[]): KubeObject[] =>
  manifests.flatMap((manifest) => (isFromCrds(manifest) ? [] : manifest.object));

/** A chart that prints the time needs another second to show that. */
export function waitForNextSecond({ signal }: ReleaseJob): Promise<void> {
  return setTimeout(SECOND - (Date.now() % SECOND), undefined, { signal });
}

/** Whether the chart, of which `first` is a dry run, gives `reference` apart from what it generates at random or from the clock. */
export async function matchesIgnoringRandomValues(
  job: ReleaseJob,
  first: ChartDryRun,
  reference: readonly Manifest[],
): Promise<boolean> {
  const draws = [getTemplatedObjects(first.manifests)];
  const matches = (): boolean => !differsIgnoringRandomValues(getTemplatedObjects(reference), draws);
  const draw = async () => getTemplatedObjects((await renderAs(job, first.target, first.baseValues)).manifests);
  if (matches()) return true;
  draws.push(await draw());
  if (matches()) return true;
  await waitForNextSecond(job);
  draws.push(await draw());
  return matches();
}

/** The dry run's manifests with the objects of `earlier`, if they differ only by chance. */
async function carryOver(job: ReleaseJob, dryRun: ChartDryRun, earlier: readonly Manifest[]) {
  const crds = dryRun.manifests.filter(isFromCrds);
  const fresh = dryRun.manifests.slice(crds.length);
  if (earlier.length !== fresh.length || !(await matchesIgnoringRandomValues(job, dryRun, earlier))) return undefined;
  return crds.concat(fresh.map((manifest, index) => ({ ...manifest, object: (earlier[index] ?? manifest).object })));
}

/**
 * An install did not find the Secrets that it went on to make. A chart that keeps them with `lookup` often has another
 * checksum once it does, so it is compared as it comes out without them.
 */
async function carryOverInstall(job: ReleaseJob, dryRun: ChartDryRun, earlier: readonly Manifest[]) {
  const own = findOwnLookups(dryRun.lookups, earlier, job.chart.release);
  if (own.length === 0) return undefined;
  const withoutOwn = { ...job, reader: job.reader.without(own) };
  try {
    return await carryOver(withoutOwn, await renderAs(withoutOwn, dryRun.target, dryRun.baseValues), earlier);
  } catch (error) {
    // A chart may refuse an upgrade that finds no password.
    if (error instanceof FairleadError && error.code === "input") return undefined;
    throw error;
  }
}

/** The dry run as a new revision, which has the random values of `deployed` if it is otherwise the same. */
export async function keepRandomValues(
  job: ReleaseJob,
  dryRun: ChartDryRun,
  deployed: readonly Manifest[],
): Promise<ChartRender> {
  const next = toChartRender(job, dryRun);
  const earlier = deployed.filter((manifest) => !isFromCrds(manifest));
  const output = (await carryOver(job, dryRun, earlier)) ?? (await carryOverInstall(job, dryRun, earlier));
  return output ? { ...next, output, printed: next.printed && { ...next.printed, manifest: undefined } } : next;
}

/** For each of a dry run's objects, what the app's present revision has from a render that knew no release. */
function findLegacyManifests({ manifests }: ReleaseJob, dryRun: ChartDryRun): Manifest[] {
  const identify = ({ object }: Manifest): string => toKey({ ...toRef(object), namespace: undefined });
  const earlier = groupBy(manifests, (manifest) => (getRender(manifest) ? undefined : identify(manifest)));
  // The name of a Job or a test may be random itself, and no other object has a copy of what is in one.
  const findCounterpart = (manifest: Manifest): Manifest | undefined =>
    earlier.get(identify(manifest))?.shift() ?? (isJobOrPod(toRef(manifest.object)) ? manifest : undefined);
  return dryRun.manifests.flatMap((manifest) => (isFromCrds(manifest) ? undefined : findCounterpart(manifest)) ?? []);
}

/** As `keepRandomValues`, for a revision that recorded no render, and so cannot show that its values were the same. */
export async function keepLegacyValues(job: ReleaseJob, dryRun: ChartDryRun): Promise<ChartRender> {
  const render = await keepRandomValues(job, dryRun, findLegacyManifests(job, dryRun));
  const isKept = ({ object }: Manifest, index: number): boolean =>
    object !== dryRun.manifests[index]?.object && hasSaltedValues([object]);
  const names = render.output.filter(isKept).map(({ object }) => formatRef(toRef(object)));
  if (names.length > 0) {
    job.warn(
      `The hashes and certificates in ${names.join(", ")} stay as they are. If you have just changed what they are made from, pass --rerender.`,
    );
  }
  return render;
}
