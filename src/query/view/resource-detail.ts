import { FairleadError } from "../../core/errors.ts";
import { formatRef, getKindKey, type ObjectRef, toKey, toKindKey, toRef } from "../../core/identity.ts";
import { getIn, getNumber, getText } from "../../core/json.ts";
import { isWorkload } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import type { Redact } from "../../core/redact.ts";
import { formatUnifiedDiff } from "../../core/unified-diff.ts";
import { formatSelector } from "../../core/view.ts";
import { toDisplayYaml } from "../../core/yaml.ts";
import { reviewSync } from "../../engine/review.ts";
import type { SyncTarget } from "../../engine/target.ts";
import { flattenVerdict } from "../../health/verdict.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { EVENTS, PODS } from "../../kube/endpoints.ts";
import { redactDifference, redactObject, toDisplayObject } from "../../plan/diff/difference.ts";
import { describeForeignFields } from "../../plan/diff/foreign-fields.ts";
import { createPodTest, listContainerNames, listRuns } from "../inspect/logs/pods.ts";
import { type AppSnapshot, readLiveObjects, type StoredApp, toSyncTarget, ViewNotFoundError } from "./app-detail.ts";
import { cutLines, loadRedactor } from "./display.ts";
import type { QueryScope } from "./live-query.ts";
import type { DetailSection, EventRow, GraphNode, ResourceDetail } from "./model.ts";

const MAX_EVENTS = 30;

interface DetailContext {
  readonly target: SyncTarget;
  readonly signal: AbortSignal;
  readonly redact: Redact;
}

function toEventRow(event: KubeObject, about: KubeObject, { redact }: DetailContext): EventRow {
  const times = [["series", "lastObservedTime"], ["lastTimestamp"], ["eventTime"], ["metadata", "creationTimestamp"]];
  return {
    about: formatRef(toRef(about)),
    isWarning: event.type === "Warning",
    reason: getText(event, "reason") ?? "",
    message: redact(getText(event, "message") ?? ""),
    count: getNumber(event, "series", "count") ?? getNumber(event, "count") ?? 1,
    at: times.map((path) => getText(event, ...path)).find(Boolean),
  };
}

/** Lists the events of these objects, the newest first. */
async function listEvents(objects: readonly KubeObject[], context: DetailContext): Promise<DetailSection<EventRow>> {
  const [{ cluster }, { signal }] = [context.target, context];
  const lists = await Promise.all(
    objects.map(async (object) => {
      const { namespace = "default", uid } = object.metadata;
      const about = { api: EVENTS, namespace, fieldSelector: `involvedObject.uid=${uid}` };
      const events = await ignoreForbidden(cluster.list(about, { signal }));
      return events?.items.map((event) => toEventRow(event, object, context));
    }),
  );
  if (lists.includes(undefined)) return { whyEmpty: "The events here may not be listed." };
  const all = lists.flatMap((each) => each ?? []).sort((a, b) => Date.parse(b.at ?? "") - Date.parse(a.at ?? ""));
  if (all.length === 0) return { whyEmpty: "None. Kubernetes keeps events for an hour." };
  return { lines: all.slice(0, MAX_EVENTS) };
}

/** The pod that says most about an object: the one that it waits on, or else its newest. */
async function readRelevantPod(cluster: Cluster, live: KubeObject, awaited: string | undefined, signal: AbortSignal) {
  const { namespace } = live.metadata;
  if (getKindKey(live) === "Pod") return live;
  if (awaited) return ignoreForbidden(cluster.get({ api: PODS, namespace, name: awaited }, { signal }));
  const labelSelector = isWorkload(live) ? formatSelector(getIn(live, "spec", "selector")) : "";
  if (!labelSelector) return undefined;
  const pods = await ignoreForbidden(cluster.list({ api: PODS, namespace, labelSelector }, { signal, limit: 50 }));
  const getCreationTime = ({ metadata }: KubeObject): number => Date.parse(metadata.creationTimestamp ?? "");
  return pods?.items.toSorted((a, b) => getCreationTime(b) - getCreationTime(a))[0];
}

function listContainers(pod: KubeObject | undefined): ResourceDetail["containers"] {
  const restarted = new Set(pod && listRuns(pod, { previous: true }).map(({ container }) => container));
  return (pod ? listContainerNames(pod) : []).map((name) => ({ name, hasRestarted: restarted.has(name) }));
}

