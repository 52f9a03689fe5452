/** What the engine is given for one Application, in the controller and on a user's machine alike. */
import { formatApp } from "../core/app.ts";
import { toKey } from "../core/identity.ts";
import { restrictToProject } from "../engine/restrict.ts";
import type { SyncTarget } from "../engine/target.ts";
import { APPLICATIONS, IN_CLUSTER, PROJECTS } from "./api/names.ts";
import type { OwnershipIndex } from "./ownership.ts";
import type { ResolvedApplication } from "./resolve.ts";
import { APPLICATION_WORDING } from "./status/wording.ts";

/** Where the Applications themselves are. */
export interface ApplicationHome extends Pick<SyncTarget, "catalogAge"> {
  /** The cluster with the Applications, and so with their records. */
  readonly cluster: SyncTarget["recordCluster"];
  /** The controller's first namespace. */
  readonly namespace: string;
  readonly ownership: OwnershipIndex;
}

export function buildSyncTarget(
  { app, uid, spec, helmStorage, projectContext: { target, forbids } }: ResolvedApplication,
  { cluster, namespace, ownership, catalogAge }: ApplicationHome,
): SyncTarget {
  const { server } = target;
  const waiting = [
    { ...APPLICATIONS, ...(app.application ?? app) },
    { ...PROJECTS, namespace, name: spec.project || "default" },
  ].map(toKey);
  return {
    app,
    forbids,
    helmStorage,
    server,
    recordCluster: cluster,
    owner: { uid, server },
    catalogAge,
    withholdsLogs: true,
    wording: APPLICATION_WORDING,
    cluster: restrictToProject(target.writer, forbids),
    waitsForApp: (ref) => server === IN_CLUSTER && waiting.includes(toKey(ref)),
    isAbandoned: (ref, owner) => ownership.isAbandoned(ref, owner),
    findNextOwner: (ref) => ownership.findNextOwner(ref, formatApp(app)),
  };
}
