/** Keeps the random values of a chart that Argo CD has deployed. It stores no render, so only the live objects have them. */

import { getKindKey, toKey, toRef } from "../core/identity.ts";
import { getFields, getIn, isFields, isSameJson, withField } from "../core/json.ts";
import type { KubeObject, Manifest } from "../core/object.ts";
import { type ChartRender, isFromCrds, isReleaseObject } from "../core/release.ts";
import { isAppliedByArgoCd } from "../plan/apply/tracking.ts";
import type { ReleaseJob } from "./decide.ts";
import { type ChartDryRun, keepLegacyValues, renderAs, waitForNextSecond } from "./dry-run.ts";
import { getConfigData } from "./random.ts";
import { readLive } from "./state.ts";

/** A chart may give one to an object that has none once it is live. */
const NAMESPACE = ["metadata", "namespace"];

/** `fresh` with the live value wherever the `draws` differ from it. Undefined if one of those has none. */
function takeRandomValues(fresh: unknown, draws: readonly unknown[], live: unknown): unknown {
  if (draws.every((draw) => isSameJson(draw, fresh))) return fresh;
  if (!Array.isArray(fresh) && !isFields(fresh)) return typeof live === typeof fresh ? live : undefined;
  const members = Object.entries(fresh).map(([name, member]) => {
    const key = Array.isArray(fresh) ? Number(name) : name;
    // An item that a commit has since put before it must not give it another's value.
    const isShifted = Array.isArray(fresh) && getIn(member, "name") !== getIn(live, key, "name");
    const others = draws.map((draw) => getIn(draw, key));
    return [name, takeRandomValues(member, others, isShifted ? undefined : getIn(live, key))] as const;
  });
  if (members.some(([, member]) => member === undefined)) return undefined;
  return Array.isArray(fresh) ? members.map(([, member]) => member) : Object.fromEntries(members);
}

/** A live object in which a Secret's values can be found under `stringData` too. */
function withStringData(live: KubeObject | undefined): KubeObject | undefined {
  if (!live || getKindKey(live) !== "Secret") return live;
  const decoded = Object.entries(getFields(live, "data")).map(([key, text]) => [
    key,
    Buffer.from(String(text), "base64").toString(),
  ]);
  return { ...live, stringData: Object.fromEntries(decoded) };
}

/** Whether a Secret or a ConfigMap is live as it is declared. If not, a checksum of it must change, however random. */
function hasLiveData(object: KubeObject, live: KubeObject | undefined): boolean {
  if (!["Secret", "ConfigMap"].includes(getKindKey(object))) return true;
  const present = live && getConfigData(live);
  return Object.entries(getConfigData(object)).every(([key, value]) => present?.[key] === value);
}

/**
 * The dry run as a new revision with the live random values. It takes all of them or none, since they belong together as
 * a key and its certificate do. Undefined if Argo CD has not deployed the chart, or its settings have changed since.
 */
export async function keepLiveValues(job: ReleaseJob, dryRun: ChartDryRun): Promise<ChartRender | undefined> {
  const found = await readLive(job, dryRun.manifests);
  if (!found.some((each) => each && isAppliedByArgoCd(each))) return undefined;
  const identify = (object: KubeObject): string =>
    toKey({ ...toRef(object), namespace: object.metadata.namespace ?? job.state.release.namespace });
  const byKey = new Map(found.flatMap((each) => (each ? [[identify(each), each] as const] : [])));
  await waitForNextSecond(job);
  const draws = await Promise.all([0, 1].map(() => renderAs(job, dryRun.target, dryRun.baseValues)));

  const manifests: Manifest[] = [];
  for (const [index, manifest] of dryRun.manifests.entries()) {
    if (isFromCrds(manifest)) continue;
    const live =
      byKey.get(identify(manifest.object)) ?? byKey.get(identify(withField(manifest.object, NAMESPACE, undefined)));
    const others = draws.map((draw) => draw.manifests[index]?.object);
    const object = takeRandomValues(manifest.object, others, withStringData(live)) as KubeObject | undefined;
    if (isReleaseObject(manifest) && !(object && hasLiveData(object, live))) return undefined;
    manifests.push({ origin: manifest.origin, object: object ?? manifest.object });
  }
  return keepLegacyValues({ ...job, manifests }, dryRun);
}
