/** The sources of the page's streams. What is read once for everyone is cut down here for each viewer. */
import { stripVTControlCharacters } from "node:util";
import { memoize } from "../../core/collections.ts";
import { type AppSnapshot, ViewNotFoundError } from "../../query/view/app-detail.ts";
import type { LiveQuery } from "../../query/view/live-query.ts";
import { describeAbsence } from "../../query/view/liveness.ts";
import type { AppRow, AppTarget, ResourceDetail } from "../../query/view/model.ts";
import type { Overview } from "../../query/view/overview.ts";
import type { AppView, StreamEvent } from "../../query/view/protocol.ts";
import { findNode } from "../../query/view/resource-detail.ts";
import { toTargetKey } from "../../query/view/rows.ts";
import type { Viewer } from "../../query/view/viewer.ts";
import { listRelatives, restrictSnapshot, type ViewRights } from "../../query/view/visibility.ts";
import { type Principal, requirePermission } from "../caller.ts";
import { type Failure, HttpError, toFailure } from "../errors.ts";
import type { StreamSource, TakeEvents } from "../stream.ts";

/** A JSON replacer for control characters: escapes show as litter, and a change of direction can disguise a name. */
function toPlainText(_key: string, value: unknown): unknown {
  if (typeof value !== "string") return value;
  return stripVTControlCharacters(value).replace(/(?![\n\t])[\p{Control}\p{Bidi_Control}]/gu, " ");
}

export const toPageJson = (value: unknown): string => JSON.stringify(value, toPlainText);

export const formatFailure = ({ status, message }: Failure): string =>
  toPageJson({ type: "error", status, message } satisfies StreamEvent<never>);

/** A query has yet to give its first result. */
class PendingError extends Error {}

function getValue<T>({ result }: LiveQuery<T>): T {
  if (!result) throw new PendingError();
  if ("error" in result) throw result.error;
  return result.value;
}

/** Sends what `read` gives whenever that is new. A failed query is told, and the stream goes on. */
function sendChanges(read: (principal: Principal) => string | undefined, onFailure = (): void => {}): TakeEvents {
  let sent: string | undefined;
  const tryRead = (principal: Principal): string | undefined => {
    try {
      const json = read(principal);
      return json && `{"type":"value","value":${json}}`;
    } catch (error) {
      if (error instanceof HttpError) throw error;
      if (error instanceof PendingError) return undefined;
      onFailure();
      return formatFailure(toFailure(error));
    }
  };
  return (principal) => {
    const event = tryRead(principal);
    if (event === undefined || event === sent) return [];
    sent = event;
    return [event];
  };
}

const ROW_JSON = new WeakMap<AppRow, string>();

type Entries = Overview["entries"];

const CHANGED_KEYS = new WeakMap<Entries, WeakMap<Entries, readonly string[]>>();

/** The keys whose entries differ between two lists. It is worked out once for all viewers who take the same step. */
function listChangedKeys(before: Entries, after: Entries): readonly string[] {
  const fromEarlier = memoize(CHANGED_KEYS, after, () => new WeakMap<Entries, readonly string[]>());
  return memoize(fromEarlier, before, () => {
    const keys: string[] = [];
    for (const [key, entry] of after) if (before.get(key) !== entry) keys.push(key);
    for (const key of before.keys()) if (!after.has(key)) keys.push(key);
    return keys;
  });
}

/** What one stream has sent, as JSON by key, and what it has made that from. */
interface SentRows {
  readonly rows: Map<string, string>;
  readonly notes: string;
  readonly entries: Entries;
  readonly principal: Principal;
}

