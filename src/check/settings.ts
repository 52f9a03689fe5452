/** The controller's settings, from manifests in place of a cluster. */

import type { Application } from "../argo/api/application.ts";
import { IN_CLUSTER, IN_CLUSTER_NAME } from "../argo/api/names.ts";
import type { GeneratorInputs } from "../argo/appset/generators/params.ts";
import {
  NOTIFICATIONS_CONFIG_MAP,
  type NotificationConfig,
  parseNotificationConfig,
} from "../argo/notifications/config.ts";
import { toRegisteredCluster } from "../argo/settings/clusters.ts";
import {
  type ArgoCdConfig,
  CONFIG_MAP,
  loadArgoCdConfig,
  loadConfigOrKeepLast,
  parseToolLimits,
} from "../argo/settings/config.ts";
import { toGeneratorClusters } from "../argo/settings/generator-access.ts";
import {
  SECRET_TYPE,
  type SettingsData,
  type SettingsObject,
  toSettingsObject,
  type UnsupportedSetting,
} from "../argo/settings/objects.ts";
import { checkParameters, PARAMETERS, parseAppSetConfig, parseRepoLimits } from "../argo/settings/parameters.ts";
import { PERMISSIVE } from "../argo/settings/projects.ts";
import { createProjectResolver } from "../argo/settings/resolve.ts";
import type { ClusterAddress, ProjectResolver } from "../argo/settings/types.ts";
import { findUnsupportedKeys, PARAMETER_RULES } from "../argo/settings/unsupported.ts";
import { FairleadError } from "../core/errors.ts";
import { getFields, getText } from "../core/json.ts";
import { locateField, type Manifest } from "../core/object.ts";
import { readText } from "../source/parse/text.ts";
import type { RenderLimits } from "../source/source.ts";
import { withoutCredentials } from "../source/url.ts";
import { type ArgoObjectRole, filterByRole, getKindAndName, parseArgoObjects } from "./discovery.ts";
import type { CheckFinding } from "./report.ts";

export interface OfflineSettings {
  readonly argoCdConfig: ArgoCdConfig;
  /** The data of `argocd-cmd-params-cm`. */
  readonly parameters: SettingsData;
  /** Undefined if no `argocd-notifications-cm` was found. */
  readonly notifications: NotificationConfig | undefined;
  readonly limits: RenderLimits;
  readonly secrets: SettingsObject[];
  /** Where `argocd-cm` was read. */
  readonly configFiles: string[];
  /** The controller's namespace, where the projects agree on one. */
  readonly controllerNamespace: string | undefined;
  readonly projects: SettingsObject[];
  readonly generatorInputs: Omit<GeneratorInputs, "tree" | "ask">;
  readonly findings: CheckFinding[];
}

const BLANK = { labels: {}, data: {}, digest: "" };
const BUILD_OPTIONS = "kustomize.buildOptions";

export async function readSettingsFiles(files: readonly string[] = []): Promise<Manifest[]> {
  const lists = files.map(async (file) => {
    const objects = parseArgoObjects(await readText(file), file);
    const found = filterByRole(objects, "config", "parameters", "notifications", "project", "secret", "class");
    if (found.length > 0) return found;
    const wanted = `${CONFIG_MAP}, argocd-cmd-params-cm, ${NOTIFICATIONS_CONFIG_MAP}, AppProject, StorageClass or Secret with the label ${SECRET_TYPE}`;
    throw new FairleadError("input", `${file} holds no ${wanted}.`);
  });
  return (await Promise.all(lists)).flat();
}

export async function loadOfflineSettings(
  found: readonly Manifest[],
  given: readonly Manifest[],
): Promise<OfflineSettings> {
  const replaced = new Set(given.map(getKindAndName));
  const all = [...found.filter((manifest) => !replaced.has(getKindAndName(manifest))), ...given];
  const getObjects = (role: ArgoObjectRole): SettingsObject[] => filterByRole(all, role).map(toOfflineSettingsObject);
  // Each adds to those before it, as patches do.
  const mergeData = (role: ArgoObjectRole): SettingsData =>
    Object.assign({}, ...getObjects(role).map(({ data }) => data));
  const data = mergeData("config");
  const { argoCdConfig: valid, problem } = await loadConfigOrKeepLast(data);
  // One wrong key is told once, and must not make every app fail to render as well.
  const argoCdConfig = valid ?? (await loadArgoCdConfig({ [BUILD_OPTIONS]: data[BUILD_OPTIONS] ?? "" }));
  const secrets = getObjects("secret");
  const clusters = toGeneratorClusters(secrets);
  const parameters = mergeData("parameters");
  const hasNotifications = Object.keys(mergeData("notifications")).length > 0;
  const notifications = hasNotifications ? parseNotificationConfig(mergeData("notifications"), undefined) : undefined;
  const { hasStrictGlobs, halt, haltKey } = parseAppSetConfig(parameters);
  // It is placed where the last of the ConfigMaps to have the key has it, or else at the last of all.
  const toFinding = (role: ArgoObjectRole, message: string, key = ""): CheckFinding => {
    const configMaps = filterByRole(all, role);
    const holder = configMaps.findLast(({ object }) => Object.hasOwn(getFields(object, "data"), key));
    const origin = holder ? locateField(holder, ["data", key]) : configMaps.at(-1)?.origin;
    return { type: "unsupported", message, origin };
  };
  const controllerNamespaces = new Set(
    filterByRole(all, "project").flatMap(({ object }) => object.metadata.namespace || []),
  );
  return {
    argoCdConfig,
    parameters,
    notifications,
    limits: { ...parseToolLimits(data), ...parseRepoLimits(parameters) },
    secrets,
    configFiles: [...new Set(filterByRole(all, "config").map(({ origin }) => origin.file))],
    controllerNamespace: controllerNamespaces.size === 1 ? [...controllerNamespaces][0] : undefined,
    projects: getObjects("project"),
    generatorInputs: {
      clusters: () => clusters,
      hasStrictGlobs,
      gitRefusal: checkParameters("a Git generator", parameters),
    },
    findings: [
      ...(problem ? [toFinding("config", problem, await findInvalidKey(data, problem))] : []),
      ...argoCdConfig.unsupported.map(({ key, message }) => toFinding("config", message, key)),
      ...findUnsupportedKeys(PARAMETERS, parameters, PARAMETER_RULES).map(({ key, message }) =>
        toFinding("parameters", message, key),
      ),
      ...(notifications?.problems ?? []).map(({ key, message }) => toFinding("notifications", message, key)),
      ...(halt ? [toFinding("parameters", halt, haltKey)] : []),
    ],
  };
}

