/** Reads the list of all apps. */
import type { Application } from "../../argo/api/application.ts";
import { ANNOTATIONS, APPLICATION_SETS, APPLICATIONS, DEFAULT_NAMESPACE } from "../../argo/api/names.ts";
import { getController } from "../../argo/appset/ownership.ts";
import type { ApplicationSet } from "../../argo/appset/spec.ts";
import { isDnsLabel } from "../../core/app.ts";
import { groupBy, memoize } from "../../core/collections.ts";
import { getMessage } from "../../core/errors.ts";
import type { KubeObject } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { listApps } from "../../engine/status.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import type { Cluster, Endpoint } from "../../kube/cluster.ts";
import { toApplication } from "../applications.ts";
import { getControllerNamespace } from "../inspect/inspector.ts";
import type { AppSnapshot } from "./app-detail.ts";
import type { LiveQuery, QueryScope } from "./live-query.ts";
import { describeAbsence } from "./liveness.ts";
import type { AppRow, AppTarget } from "./model.ts";
import { toApplicationRow, toAppRow, toSetRow, toTargetKey } from "./rows.ts";

export interface OverviewEntry {
  readonly row: AppRow;
  /** Its Application, if it is one. */
  readonly application?: Application;
  /** The namespace of its controller, if that is Fairlead's. */
  readonly controller?: string;
}

export interface Overview {
  /** By the key of their target. An entry keeps its identity for as long as its Application does not change. */
  readonly entries: ReadonlyMap<string, OverviewEntry>;
  /** What could not be listed, and which controllers are not running. */
  readonly notes: readonly string[];
  /** The namespaces of those controllers. */
  readonly absentControllers: ReadonlySet<string>;
}

export interface OverviewOptions {
  readonly cluster: Cluster;
  /** The only namespaces to list. Default: all, or for a user who may not, the usual ones. */
  readonly namespaces?: readonly string[];
  queryAbsence(controller: string): LiveQuery<boolean>;
  /** Looks at an app that `sync` deploys, on which no controller reports. Without it, those are left out. */
  inspectApp?(target: AppTarget): LiveQuery<AppSnapshot>;
}

/** How soon it looks again for a kind that is not served, and at a run whose lock may have lapsed. */
const RECHECK_AFTER = 10 * SECOND;
const ENTRIES = new WeakMap<KubeObject, OverviewEntry>();

function toEntry(object: KubeObject): OverviewEntry {
  const application = toApplication(object);
  const controller = application.metadata.annotations?.[ANNOTATIONS.observed] && getControllerNamespace(application);
  return { application, controller, row: toApplicationRow(application) };
}

export async function readOverview(options: OverviewOptions, scope: QueryScope): Promise<Overview> {
  const { namespaces, inspectApp } = options;
  const [cluster, { signal }] = [scope.watch(options.cluster), scope];
  const notes: string[] = [];
  const who = inspectApp ? "You" : "The server";
  const listEverywhere = async <T>(what: string, list: (namespace?: string) => Promise<readonly T[]>): Promise<T[]> => {
    const all = namespaces ? undefined : await ignoreForbidden(list());
    if (all) return [...all];
    const places = namespaces ?? [...new Set([cluster.namespace, DEFAULT_NAMESPACE, "argocd"])];
    const found = await Promise.all(places.map((each) => ignoreForbidden(list(each))));
    const allowed = places.filter((_, index) => found[index]);
    if (allowed.length === 0) notes.push(`${who} may not list ${what}.`);
    else if (allowed.length !== namespaces?.length)
      notes.push(`${who} may list ${what} only in some namespaces. Those in ${allowed.join(", ")} are shown.`);
    return found.flatMap((each) => each ?? []);
  };
  const listKind = async (api: Endpoint): Promise<KubeObject[]> => {
    const isServed = async (refresh: boolean) =>
      (await cluster.readCatalog({ signal, refresh })).find(api) !== undefined;
    if ((await isServed(false)) || (await isServed(true)))
      return listEverywhere(
        `${api.kind}s`,
        async (namespace) => (await cluster.list({ api, namespace }, { signal })).items,
      );
    scope.repeatAfter(RECHECK_AFTER);
    return [];
  };
  const warn = (note: string): void => void notes.push(note);
  const [apps, applications, sets] = await Promise.all([
    inspectApp ? listEverywhere("the records of apps", (namespace) => listApps(cluster, namespace, warn, signal)) : [],
    listKind(APPLICATIONS),
    listKind(APPLICATION_SETS),
  ]);

  if (apps.some(({ outcome }) => outcome === "running")) scope.repeatAfter(RECHECK_AFTER);
  const appRows = apps.map((summary): AppRow => {
    const base = toAppRow(summary);
    const seen = inspectApp && scope.peek(inspectApp(base));
    if (!seen || "error" in seen) return { ...base, cause: seen ? getMessage(seen.error).split("\n")[0] : base.cause };
    // What was seen of an earlier operation says nothing of this one.
    return seen.value.row.phase === base.phase && seen.value.row.changedAt === base.changedAt ? seen.value.row : base;
  });
  const own = applications.map((each) => memoize(ENTRIES, each, () => toEntry(each)));
  const members = groupBy(
    sets.length > 0 ? own : [],
    ({ application }) => application && getController(application)?.uid,
  );
  const setRows = sets.map((set) =>
    toSetRow(set as ApplicationSet, members.get(set.metadata.uid ?? "")?.map(({ row }) => row) ?? []),
  );
  const controllers = [...new Set(own.map(({ controller }) => controller))].flatMap((each) =>
    each && isDnsLabel(each) && (inspectApp || namespaces?.includes(each)) ? each : [],
  );
  const absences = await Promise.all(controllers.map((each) => scope.use(options.queryAbsence(each))));
  const absentControllers = new Set(controllers.filter((_, index) => absences[index]));
  notes.push(...Array.from(absentControllers, describeAbsence));
  const all = [...own, ...[...appRows, ...setRows].map((row) => ({ row }))];
  return { entries: new Map(all.map((entry) => [toTargetKey(entry.row), entry])), notes, absentControllers };
}
