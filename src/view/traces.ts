import { stripVTControlCharacters } from "node:util";
import type { Cluster } from "../cluster/cluster.ts";
import { ifAllowed } from "../observe/survey.ts";
import { formatRef, kindKeyOf, refOf } from "../resource/identity.ts";
import { at, listAt, numberAt, textAt } from "../resource/json.ts";
import { isWorkload } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import { formatSelector } from "../resource/selector.ts";
import { NO_LOG } from "../sync/presenter.ts";
import type { Happening, Part } from "./model.ts";

/* What an object leaves behind in the cluster: events, and the log of a pod. */

const EVENTS = { group: "", version: "v1", kind: "Event", plural: "events" };
const PODS = { group: "", version: "v1", kind: "Pod", plural: "pods" };
const MOST_EVENTS = 30;
const TAIL_LINES = 100;
const LONGEST_LINE = 2000;

export interface Means {
  readonly cluster: Cluster;
  readonly signal: AbortSignal;
  redact(text: string): string;
}

function happeningOf(event: KubeObject, about: KubeObject, { redact }: Means): Happening {
  const times = [["series", "lastObservedTime"], ["lastTimestamp"], ["eventTime"], ["metadata", "creationTimestamp"]];
  return {
    about: formatRef(refOf(about)),
    isWarning: event.type === "Warning",
    reason: textAt(event, "reason") ?? "",
    message: redact(textAt(event, "message") ?? ""),
    count: numberAt(event, "series", "count") ?? numberAt(event, "count") ?? 1,
    at: times.map((path) => textAt(event, ...path)).find(Boolean),
  };
}

/** The newest first. */
export async function eventsOf(objects: readonly KubeObject[], means: Means): Promise<Part<Happening>> {
  const { cluster, signal } = means;
  const lists = await Promise.all(
    objects.map(async (object) => {
      const { namespace = "default", uid } = object.metadata;
      const about = { api: EVENTS, namespace, fieldSelector: `involvedObject.uid=${uid}` };
      return (await ifAllowed(cluster.list(about, { signal })))?.items.map((each) => happeningOf(each, object, means));
    }),
  );
  if (lists.includes(undefined)) return { lack: "You may not list events here." };
  const all = lists.flatMap((each) => each ?? []).sort((a, b) => Date.parse(b.at ?? "") - Date.parse(a.at ?? ""));
  return all.length > 0 ? { lines: all.slice(0, MOST_EVENTS) } : { lack: "None. Kubernetes keeps events for an hour." };
}

/** The pod that says most about an object: the one that it waits on, or else its newest. */
export async function podOf(
  live: KubeObject,
  awaited: string | undefined,
  { cluster, signal }: Omit<Means, "redact">,
): Promise<KubeObject | undefined> {
  const { namespace } = live.metadata;
  if (kindKeyOf(live) === "Pod") return live;
  if (awaited) return ifAllowed(cluster.get({ api: PODS, namespace, name: awaited }, { signal }));
  const labelSelector = isWorkload(live) ? formatSelector(at(live, "spec", "selector")) : "";
  if (!labelSelector) return undefined;
  const pods = await ifAllowed(cluster.list({ api: PODS, namespace, labelSelector }, { signal, limit: 50 }));
  const ageOf = ({ metadata }: KubeObject): number => Date.parse(metadata.creationTimestamp ?? "");
  return pods?.items.toSorted((a, b) => ageOf(b) - ageOf(a))[0];
}

export async function logOf(pod: KubeObject | undefined, { cluster, signal, redact }: Means): Promise<Part<string>> {
  if (!pod) return { lack: "It has no pod that you may read." };
  const statuses = ["initContainerStatuses", "containerStatuses"].flatMap((list) => listAt(pod, "status", list));
  const status = statuses.find((each) => at(each, "ready") === false) ?? at(pod, "status", "containerStatuses", 0);
  const container = textAt(status, "name");
  const previous = Boolean(at(status, "state", "waiting") && at(status, "lastState", "terminated"));
  if (!container || (at(status, "state", "waiting") && !previous)) return { lack: "No container of it has started." };
  const { namespace = "", name = "" } = pod.metadata;
  const text = await cluster
    .logs(namespace, name, { container, previous, tailLines: TAIL_LINES, signal })
    .catch(() => undefined);
  if (text === undefined || NO_LOG.test(text)) return { lack: `The log of Pod/${name} cannot be read.` };
  if (!text.trim()) return { lack: `Pod/${name} has logged nothing.` };
  // Colours go first, as one in the middle of a secret value would hide it from the redaction.
  const lines = redact(stripVTControlCharacters(text)).trimEnd().split(/\r?\n/);
  const title = `Pod/${name}, container ${container}${previous ? ", before its last restart" : ""}`;
  return { title, lines: lines.map((line) => line.slice(0, LONGEST_LINE)) };
}
