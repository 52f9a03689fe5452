import type { Application } from "../../../src/application/application.ts";
import { IN_CLUSTER } from "../../../src/application/names.ts";
import { openCluster } from "../../../src/cluster/open.ts";
import { chartersOf } from "../../../src/controller/settings/charter.ts";
import { readPolicy } from "../../../src/controller/settings/config.ts";
import { Connections } from "../../../src/controller/settings/connections.ts";
import { type Data, entryOf, SECRET_TYPE } from "../../../src/controller/settings/entry.ts";
import type { Trust } from "../../../src/controller/settings/repositories.ts";
import type { KubeObject } from "../../../src/resource/object.ts";
import { object, withMetadata } from "../../support/objects.ts";

export const REPO = "https://git.example.com/shop/web.git";
export const ANYTHING = { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] };

export const base64 = (text: string) => Buffer.from(text).toString("base64");

export function project(spec: object = {}, name = "shop") {
  return object("argoproj.io/v1alpha1", "AppProject", name, { spec: { ...ANYTHING, ...spec } });
}

export function typedSecret(type: string, name: string, fields: Data) {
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

/** `charterFor` over these objects. A charter sends no request, so no cluster is needed. */
export async function charters(objects: KubeObject[], config: Data = {}, trust: Trust = { authorities: {} }) {
  const access = { server: "https://own.invalid" };
  const ofKind = (wanted: string) => objects.filter(({ kind }) => kind === wanted).map(entryOf);
  const found = { projects: ofKind("AppProject"), secrets: ofKind("Secret"), trust };
  const connections = new Connections(access, openCluster(access), () => {});
  return chartersOf({ ...(await readPolicy(config)), namespace: "fairlead", ...found }, connections);
}

export async function charter(objects: KubeObject[], spec: object = {}, config: Data = {}) {
  return (await charters(objects, config))(application(spec));
}
