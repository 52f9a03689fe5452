/** Reads one object for the page's panel: its verdict, events, log, diff and manifest. */
import { stripVTControlCharacters } from "node:util";
import { FairleadError } from "../../core/errors.ts";
import { formatRef, getKindKey, type ObjectRef, toKey, toKindKey, toRef } from "../../core/identity.ts";
import { getIn, getList, getNumber, getText } from "../../core/json.ts";
import { isWorkload } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { createRedactor, type Redact } from "../../core/redact.ts";
import { findReferences } from "../../core/references.ts";
import { formatUnifiedDiff } from "../../core/unified-diff.ts";
import { formatSelector } from "../../core/view.ts";
import { toDisplayYaml } from "../../core/yaml.ts";
import { diff } from "../../engine/diff.ts";
import { NO_LOG } from "../../engine/watch/verdict-builder.ts";
import { flattenVerdict } from "../../health/verdict.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { EVENTS, PODS, SECRETS } from "../../kube/endpoints.ts";
import { redactObject, toDisplayObject } from "../../plan/diff/difference.ts";
import { withoutCredentials } from "../../source/url.ts";
import { type AppSnapshot, readLiveObjects, ViewNotFoundError } from "./app-detail.ts";
import type { DetailSection, EventRow, GraphNode, ResourceDetail } from "./model.ts";

const MAX_EVENTS = 30;
const TAIL_LINES = 100;
const MAX_LINES = 5000;
const MAX_LINE_LENGTH = 2000;