async function readDiff(
  { revision, application }: StoredApp,
  node: GraphNode,
  live: KubeObject | undefined,
  { target, signal, redact }: DetailContext,
): Promise<DetailSection<string>> {
  if (node.outside) return { whyEmpty: "The app does not declare it." };
  if (node.hook) return { whyEmpty: "A hook is made anew by each sync, and is not compared." };
  const inPreview = "The preview of a sync shows it against its source.";
  if (!revision) return { whyEmpty: `No manifest of an earlier sync is stored. ${inPreview}` };
  const declared = revision.declared.find(({ key }) => key === node.key);
  if (!declared)
    return {
      whyEmpty:
        `${live ? "The last sync's manifests do not have it" : "It does not exist yet"}. ${application ? inPreview : ""}`.trim(),
    };
  try {
    const others = revision.declared.flatMap(({ key, object }) => (key === node.key ? [] : object));
    const manifests = revision.request.manifests.filter(
      ({ object }) => toRef(object).name === node.ref.name && getKindKey(object) === toKindKey(node.ref),
    );
    const request = {
      ...revision.request,
      manifests,
      secrets: others,
      only: (ref: ObjectRef) => toKey(ref) === node.key,
    };
    const { differences, untried, unread } = await reviewSync(target, { ...request, signal });
    if (unread.some(request.only)) return { whyEmpty: "It may not be read." };
    const found = differences.find(({ ref }) => request.only(ref));
    // With no dry run, a default of the server's may pass for a change. The controller knows better.
    if (found && (untried.length === 0 || node.differs || !live)) {
      const { before, after } = redactDifference(found, redact);
      const lines = cutLines(
        formatUnifiedDiff({ before: redactObject(before, String), after: redactObject(after, String) }),
      );
      return { title: "From the cluster (−) to the last sync's manifest (+)", lines };
    }
    const added = live ? describeForeignFields(live, declared.object).map(redact) : [];
    const since = application && node.differs ? [`Its source has changed since. ${inPreview}`] : [];
    const same =
      added.length > 0
        ? "The fields of the last sync's manifest are as it says, and there are others."
        : "It is as the last sync's manifest says.";
    return { whyEmpty: [same, ...added, ...since].join(" ") };
  } catch (error) {
    if (!(error instanceof FairleadError) || error.code === "unreachable") throw error;
    return { whyEmpty: redact(`It cannot be compared. ${error.message}`) };
  }
}

/** An object of the app's graph, with its verdict. */
export function findNode({ input, detail }: AppSnapshot, key: string): Pick<ResourceDetail, "node" | "verdict"> {
  const node = detail.nodes.find((each) => each.key === key);
  if (!node) throw new ViewNotFoundError("That object is no longer part of this app.");
  const verdicts = [
    ...input.objects.map(({ verdict }) => verdict),
    ...detail.troubles.flatMap(({ verdict }) => flattenVerdict(verdict)),
  ];
  return { node, verdict: verdicts.find(({ subject }) => toKey(subject) === key) };
}

function withhold(whyEmpty: string): Omit<ResourceDetail, "node"> {
  return { events: { whyEmpty }, diff: { whyEmpty }, manifest: { whyEmpty }, containers: [] };
}

/** Reads the details of one object. With `isShared`, one from outside the app is shown only if the app has made it. */
export async function readResourceDetail(
  snapshot: AppSnapshot,
  key: string,
  isShared: boolean,
  scope: QueryScope,
): Promise<ResourceDetail> {
  const [{ stored }, { node, verdict }, { signal }] = [snapshot, findNode(snapshot, key), scope];
  if (!stored?.destination || (node.target && node.outside))
    return {
      node,
      verdict,
      ...withhold(node.target ? `The page of ${node.target.name} shows it.` : "It cannot be read."),
    };
  const target = toSyncTarget(stored, scope);
  const [live] = await readLiveObjects(target, [node.ref], signal);
  const roots = new Set(snapshot.detail.nodes.flatMap(({ key, outside }) => (outside ? [] : key)));
  const isOwnedByApp = (object: KubeObject) =>
    createPodTest({ cluster: target.cluster, signal }, undefined)(object, roots);
  if (isShared && node.outside && !(live && node.hasLog && (await isOwnedByApp(live))))
    return { node, verdict, ...withhold("It is not part of this app.") };
  const awaited = node.target
    ? undefined
    : verdict && flattenVerdict(verdict).find(({ subject }) => toKindKey(subject) === "Pod");
  const pod = live && (await readRelevantPod(target.cluster, live, awaited?.subject.name, signal));
  const involved = [...new Set([live, pod])].flatMap((each) => each ?? []);
  const redact = await loadRedactor(snapshot, target, involved, signal);
  const context = { target, signal, redact };
  const [events, diff] = await Promise.all([listEvents(involved, context), readDiff(stored, node, live, context)]);
  const shown = live ?? stored.revision?.declared.find((each) => each.key === key)?.object;
  const title = live ? "As it is in the cluster" : "As it is declared";
  const yaml = shown && toDisplayYaml(redactObject(toDisplayObject(shown), redact));
  const manifest = yaml
    ? { title, lines: cutLines(yaml.trimEnd().split("\n")).map(redact) }
    : { whyEmpty: "It does not exist, or may not be read." };
  return { node, verdict, events, containers: listContainers(pod), manifest, diff };
}
