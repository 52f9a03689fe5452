/**
 * Has `argocd app diff` print Fairlead's own diff. The command compares each live object with its manifest by itself, and
 * knows neither the fields that a sync leaves alone nor those that it would remove. So in a live object's place it gets the
 * manifest with the sync's changes undone, marked as the last one applied.
 */
import * as z from "zod/mini";
import { toInstanceName } from "../../argo/api/application.ts";
import { getKindKey } from "../../core/identity.ts";
import {
  getFields,
  getIn,
  isEmpty,
  isSameJson,
  mapStrings,
  parseJson,
  toUnsortedJson,
  withField,
  withoutFields,
} from "../../core/json.ts";
import { mergeEdit } from "../../core/merge.ts";
import type { KubeObject } from "../../core/object.ts";
import type { ManagedResource } from "../../query/view/argo-resources.ts";
import { findManagedResources, RESOURCES, toResourceDiff } from "../api/applications.ts";
import { defineCall, listOf, TEXT } from "../api/call.ts";
import { admit, PLACE } from "../api/selection.ts";

const ANNOTATIONS = ["metadata", "annotations"];
const LAST_APPLIED = [...ANNOTATIONS, "kubectl.kubernetes.io/last-applied-configuration"];
const TRACKING_ID = [...ANNOTATIONS, "argocd.argoproj.io/tracking-id"];

/** `argocd` decodes a Secret's masks, so they must be base64, as its own server's are. Those that differ still do. */
function withBase64Masks(object: KubeObject | undefined): KubeObject | undefined {
  if (!object?.data || getKindKey(object) !== "Secret") return object;
  return { ...object, data: mapStrings(object.data, (mask) => "+".repeat(mask.endsWith("(before)") ? 12 : 8)) };
}

/** `trackingId` is what `argocd` adds to a manifest of another revision, and so must find on the live object. */
export function toComparable(resource: ManagedResource, trackingId: string): ManagedResource {
  const [target, live] = [resource.target, resource.live].map(withBase64Masks);
  const [before, after] = [resource.before, resource.after].map(withBase64Masks);
  if (!target || !before || !after) return { ...resource, target, live, before, after };
  const undone = mergeEdit(target, after, before) as KubeObject;
  const mark = (object: KubeObject): KubeObject =>
    withField(
      withField(object, LAST_APPLIED, toUnsortedJson(undone)),
      TRACKING_ID,
      getIn(object, ...TRACKING_ID) ?? trackingId,
    );
  return { ...resource, target, live, before: mark(undone), after: mark(target) };
}

export const listResourcesForDiff = defineCall(RESOURCES, async (request, context) => {
  const { application, resources } = await findManagedResources(request, context);
  const instance = toInstanceName(application.metadata, context.services.namespaces[0]);
  const items = resources.map((each) => {
    const { group, kind, namespace, name } = each.ref;
    const trackingId = `${instance}:${group}/${kind}:${namespace || application.spec.destination.namespace || ""}/${name}`;
    return toResourceDiff(toComparable(each, trackingId));
  });
  return { items };
});

function parseUnmarked(json = ""): unknown {
  const object = withoutFields(parseJson(json) ?? undefined, [LAST_APPLIED, TRACKING_ID]);
  return isEmpty(getFields(object, ...ANNOTATIONS)) ? withoutFields(object, [ANNOTATIONS]) : object;
}

const DIFF = z.object({
  ...PLACE,
  appName: z.string(),
  liveResources: listOf(z.looseObject({ liveState: TEXT, normalizedLiveState: TEXT })),
  targetManifests: listOf(z.string()),
});

/** Answers `--server-side-diff`. What the client sends back is what it was given above, so the two only need comparing. */
export const compareResources = defineCall(DIFF, async (request, context) => {
  await admit(context, { ...request, name: request.appName }, "get");
  const items = request.liveResources.map(({ liveState, normalizedLiveState, group, kind, namespace, name }, index) => {
    const [live, target] = [normalizedLiveState ?? liveState, request.targetManifests[index]].map(parseUnmarked);
    const states = { liveState: toUnsortedJson(live), targetState: toUnsortedJson(target) };
    return { group, kind, namespace, name, ...states, modified: !isSameJson(live, target) };
  });
  return { items, modified: items.some(({ modified }) => modified) };
});
