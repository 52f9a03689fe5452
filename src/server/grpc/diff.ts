/** The calls behind `argocd app diff`, whose answers differ from those of REST as `comparable.ts` says. */
import * as z from "zod/mini";
import { toInstanceName } from "../../argo/api/application.ts";
import { isSameJson, toUnsortedJson } from "../../core/json.ts";
import { readManagedResources } from "../../query/view/argo-resources.ts";
import {
  findManagedResources,
  RESOURCES,
  REVISIONS,
  toResourceDiff,
  withRequestedRender,
} from "../api/applications.ts";
import { defineCall, listOf, TEXT } from "../api/call.ts";
import { APP_SCOPE, authorizeApplication } from "../api/selection.ts";
import { parseManifest, toComparable, toMarkedTarget } from "./comparable.ts";

export const getManifestsForDiff = defineCall(REVISIONS, (request, context) =>
  withRequestedRender(request, context, async (sources, stored, signal) => {
    const targets = (await readManagedResources(sources, stored, signal)).flatMap((each) => toMarkedTarget(each) ?? []);
    return { manifests: targets.map(toUnsortedJson), revision: sources.rendered.revisions[0] };
  }),
);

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

const DIFF = z.object({
  ...APP_SCOPE,
  appName: z.string(),
  liveResources: listOf(z.looseObject({ liveState: TEXT, normalizedLiveState: TEXT })),
  targetManifests: listOf(z.string()),
});

/** Answers `--server-side-diff`. What the client sends back is what it was given above, so the two only need comparing. */
export const compareResources = defineCall(DIFF, async (request, context) => {
  await authorizeApplication(context, { ...request, name: request.appName }, "get");
  const items = request.liveResources.map(({ liveState, normalizedLiveState, group, kind, namespace, name }, index) => {
    const [live, target] = [normalizedLiveState ?? liveState, request.targetManifests[index]].map(parseManifest);
    const states = { liveState: toUnsortedJson(live), targetState: toUnsortedJson(target) };
    return { group, kind, namespace, name, ...states, modified: !isSameJson(live, target) };
  });
  return { items, modified: items.some(({ modified }) => modified) };
});