interface DetailContext {
  readonly cluster: Cluster;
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
  const { cluster, signal } = context;
  const lists = await Promise.all(
    objects.map(async (object) => {
      const { namespace = "default", uid } = object.metadata;
      const about = { api: EVENTS, namespace, fieldSelector: `involvedObject.uid=${uid}` };
      const events = await ignoreForbidden(cluster.list(about, { signal }));
      return events?.items.map((event) => toEventRow(event, object, context));
    }),
  );
  if (lists.includes(undefined)) return { whyEmpty: "You may not list events here." };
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

async function readLog(pod: KubeObject | undefined, context: DetailContext): Promise<DetailSection<string>> {
  const { cluster, signal, redact } = context;
  if (!pod) return { whyEmpty: "It has no pod that you may read." };
  const statuses = ["initContainerStatuses", "containerStatuses"].flatMap((list) => getList(pod, "status", list));
  const status =
    statuses.find((each) => getIn(each, "ready") === false) ?? getIn(pod, "status", "containerStatuses", 0);
  const container = getText(status, "name");
  const previous = Boolean(getIn(status, "state", "waiting") && getIn(status, "lastState", "terminated"));
  if (!container || (getIn(status, "state", "waiting") && !previous))
    return { whyEmpty: "No container of it has started." };
  const { namespace = "", name = "" } = pod.metadata;
  const text = await cluster
    .readLogs(namespace, name, { container, previous, tailLines: TAIL_LINES, signal })
    .catch(() => undefined);
  if (text === undefined || NO_LOG.test(text)) return { whyEmpty: `The log of Pod/${name} cannot be read.` };
  if (!text.trim()) return { whyEmpty: `Pod/${name} has logged nothing.` };
  // Colours go first, as one in the middle of a secret value would hide it from the redaction.
  const lines = redact(stripVTControlCharacters(text)).trimEnd().split(/\r?\n/);
  const title = `Pod/${name}, container ${container}${previous ? ", before its last restart" : ""}`;
  return { title, lines: lines.map((line) => line.slice(0, MAX_LINE_LENGTH)) };
}

function toSection(title: string, lines: readonly string[], redact: Redact): DetailSection<string> {
  const rest = lines.length > MAX_LINES ? [`… and ${lines.length - MAX_LINES} more lines`] : [];
  return { title, lines: [...lines.slice(0, MAX_LINES).map(redact), ...rest] };
}

/** Hides the values of the app's Secrets, and of those that these objects read. It rejects rather than do less. */
async function loadRedactor(app: AppSnapshot, objects: readonly KubeObject[], signal: AbortSignal): Promise<Redact> {
  const isSecret = (ref: ObjectRef): boolean => toKindKey(ref) === "Secret";
  const used = objects.flatMap(findReferences).flatMap(({ to }) => (isSecret(to) ? to : []));
  const reads = used.map((ref) => app.syncTarget.cluster.get({ ...ref, api: SECRETS }, { signal }));
  const found = await Promise.all(reads.map(ignoreForbidden));
  const declared = app.revision?.declared ?? [];
  const known = new Set(declared.map(({ key }) => key));
  // A reader with no key to the record lacks just the objects that hold secrets, so the live ones stand in.
  const sealed = app.detail.nodes.filter(({ ref, key, outside }) =>
    app.revision ? !outside && !known.has(key) : isSecret(ref),
  );
  const live = await readLiveObjects(
    app,
    sealed.map(({ ref }) => ref),
    signal,
  );
  const own = [...declared.map(({ object }) => object), ...live];
  const redact = createRedactor([...objects, ...own, ...found.flatMap((each) => each ?? [])]);
  return (text) => withoutCredentials(redact(text));
}

async function readDiff(app: AppSnapshot, node: GraphNode, context: DetailContext): Promise<DetailSection<string>> {
  const { syncTarget, revision, application } = app;
  const { signal, redact } = context;
  if (node.outside) return { whyEmpty: "The app does not declare it." };
  if (node.hook) return { whyEmpty: "A hook is made anew by each sync, and is not compared." };
  if (!revision) return { whyEmpty: "Its manifests are only in the repository, which this page does not read." };
  try {
    const only = (ref: ObjectRef): boolean => toKey(ref) === node.key;
    const request = { ...revision.request, signal, hidesSensitiveValues: true, only };
    const differences = await diff(syncTarget, request, () => {});
    const difference = differences.find(({ ref }) => only(ref));
    if (difference)
      return toSection("From the cluster (−) to the last sync's manifest (+)", formatUnifiedDiff(difference), redact);
    const since = application && node.differs ? " Its source has changed since, which this page does not read." : "";
    return { whyEmpty: `It is as the last sync's manifest says.${since}` };
  } catch (error) {
    if (!(error instanceof FairleadError) || error.code === "unreachable") throw error;
    return { whyEmpty: redact(`It cannot be compared. ${error.message}`) };
  }
}

/** Reads the details of one object, which must be in the app's graph. */
export async function readResourceDetail(app: AppSnapshot, key: string, signal: AbortSignal): Promise<ResourceDetail> {
  const { objects, detail } = app;
  const node = detail.nodes.find((each) => each.key === key);
  if (!node) throw new ViewNotFoundError("That object is no longer part of this app.");
  const verdicts = [
    ...objects.map(({ verdict }) => verdict),
    ...detail.troubles.flatMap(({ verdict }) => flattenVerdict(verdict)),
  ];
  const verdict = verdicts.find(({ subject }) => toKey(subject) === key);
  const { cluster } = app.syncTarget;
  const [live] = await readLiveObjects(app, [node.ref], signal);
  const awaited = verdict && flattenVerdict(verdict).find(({ subject }) => toKindKey(subject) === "Pod")?.subject.name;
  const pod = live && (await readRelevantPod(cluster, live, awaited, signal));
  const involved = [...new Set([live, pod])].flatMap((each) => each ?? []);
  const redact = await loadRedactor(app, involved, signal);
  const context = { cluster, signal, redact };
  const [events, log, difference] = await Promise.all([
    listEvents(involved, context),
    readLog(pod, context),
    readDiff(app, node, context),
  ]);
  const shown = live ?? app.revision?.declared.find((each) => each.key === key)?.object;
  const title = live ? "As it is in the cluster" : "As it is declared";
  const yaml = shown && toDisplayYaml(redactObject(toDisplayObject(shown), redact));
  const manifest = yaml
    ? toSection(title, yaml.trimEnd().split("\n"), redact)
    : { whyEmpty: "It does not exist, or you may not read it." };
  return { node, verdict, events, log, manifest, diff: difference };
}
