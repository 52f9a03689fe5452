import type { ClusterFacts } from "../../appset/world.ts";
import { FairleadError } from "../../resource/errors.ts";
import { digestOf } from "../../resource/json.ts";
import { checkHome, type Snapshot, tenantOf } from "./charter.ts";
import { knownCluster } from "./clusters.ts";
import { type Entry, isOpenTo, SECRET_TYPE } from "./entry.ts";
import { setRulesOf } from "./parameters.ts";
import { repositoriesOf } from "./repositories.ts";
import type { Outreach } from "./settings.ts";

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
  const { halt, hasStrictGlobs } = setRulesOf(snapshot.parameters);
  if (halt) throw new FairleadError("input", halt);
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
    hasStrictGlobs,
    pollEvery: policy.config.pollEvery,
  };
  return { ...facts, repositories, digest: digestOf([facts, repositories.digest, tenant?.digest]) };
}
