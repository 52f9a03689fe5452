import type { Application } from "../../../src/argo/api/application.ts";
import { IN_CLUSTER } from "../../../src/argo/api/names.ts";
import { loadConfigOrKeepLast } from "../../../src/argo/settings/config.ts";
import { SECRET_TYPE, type SettingsData, toSettingsObject } from "../../../src/argo/settings/objects.ts";
import type { TrustStore } from "../../../src/argo/settings/repository-secret.ts";
import { createProjectResolver } from "../../../src/argo/settings/resolve.ts";
import { ClusterConnections } from "../../../src/controller/settings/connections.ts";
import type { KubeObject } from "../../../src/core/object.ts";
import { openCluster } from "../../../src/kube/connect.ts";
import { object, withMetadata } from "../../support/objects.ts";

export const REPO = "https://git.example.com/shop/web.git";
export const ANYTHING = { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] };

export const base64 = (text: string) => Buffer.from(text).toString("base64");

export function project(spec: object = {}, name = "shop") {
  return object("argoproj.io/v1alpha1", "AppProject", name, { spec: { ...ANYTHING, ...spec } });
}

export function typedSecret(type: string, name: string, fields: SettingsData) {
  const data = Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, base64(value)]));
  return withMetadata({ labels: { [SECRET_TYPE]: type } }, object("v1", "Secret", name, { data }));
}

export function application(spec: object = {}, namespace = "fairlead", name = "web"): Application {
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Application",
    metadata: { name, namespace },
    spec: {
      project: "shop",
      source: { repoURL: REPO },
      destination: { server: IN_CLUSTER, namespace: "web" },
      ...spec,
    },
  };
}

/** A project resolver over these objects. It sends no request, so no cluster is needed. */
export async function createResolver(
  objects: KubeObject[],
  config: SettingsData = {},
  trust: TrustStore = { authorities: {} },
) {
  const access = { server: "https://own.invalid" };
  const ofKind = (wanted: string) => objects.filter(({ kind }) => kind === wanted).map(toSettingsObject);
  const found = { projects: ofKind("AppProject"), secrets: ofKind("Secret"), trust };
  const connections = new ClusterConnections(access, openCluster(access), () => {});
  return createProjectResolver(
    { ...(await loadConfigOrKeepLast(config)), namespace: "fairlead", ...found },
    connections,
  );
}

export async function resolved(objects: KubeObject[], spec: object = {}, config: SettingsData = {}) {
  return (await createResolver(objects, config))(application(spec));
}
