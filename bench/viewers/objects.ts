/** What the cluster holds while it is viewed: Applications as a controller leaves them, and the viewers' accounts. */
import { hashSync } from "bcryptjs";
import { type Fields, getFields } from "../../src/core/json.ts";
import type { KubeObject } from "../../src/core/object.ts";
import { buildApplication, buildConfigMaps, formatName } from "../fleet/apps.ts";

export const PASSWORD = "only for the benchmark";
/** Nothing is fetched from it, as nobody asks for a preview. */
const REPOSITORY = "file:///fleet.git";
const REVISION = "5f2a9c1e7b3d4f608a1c2e3b4d5f6a7b8c9d0e1f";
const TIME = "2026-01-01T00:00:00Z";

export const formatUser = (index: number): string => `viewer-${index}`;

/** An Application that has been synced three times. One in fifty is out of sync. */
export function buildSyncedApplication(index: number): KubeObject {
  const application = buildApplication(index, REPOSITORY);
  const { source, destination } = getFields(application.spec);
  const state = index % 50 === 1 ? "OutOfSync" : "Synced";
  const resources = buildConfigMaps(index).map(({ kind, metadata }) => ({
    version: "v1",
    kind,
    ...metadata,
    status: state,
  }));
  const initiatedBy = { automated: true };
  const status = {
    sync: { status: state, revision: REVISION, comparedTo: { source, destination } },
    health: { status: "Healthy" },
    reconciledAt: TIME,
    resources,
    history: [0, 1, 2].map((id) => ({ id, revision: REVISION, source, deployedAt: TIME, initiatedBy })),
    operationState: {
      operation: { sync: { revision: REVISION }, initiatedBy },
      phase: "Succeeded",
      message: `Sync of ${formatName(index)} succeeded.`,
      startedAt: TIME,
      finishedAt: TIME,
      syncResult: { revision: REVISION, source, resources },
    },
  };
  return { ...application, status };
}

/** The project, and an account for each viewer. Each may see every app, which is the most work for the server. */
export function buildSettings(users: readonly string[]): KubeObject[] {
  const build = (apiVersion: string, kind: string, name: string, fields: Fields): KubeObject => ({
    ...{ apiVersion, kind, metadata: { name, namespace: "fairlead" } },
    ...fields,
  });
  const forEachUser = (suffix: string, value: string) =>
    Object.fromEntries(users.map((user) => [`accounts.${user}${suffix}`, value]));
  const policy = ["p, role:team, applications, get, default/*, allow", ...users.map((user) => `g, ${user}, role:team`)];
  const spec = { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] };
  return [
    build("argoproj.io/v1alpha1", "AppProject", "default", { spec }),
    build("v1", "ConfigMap", "argocd-cm", { data: forEachUser("", "login") }),
    build("v1", "ConfigMap", "argocd-rbac-cm", { data: { "policy.csv": policy.join("\n") } }),
    build("v1", "Secret", "argocd-secret", { stringData: forEachUser(".password", hashSync(PASSWORD, 4)) }),
  ];
}