export function followRows(viewer: Viewer): StreamSource {
  return (wake, signal) => {
    viewer.overview.follow(wake, signal);
    const server = viewer.access.isShared ? undefined : viewer.cluster.server;
    let known: SentRows | undefined;
    const read = (principal: Principal): string | undefined => {
      const { entries, notes } = getValue(viewer.overview);
      const before = known;
      const rows = before?.rows ?? new Map<string, string>();
      // With other rights, a row that has not changed may have come into sight, or gone out of it.
      const keys =
        before?.principal === principal
          ? listChangedKeys(before.entries, entries)
          : new Set([...entries.keys(), ...rows.keys()]);
      const [changed, removed]: [string[], string[]] = [[], []];
      for (const key of keys) {
        const row = entries.get(key)?.row;
        if (row && principal.may("get", row)) {
          const json = memoize(ROW_JSON, row, () => toPageJson(row));
          if (rows.get(key) !== json) changed.push(json);
          rows.set(key, json);
        } else if (rows.delete(key)) removed.push(key);
      }
      known = { rows, notes: notes.join(), entries, principal };
      if (before?.notes === known.notes && changed.length + removed.length === 0) return undefined;
      return `{"rows":[${changed.join()}],${toPageJson({ isWhole: !before, removed, server, notes }).slice(1)}`;
    };
    return sendChanges(read, () => {
      known = undefined;
    });
  };
}

/** An app that the list lacks has no project to go by, and is then nobody's to see on a shared server. */
function toViewRights(viewer: Viewer, { entries }: Overview, principal: Principal): ViewRights {
  const may = (action: "get" | "logs", target: AppTarget): boolean => {
    const row = entries.get(toTargetKey(target))?.row;
    return row ? principal.may(action, row) : !viewer.access.isShared;
  };
  return {
    isShared: viewer.access.isShared,
    maySee: (target) => may("get", target),
    mayReadLogs: (target) => may("logs", target),
  };
}

/** Follows one app, and gives a function that says what a principal may see of it now. */
function followSnapshot(viewer: Viewer, target: AppTarget, wake: () => void, signal: AbortSignal) {
  const query = viewer.queryApp(target);
  let wasSeen = false;
  for (const each of [viewer.overview, query]) each.follow(wake, signal);
  return (principal: Principal): { snapshot: AppSnapshot; overview: Overview; rights: ViewRights } => {
    const overview = getValue(viewer.overview);
    const rights = toViewRights(viewer, overview, principal);
    const isListed = overview.entries.has(toTargetKey(target));
    if (wasSeen && !isListed) throw new ViewNotFoundError(`${target.name} has been deleted.`);
    if (!rights.maySee(target)) throw principal.createDenial();
    wasSeen = isListed;
    const snapshot = getValue(query);
    // The list and the app are read apart, and it may just have moved to another project.
    requirePermission(principal, "get", snapshot.row);
    return { snapshot: restrictSnapshot(snapshot, rights), overview, rights };
  };
}

const DETAIL_JSON = new WeakMap<AppSnapshot, string>();

export function followApp(viewer: Viewer, target: AppTarget): StreamSource {
  return (wake, signal) => {
    const see = followSnapshot(viewer, target, wake, signal);
    return sendChanges((principal) => {
      const { snapshot, overview, rights } = see(principal);
      const { row, detail, rollout } = snapshot;
      const isApplication = row.type === "application";
      const may = {
        refresh: isApplication && principal.may("refresh", row),
        sync: isApplication && principal.may("sync", row),
        rollback: isApplication && principal.may("rollback", row),
        confirm: isApplication && principal.may("confirm", row),
        pause: rollout !== undefined && principal.may("pause", row),
        logs: principal.may("logs", row),
      };
      const controller = overview.entries.get(toTargetKey(row))?.controller ?? "";
      const absence = overview.absentControllers.has(controller) ? describeAbsence(controller) : undefined;
      const own: Omit<AppView, keyof typeof detail> = {
        may,
        rollout,
        absence,
        relatives: listRelatives(row, overview, rights),
      };
      return `${memoize(DETAIL_JSON, snapshot, () => toPageJson(detail)).slice(0, -1)},${toPageJson(own).slice(1)}`;
    });
  };
}

export function followResource(viewer: Viewer, target: AppTarget, key: string): StreamSource {
  return (wake, signal) => {
    const see = followSnapshot(viewer, target, wake, signal);
    const query = viewer.queryResource(target, key);
    query.follow(wake, signal);
    return sendChanges((principal) => {
      const { snapshot, rights } = see(principal);
      const own = findNode(snapshot, key);
      const hidden = { whyEmpty: "You may not see this Application." };
      const isHidden = own.node.target !== undefined && !rights.maySee(own.node.target);
      const shared = isHidden ? { events: hidden, diff: hidden, manifest: hidden, containers: [] } : getValue(query);
      return toPageJson({ ...shared, ...own } satisfies ResourceDetail);
    });
  };
}
