/** Finds the settings that an Application has in its old namespace, and would lack in the new one. */
import { FairleadError } from "../../core/errors.ts";
import { isSameJson } from "../../core/json.ts";
import { withoutCredentials } from "../../source/url.ts";
import { type Application, getSources } from "../api/application.ts";
import { findCluster, getProjectClusters } from "../settings/clusters.ts";
import { CONFIG_MAP } from "../settings/config.ts";
import { SECRET_TYPE, type SettingsObject } from "../settings/objects.ts";
import { createRepoAccess, getRepoHost, isSsh } from "../settings/repositories.ts";
import type { SettingsSnapshot } from "../settings/resolve.ts";
import { SETTINGS_SELECTORS } from "../settings/selectors.ts";
import type { Finding } from "./checks.ts";

/** The settings of the two controllers. */
export interface SettingsPair {
  readonly before: SettingsSnapshot;
  readonly after: SettingsSnapshot;
  /** The names of the ConfigMaps with settings that only the old namespace has. */
  readonly missingConfigMaps: readonly string[];
}

function describeMissing(kind: string, name: string, { before, after }: SettingsPair): Finding {
  const copy = `kubectl get ${kind.toLowerCase()} ${name} -n ${before.namespace} -o json | jq '.metadata |= {name, labels, annotations}' | kubectl create -n ${after.namespace} -f -`;
  const message = `It needs the ${kind} ${name}, which is not in ${after.namespace}.`;
  return { reason: "SettingsMissing", message, remedy: `Copy it: ${copy}`, forcible: true };
}

function describeDifference(what: string, { before, after }: SettingsPair): Finding {
  const message = `${what} is not the same in ${before.namespace} and in ${after.namespace}.`;
  return { reason: "SettingsDiffer", message, isWarning: true };
}

function checkProject(name: string, pair: SettingsPair): Finding[] {
  const [was, is] = [pair.before, pair.after].map(({ projects }) => projects.find((each) => each.name === name));
  if (!was || isSameJson(was.spec, is?.spec)) return [];
  return [is ? describeDifference(`The AppProject ${name}`, pair) : describeMissing("AppProject", name, pair)];
}

function checkRepository(url: string, project: string, pair: SettingsPair): Finding[] {
  const { before, after } = pair;
  const findLogin = (secrets: readonly SettingsObject[]) =>
    createRepoAccess(project, secrets, { authorities: {} }).credentialsFor(url);
  const needed = findLogin(after.secrets) ? [] : before.secrets.filter((each) => findLogin([each]));
  const lacksHosts = isSsh(url) && before.trust.knownHosts && !after.trust.knownHosts;
  const lacksAuthority = before.trust.authorities[getRepoHost(url)] && !after.trust.authorities[getRepoHost(url)];
  const isOther = findLogin(after.secrets) && !isSameJson(findLogin(before.secrets), findLogin(after.secrets));
  return [
    ...needed.map(({ name }) => describeMissing("Secret", name, pair)),
    ...(lacksHosts ? [describeMissing("ConfigMap", SETTINGS_SELECTORS.knownHosts.name, pair)] : []),
    ...(lacksAuthority ? [describeMissing("ConfigMap", SETTINGS_SELECTORS.authorities.name, pair)] : []),
    ...(isOther ? [describeDifference(`The login for ${withoutCredentials(url)}`, pair)] : []),
  ];
}

function checkCluster({ spec }: Application, project: string, pair: SettingsPair): Finding[] {
  const [was, is] = [pair.before, pair.after].map(({ secrets }) => {
    const clusters = secrets.filter(({ labels }) => labels[SECRET_TYPE] === "cluster");
    return tryReading(() => findCluster(spec.destination ?? {}, getProjectClusters(project, clusters), project))
      ?.secret;
  });
  return was && !is ? [describeMissing("Secret", was.name, pair)] : [];
}

/** Undefined if a setting is absent or malformed, which resolving the Application reports. */
function tryReading<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof FairleadError) return undefined;
    throw error;
  }
}

export function checkSettings(application: Application, pair: SettingsPair): Finding[] {
  const { before, after, missingConfigMaps } = pair;
  const project = application.spec.project || "default";
  const urls = new Set(getSources(application.spec).flatMap(({ repoURL }) => repoURL ?? []));
  const isOtherConfig =
    !missingConfigMaps.includes(CONFIG_MAP) && before.argoCdConfig?.digest !== after.argoCdConfig?.digest;
  return [
    ...checkProject(project, pair),
    ...[...urls].flatMap((url) => tryReading(() => checkRepository(url, project, pair)) ?? []),
    ...checkCluster(application, project, pair),
    ...missingConfigMaps.map((name) => describeMissing("ConfigMap", name, pair)),
    ...(isOtherConfig ? [describeDifference(`What ${CONFIG_MAP} says of resources`, pair)] : []),
  ];
}
