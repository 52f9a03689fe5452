/** The methods of Argo CD's gRPC services that are served, each with its messages and the call that answers it. */
import * as applications from "../api/applications.ts";
import type { Call } from "../api/call.ts";
import * as edits from "../api/edits.ts";
import * as session from "../api/session.ts";
import * as settings from "../api/settings.ts";
import * as streams from "../api/streams.ts";
import { compareResources, getManifestsForDiff, listResourcesForDiff } from "./diff.ts";
import type { MessageName } from "./schema.ts";

export type Method = readonly [request: MessageName, response: MessageName, call: Call];

const SERVICES: Readonly<Record<string, Readonly<Record<string, Method>>>> = {
  "version.VersionService": { Version: ["Empty", "Version", settings.getVersion] },
  "cluster.SettingsService": { Get: ["Empty", "Settings", settings.getSettings] },
  "cluster.ClusterService": { Get: ["ClusterQuery", "Cluster", settings.getCluster] },
  "project.ProjectService": {
    Get: ["ProjectQuery", "Project", settings.getProject],
    GetDetailedProject: ["ProjectQuery", "DetailedProject", settings.getDetailedProject],
  },
  "session.SessionService": {
    Create: ["Login", "Session", session.createSession],
    Delete: ["Empty", "Session", session.deleteSession],
    GetUserInfo: ["Empty", "UserInfo", session.getUserInfo],
  },
  "application.ApplicationService": {
    List: ["ApplicationQuery", "ApplicationList", applications.listApplications],
    Get: ["ApplicationQuery", "Application", applications.getApplication],
    Watch: ["ApplicationQuery", "WatchEvent", streams.watchApplications],
    Create: ["CreateRequest", "Application", edits.createApplication],
    Update: ["UpdateRequest", "Application", edits.updateApplication],
    UpdateSpec: ["UpdateSpecRequest", "Spec", edits.updateSpec],
    Delete: ["DeleteRequest", "Empty", edits.deleteApplication],
    Sync: ["SyncRequest", "Application", applications.syncApplication],
    Rollback: ["RollbackRequest", "Application", applications.rollBackApplication],
    TerminateOperation: ["TerminateRequest", "Empty", applications.terminateOperation],
    GetManifests: ["ManifestQuery", "Manifests", getManifestsForDiff],
    ManagedResources: ["ResourcesQuery", "ManagedResources", listResourcesForDiff],
    ServerSideDiff: ["DiffQuery", "Diff", compareResources],
    ResourceTree: ["ResourcesQuery", "Tree", applications.getResourceTree],
    PodLogs: ["LogsQuery", "LogEntry", streams.followLogs],
  },
};

/** By `SERVICE/METHOD`, as a request's path has it. */
export const METHODS: ReadonlyMap<string, Method> = new Map(
  Object.entries(SERVICES).flatMap(([service, methods]) =>
    Object.entries(methods).map(([name, method]) => [`${service}/${name}`, method] as const),
  ),
);
