/** Keeps what a message needs of an Application's status, and puts it back when the message is made. */
import { isSameJson } from "../../core/json.ts";
import type { Source } from "../../source/source.ts";
import { withoutCredentials } from "../../source/url.ts";
import { type Application, type ApplicationStatus, getRevisions } from "../api/application.ts";
import { parseSourceProgress } from "../api/progress.ts";
import { parseApplicationStatus } from "../api/schema.ts";
import type { Incident, Snapshot } from "./state.ts";

const MOST_RESOURCES = 5;

/** Leaves out the lists of objects, which may be far larger than an annotation, but for the first few that have failed. */
export function takeSnapshot(application: Application, incident: Incident | undefined): Snapshot {
  const { sync, health, conditions, summary, operationState: state } = parseApplicationStatus(application.status);
  const resources = state?.syncResult?.resources?.filter(({ hookPhase }) => hookPhase === "Failed");
  const operationState = state && {
    ...state,
    operation: {
      ...state.operation,
      sync: {
        ...state.operation.sync,
        source: undefined,
        sources: undefined,
        resources: state.operation.sync?.resources?.slice(0, MOST_RESOURCES),
      },
    },
    syncResult: state.syncResult && {
      ...state.syncResult,
      source: state.syncResult.source && withoutOptions(state.syncResult.source),
      sources: state.syncResult.sources?.map(withoutOptions),
      resources: resources?.slice(0, MOST_RESOURCES),
    },
  };
  const status = { sync: sync && { ...sync, comparedTo: undefined }, health, conditions, summary, operationState };
  return { status, commits: parseSourceProgress(application)?.commits ?? [], incident };
}

function withoutOptions({ repoURL, path, chart, targetRevision, ref }: Source): Source {
  return { repoURL: repoURL && withoutCredentials(repoURL), path, chart, targetRevision, ref };
}

/** The Application as it was. What the snapshot lacks is taken from the present one, as far as that still holds. */
export function restoreSnapshot(application: Application, snapshot: Snapshot): Application {
  const present = parseApplicationStatus(application.status);
  const { sync, health, conditions, summary, operationState: state } = parseApplicationStatus(snapshot.status);
  // Two may start within one second.
  const identify = (each: typeof state) => [
    each?.startedAt,
    each?.phase,
    each?.message,
    getRevisions(each?.syncResult),
  ];
  const isSameOperation = isSameJson(identify(state), identify(present.operationState));
  const status: ApplicationStatus = {
    ...present,
    sync: sync && { ...sync, comparedTo: present.sync?.comparedTo },
    health,
    conditions,
    summary,
    operationState: isSameOperation ? present.operationState : state,
  };
  return { ...application, status };
}
