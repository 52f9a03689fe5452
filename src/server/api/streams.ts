/** The calls whose answer is a stream. */
import * as z from "zod/mini";
import type { Application } from "../../argo/api/application.ts";
import { formatTimestamp, SECOND } from "../../core/units.ts";
import { followLog, type LogBatch, MAX_LOG_LINES } from "../logs.ts";
import { defineStream, FLAG, NUMBER, TEXT } from "./call.ts";
import { APP_QUERY, authorizeApplication, compileSelection, SELECTION, toShownApplication } from "./selection.ts";

const WATCH = z.extend(SELECTION, { resourceVersion: TEXT });

const toEvent = (type: string, application: Application) => ({ type, application: toShownApplication(application) });

/**
 * With `resourceVersion`, it starts with those that have changed since, and with a name also with that very version.
 * Versions that follow closely come as one.
 */
export const watchApplications = defineStream(WATCH, (request, { services }) => {
  const { viewer, deletions, namespaces } = services;
  const select = compileSelection(request, services, request.name && namespaces[0]);
  const first = (Number(request.resourceVersion) || 0) + (request.name ? 0 : 1);
  // The list may lag behind what the client has just read, and an older version may show a sync that has succeeded.
  const isNew = ({ metadata }: Application): boolean => Number(metadata.resourceVersion) >= first;
  return (wake, signal) => {
    viewer.overview.follow(wake, signal);
    let known: ReadonlyMap<string, Application> | undefined;
    return (principal) => {
      const { result } = viewer.overview;
      if (!result || "error" in result) return [];
      const chosen = select(result.value.entries, principal);
      const missed = known || !request.name ? [] : [...select(deletions.entries, principal)];
      const before = known ?? new Map(missed.filter(([key, each]) => !chosen.has(key) && isNew(each)));
      known = chosen;
      const changed = [...chosen].flatMap(([key, each]) =>
        before.get(key) === each || !isNew(each) ? [] : toEvent(before.has(key) ? "MODIFIED" : "ADDED", each),
      );
      const gone = [...before].flatMap(([key, each]) => (chosen.has(key) ? [] : toEvent("DELETED", each)));
      return [...changed, ...gone];
    };
  };
});

const LOGS = z.extend(APP_QUERY, {
  ...{ namespace: TEXT, podName: TEXT, group: TEXT, kind: TEXT, resourceName: TEXT, container: TEXT },
  ...{ tailLines: NUMBER, sinceSeconds: NUMBER, sinceTime: TEXT, "sinceTime.seconds": NUMBER, untilTime: TEXT },
  ...{ filter: TEXT, matchCase: FLAG, follow: FLAG, previous: FLAG },
});

function toLogOptions(request: z.infer<typeof LOGS>): Parameters<typeof followLog>[2] {
  const { namespace, podName, group, kind, resourceName, container, untilTime, filter, matchCase } = request;
  const ifPositive = (value = 0): number | undefined => (value > 0 ? value : undefined);
  const sinceTime = ifPositive(request["sinceTime.seconds"] ?? Date.parse(request.sinceTime ?? "") / SECOND);
  return {
    resource: podName ? { kind: "Pod", namespace, name: podName } : { group, kind, namespace, name: resourceName },
    tail: Math.min(ifPositive(request.tailLines) ?? MAX_LOG_LINES, MAX_LOG_LINES),
    sinceSeconds: sinceTime
      ? Math.max(1, Math.ceil(Date.now() / SECOND - sinceTime))
      : ifPositive(request.sinceSeconds),
    ...{ container, untilTime, filter, matchCase, follow: request.follow, previous: request.previous },
  };
}

/** The last entry is no line of the log. It says what could not be read, if anything. */
function toLogEntries({ lines, note = "", isEnd, failure }: LogBatch): object[] {
  const toEntry = (content: string, podName: string, time: string, last: boolean) => ({
    ...{ content, timeStamp: time.replace(/\.\d+/, ""), last, timeStampStr: time, podName },
  });
  const now = formatTimestamp(Date.now());
  const entries = lines.map(({ text, pod, time = now }) => toEntry(text, pod, time, false));
  return isEnd && !failure ? [...entries, toEntry(note, "", now, true)] : entries;
}

export const followLogs = defineStream(LOGS, async (request, context) => {
  const { row } = await authorizeApplication(context, request, "logs");
  return (wake, signal) => {
    let failure: unknown;
    const take = followLog(context.services.viewer, row, toLogOptions(request), (batch) => {
      failure = batch.failure;
      return toLogEntries(batch);
    })(wake, signal);
    return (principal) => {
      if (failure) throw failure;
      return take(principal);
    };
  };
});
