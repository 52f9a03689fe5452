/** Works out what an ApplicationSet's generators may read. */
import { FairleadError } from "../../core/errors.ts";
import { toDigest } from "../../core/json.ts";
import type { GeneratorCluster } from "../appset/generators/params.ts";
import type { SourceIntegrity } from "../integrity/policy.ts";
import { toRegisteredCluster } from "./clusters.ts";
import type { ArgoCdConfig } from "./config.ts";
import { isOpenTo, SECRET_TYPE, type SettingsObject } from "./objects.ts";
import { checkParameters, parseAppSetConfig } from "./parameters.ts";
import { createRepoAccess } from "./repositories.ts";
import {
  checkListedNamespace,
  checkSourceNamespace,
  compileProject,
  refuse,
  type SettingsSnapshot,
} from "./resolve.ts";
import type { GeneratorAccess } from "./types.ts";

export function toGeneratorClusters(secrets: readonly SettingsObject[]): GeneratorCluster[] {
  return secrets
    .filter(({ labels }) => labels[SECRET_TYPE] === "cluster")
    .map((secret) => {
      const { name, server, project } = toRegisteredCluster(secret);
      return { name, server, project, labels: secret.labels, annotations: secret.annotations ?? {} };
    });
}

/**
 * What a set's generators may read. A set in the controller's first namespace is the administrator's, and reads what it
 * likes. Any other is held to its project, or its owner could have the controller read out another project's
 * repository.
 */
export function resolveGeneratorAccess(
  snapshot: SettingsSnapshot,
  namespace: string,
  project: string,
): GeneratorAccess {
  const { argoCdConfig, problem = "", secrets, trust } = snapshot;
  if (!argoCdConfig) throw new FairleadError("input", problem);
  const { halt, hasStrictGlobs, scm } = parseAppSetConfig(snapshot.parameters);
  if (halt) throw new FairleadError("input", halt);
  const isTemplated = project.includes("{{");
  const isOwn = namespace === snapshot.namespace;
  if (isTemplated && !isOwn) {
    throw new FairleadError(
      "input",
      `Outside the namespace ${snapshot.namespace}, a set's project cannot be a template.`,
    );
  }
  if (!isOwn) refuse(checkListedNamespace("applicationsetcontroller.namespaces", namespace, snapshot.parameters));
  const compiled = isOwn ? undefined : compileProject(project, snapshot, argoCdConfig);
  if (compiled) checkSourceNamespace(namespace, compiled, snapshot);
  const repositories = compiled?.repositories ?? createRepoAccess(isTemplated ? "" : project, secrets, trust);
  const settings = {
    clusters: toGeneratorClusters(secrets.filter((secret) => isOwn || isOpenTo(project, secret))),
    hasStrictGlobs,
    scm,
    authorities: trust.authorities,
    gitRefusal: checkParameters("a Git generator", snapshot.parameters),
    pollEvery: argoCdConfig.config.pollEvery,
  };
  // A project that is a template is known only once the files have been read. Its Applications are still verified.
  const integrity = isTemplated ? undefined : (compiled?.integrity ?? findIntegrity(project, snapshot, argoCdConfig));
  const digest = toDigest([settings, repositories.digest, compiled?.digest, integrity?.digest]);
  return { ...settings, repositories, integrity, digest };
}

/** A project's demands on signatures. If the project is missing or malformed, they refuse every repository. */
function findIntegrity(project: string, snapshot: SettingsSnapshot, argoCdConfig: ArgoCdConfig): SourceIntegrity {
  try {
    return compileProject(project, snapshot, argoCdConfig).integrity;
  } catch (error) {
    if (!(error instanceof FairleadError)) throw error;
    const findPolicy = (): never => {
      throw error;
    };
    return { digest: toDigest(error.message), publicKeys: [], findPolicy };
  }
}
