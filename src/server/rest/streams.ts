/** The sources of the REST API's streams. Each event is `{result}` or `{error}`, as gRPC's gateway has it. */
import type { HonoRequest } from "hono";
import type { Application } from "../../argo/api/application.ts";
import { formatTimestamp } from "../../core/units.ts";
import type { ApplicationLogOptions } from "../../query/inspect/options.ts";
import type { Viewer } from "../../query/view/viewer.ts";
import { type Failure, HttpError, toFailure } from "../errors.ts";
import { type LogBatch, MAX_LOG_LINES } from "../logs.ts";
import type { StreamOptions } from "../stream.ts";
import { compileSelection, toApplicationJson } from "./selection.ts";

export const formatGatewayError = ({ status, code, message }: Failure): string =>
  JSON.stringify({ error: { grpc_code: code, http_code: status, message } });

const formatEvent = (type: string, application: Application): string =>
  `{"result":{"type":"${type}","application":${toApplicationJson(application)}}}`;

/** With `resourceVersion`, it starts with only those that have changed since. Versions that follow closely come as one. */
export function followApplications(viewer: Viewer, request: HonoRequest): StreamOptions["open"] {
  const select = compileSelection(request);
  const since = request.query("name") ? 0 : Number(request.query("resourceVersion")) || 0;
  return (wake, signal) => {
    viewer.overview.follow(wake, signal);
    let known: ReadonlyMap<string, Application> | undefined;
    return (principal) => {
      const { result } = viewer.overview;
      if (!result || "error" in result) return [];
      const [before, chosen] = [known, select(result.value, principal)];
      known = chosen;
      const changed = [...chosen].flatMap(([key, each]) => {
        const isKnown = before ? before.get(key) === each : Number(each.metadata.resourceVersion) <= since;
        return isKnown ? [] : formatEvent(before?.has(key) ? "MODIFIED" : "ADDED", each);
      });
      const gone = [...(before ?? [])].flatMap(([key, each]) => (chosen.has(key) ? [] : formatEvent("DELETED", each)));
      return [...changed, ...gone];
    };
  };
}

export function parseLogQuery(request: HonoRequest): Omit<ApplicationLogOptions, "name" | "signal" | "onLine"> {
  const query: Record<string, string | undefined> = request.query();
  const readNumber = (name: string): number | undefined => {
    if (!/^-?\d{0,15}$/.test(query[name] ?? "")) throw new HttpError(400, `${name} must be a whole number.`);
    return Number(query[name]) > 0 ? Number(query[name]) : undefined;
  };
  const { namespace, group, kind, resourceName, container, untilTime, filter } = query;
  const [pod, sinceTime] = [request.param("pod") ?? query.podName, readNumber("sinceTime.seconds")];
  return {
    resource: pod ? { kind: "Pod", namespace, name: pod } : { group, kind, namespace, name: resourceName },
    container: container || undefined,
    tail: Math.min(readNumber("tailLines") ?? MAX_LOG_LINES, MAX_LOG_LINES),
    sinceSeconds: sinceTime ? Math.max(1, Math.ceil(Date.now() / 1000 - sinceTime)) : readNumber("sinceSeconds"),
    untilTime: untilTime || undefined,
    filter,
    ...{ follow: query.follow === "true", previous: query.previous === "true", matchCase: query.matchCase === "true" },
  };
}

/** The last entry is no line of the log. It says what could not be read, if anything. */
export function formatLogEntries({ lines, note = "", isEnd, failure }: LogBatch): string[] {
  const format = (content: string, podName: string, time: string, last: boolean): string =>
    JSON.stringify({ result: { content, timeStamp: time.replace(/\.\d+/, ""), last, timeStampStr: time, podName } });
  const now = formatTimestamp(Date.now());
  const entries = lines.map(({ text, pod, time = now }) => format(text, pod, time, false));
  if (!isEnd) return entries;
  return [...entries, failure ? formatGatewayError(toFailure(failure)) : format(note, "", now, true)];
}
