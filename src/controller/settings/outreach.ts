import type { ClusterFacts } from "../../appset/world.ts";
import { FairleadError } from "../../resource/errors.ts";
import { digestOf } from "../../resource/json.ts";
import { checkHome, type Snapshot, tenantOf } from "./charter.ts";
import { knownCluster } from "./clusters.ts";
import { type Data, type Entry, isOpenTo, SECRET_TYPE } from "./entry.ts";
import { repositoriesOf } from "./repositories.ts";
import type { Outreach } from "./settings.ts";

export const PARAMETERS = "argocd-cmd-params-cm";

export function hasStrictGlobs(parameters: Data = {}): boolean {
  return parameters["applicationsetcontroller.enable.new.git.file.globbing"]?.trim() === "true";
}

export function clusterFactsIn(secrets: readonly Entry[]): ClusterFacts[] {
  return secrets
    .filter(({ labels }) => labels[SECRET_TYPE] === "cluster")
    .map((secret) => {
      const { name, server, project } = knownCluster(secret);
      return { name, server, project, labels: secret.labels, annotations: secret.annotations ?? {} };
    });
}

/**
 * A set in the controller's first namespace is the administrator's, and reads what it likes. Any other is held to its
 * project, or its owner could have the controller read out another project's repository.
 */
export function outreachOf(snapshot: Snapshot, namespace: string, project: string): Outreach {
  const { policy, problem = "", secrets, trust } = snapshot;
  if (!policy) throw new FairleadError("input", problem);
  const isTemplated = project.includes("{{");
  const isOwn = namespace === snapshot.namespace;
  if (isTemplated && !isOwn) {
    throw new FairleadError(
      "input",
      `Outside the namespace ${snapshot.namespace}, a set's project cannot be a template.`,
    );
  }
  const tenant = isOwn ? undefined : tenantOf(project, snapshot, policy);
  if (tenant) checkHome(namespace, tenant, snapshot);
  const repositories =
    tenant?.repositories ?? repositoriesOf(isTemplated ? "" : project, secrets, trust, () => undefined);
  const facts = {
    clusters: clusterFactsIn(secrets.filter((secret) => isOwn || isOpenTo(project, secret))),
    hasStrictGlobs: hasStrictGlobs(snapshot.parameters),
    pollEvery: policy.config.pollEvery,
  };
  return { ...facts, repositories, digest: digestOf([facts, repositories.digest, tenant?.digest]) };
}
