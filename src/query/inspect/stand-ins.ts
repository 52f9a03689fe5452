/** Settings that stand in for those that the user may not read. Each allows what the Application itself names. */
import { type Application, getSources } from "../../argo/api/application.ts";
import { IN_CLUSTER, IN_CLUSTER_NAME } from "../../argo/api/names.ts";
import { SECRET_TYPE, type SettingsData, type SettingsObject } from "../../argo/settings/objects.ts";
import { PERMISSIVE } from "../../argo/settings/projects.ts";
import { FairleadError } from "../../core/errors.ts";
import { getText } from "../../core/json.ts";
import type { KubeContext } from "../../kube/kubeconfig/resolve.ts";

/** The digest of every stand-in. */
export const STAND_IN = "stand-in";

export const getProjectName = ({ spec }: Application): string => getText(spec, "project") || "default";

function toSecret(type: string, data: SettingsData): SettingsObject {
  return { name: STAND_IN, labels: { [SECRET_TYPE]: type }, data, digest: STAND_IN };
}

export function buildStandInProject(application: Application): SettingsObject {
  const spec = { ...PERMISSIVE, sourceNamespaces: [application.metadata.namespace] };
  return { name: getProjectName(application), labels: {}, spec, data: {}, digest: STAND_IN };
}

/** The Secret of the destination cluster. One that goes by a name is taken to be the context of that name. */
export function buildStandInClusters({ spec }: Application, contexts: readonly KubeContext[]): SettingsObject[] {
  const name = getText(spec, "destination", "name");
  const server = getText(spec, "destination", "server") || contexts.find((each) => each.name === name)?.server;
  if (server === IN_CLUSTER || name === IN_CLUSTER_NAME) return [];
  if (server) return [toSecret("cluster", { server, name: name ?? "" })];
  if (!name) return [];
  const problem = `You may not read the Secret that says where the cluster ${name} is`;
  throw new FairleadError("denied", `${problem}. Add a context named ${name} to your kubeconfig.`);
}

/** The Secrets of its repositories, as the project's own. Such a Secret allows what `sourceRepos` does not list. */
export function buildStandInRepositories(application: Application): SettingsObject[] {
  const project = getProjectName(application);
  return getSources(application.spec).map(({ repoURL = "" }) => toSecret("repository", { url: repoURL, project }));
}