/** The key of an invalid `argocd-cm` that causes its problem, which is the one that does so on its own. */
async function findInvalidKey(data: SettingsData, problem: string): Promise<string | undefined> {
  for (const [key, value] of Object.entries(data)) {
    if ((await loadConfigOrKeepLast({ [key]: value })).problem === problem) return key;
  }
  return undefined;
}

function toOfflineSettingsObject({ object }: Manifest): SettingsObject {
  const entry = toSettingsObject(object);
  const plain = Object.entries(getFields(object, "stringData")).map(([key, value]) => [key, String(value ?? "")]);
  return { ...entry, data: { ...entry.data, ...Object.fromEntries(plain) } };
}

export const describeAssumedProject = (name: string): string =>
  `The project ${name} exists, and allows its Applications.`;

/** Creates a resolver to which a missing project or cluster exists and allows the app: many are made elsewhere. */
export function createAssumingResolver(
  settings: OfflineSettings,
  assume: (assumption: string) => void,
  onUnsupported: (setting: UnsupportedSetting) => void,
): ProjectResolver<ClusterAddress> {
  const { argoCdConfig, controllerNamespace, parameters, projects, secrets } = settings;
  const clusters = secrets.filter(({ labels }) => labels[SECRET_TYPE] === "cluster").map(toRegisteredCluster);
  const missingCluster = ({ spec }: Application): SettingsObject[] => {
    const [server = "", name = ""] = ["server", "name"].map((field) => getText(spec, "destination", field));
    const isKnown = [...clusters, { server: IN_CLUSTER, name: IN_CLUSTER_NAME }].some((cluster) =>
      server ? cluster.server === server.replace(/\/+$/, "") : cluster.name === name,
    );
    if (isKnown || !(server || name)) return [];
    assume(`The cluster ${withoutCredentials(server || name)} is registered.`);
    return [{ ...BLANK, name, labels: { [SECRET_TYPE]: "cluster" }, data: { name, server: server || name } }];
  };
  return (application) => {
    const own = getText(application.spec, "project") || "default";
    const wanted = [own, ...argoCdConfig.globalProjects.map(({ name }) => name)];
    const missing = wanted.filter((name) => name !== "default" && !projects.some((each) => each.name === name));
    for (const name of missing) assume(describeAssumedProject(name));
    const assumed = missingCluster(application);
    // A project may name by its address a cluster that the app gives only the name of, or the other way round.
    const anywhere = assumed.length > 0 ? { destinations: PERMISSIVE.destinations } : {};
    const snapshot = {
      argoCdConfig,
      namespace: (projects.some(({ name }) => name === own) && controllerNamespace) || application.metadata.namespace,
      projects: [
        ...projects.map((project) => ({ ...project, spec: { ...getFields(project.spec), ...anywhere } })),
        ...missing.map((name) => ({ ...BLANK, name, spec: PERMISSIVE })),
      ],
      secrets: [...secrets, ...assumed],
      parameters,
      trust: { authorities: {} },
    };
    // It gives the address of a cluster, and opens no connection.
    const connect = ({ server }: ClusterAddress) => ({ target: { server }, identity: server });
    return createProjectResolver(snapshot, { connect }, onUnsupported)(application);
  };
}

/** The project's rules on what an Application's files may name. One that the project refuses as a whole has none. */
export function findRepoRules({ object }: Manifest, settings: OfflineSettings) {
  const ignore = () => {};
  const metadata = {
    ...object.metadata,
    namespace: object.metadata.namespace || (settings.controllerNamespace ?? "argocd"),
  };
  try {
    const { digest, repositories } = createAssumingResolver(
      settings,
      ignore,
      ignore,
    )({ ...object, metadata } as Application);
    return { digest, forbids: repositories.forbids, forbidsDownload: repositories.forbidsDownload };
  } catch (error) {
    if (error instanceof FairleadError) return undefined;
    throw error;
  }
}
