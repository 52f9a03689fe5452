/** The controller's settings, from manifests in place of a cluster. */

import type { Application } from "../argo/api/application.ts";
import { IN_CLUSTER, IN_CLUSTER_NAME } from "../argo/api/names.ts";
import type { GeneratorInputs } from "../argo/appset/generators/params.ts";
import { toRegisteredCluster } from "../argo/settings/clusters.ts";
import { type ArgoCdConfig, CONFIG_MAP, loadArgoCdConfig, loadConfigOrKeepLast } from "../argo/settings/config.ts";
import {
  SECRET_TYPE,
  type SettingsData,
  type SettingsObject,
  toSettingsObject,
  type UnsupportedSetting,
} from "../argo/settings/objects.ts";
import { parseAppSetConfig } from "../argo/settings/parameters.ts";
import { PERMISSIVE } from "../argo/settings/projects.ts";
import {
  type ClusterConnector,
  createProjectResolver,
  type SettingsSnapshot,
  toGeneratorClusters,
} from "../argo/settings/resolve.ts";
import type { ClusterAddress, ProjectResolver } from "../argo/settings/types.ts";
import { FairleadError } from "../core/errors.ts";
import { getFields, getText } from "../core/json.ts";
import { locateField, type Manifest, type Origin } from "../core/object.ts";
import { readText } from "../source/parse/text.ts";
import { withoutCredentials } from "../source/url.ts";
import { type ArgoObjectRole, filterByRole, getKindAndName } from "./argo-objects.ts";
import { parseArgoObjects } from "./discovery.ts";
import type { CheckFinding } from "./report.ts";

export interface OfflineSettings {
  readonly argoCdConfig: ArgoCdConfig;
  /** The controller's namespace, where the projects agree on one. */
  readonly home?: string;
  readonly projects: readonly SettingsObject[];
  readonly secrets: readonly SettingsObject[];
  readonly generatorInputs: Omit<GeneratorInputs, "tree">;
  readonly findings: readonly CheckFinding[];
  /** Where `argocd-cm` was read. */
  readonly configFiles: readonly string[];
}

/** Gives the address of a cluster, and opens no connection. */
const ADDRESS_ONLY: ClusterConnector<ClusterAddress> = {
  connect: ({ server }) => ({ target: { server }, identity: server }),
};

const BUILD_OPTIONS = "kustomize.buildOptions";

export async function readSettingsFiles(files: readonly string[] = []): Promise<Manifest[]> {
  const lists = files.map(async (file) => {
    const found = filterByRole(
      parseArgoObjects(await readText(file), file),
      "config",
      "parameters",
      "project",
      "secret",
      "class",
    );
    if (found.length > 0) return found;
    const wanted = `${CONFIG_MAP}, argocd-cmd-params-cm, AppProject, StorageClass or Secret with the label ${SECRET_TYPE}`;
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
  const entriesOf = (role: ArgoObjectRole): SettingsObject[] => filterByRole(all, role).map(toOfflineSettingsObject);
  // Each adds to those before it, as patches do.
  const dataOf = (role: ArgoObjectRole): SettingsData => Object.assign({}, ...entriesOf(role).map(({ data }) => data));
  const configFiles = [...new Set(filterByRole(all, "config").map(({ origin }) => origin.file))];
  const data = dataOf("config");
  const { argoCdConfig: valid, problem } = await loadConfigOrKeepLast(data);
  // One wrong key is told once, and must not make every app fail to render as well.
  const argoCdConfig = valid ?? (await loadArgoCdConfig({ [BUILD_OPTIONS]: data[BUILD_OPTIONS] ?? "" }));
  const secrets = entriesOf("secret");
  const clusters = toGeneratorClusters(secrets);
  const { hasStrictGlobs, halt, haltKey } = parseAppSetConfig(dataOf("parameters"));
  const findingOn = (role: ArgoObjectRole, key: string | undefined, message: string): CheckFinding => ({
    type: "unsupported",
    message,
    origin: locateKey(filterByRole(all, role), key),
  });
  const homes = new Set(filterByRole(all, "project").flatMap(({ object }) => object.metadata.namespace || []));
  return {
    argoCdConfig,
    secrets,
    configFiles,
    home: homes.size === 1 ? [...homes][0] : undefined,
    projects: entriesOf("project"),
    generatorInputs: { clusters: () => clusters, hasStrictGlobs },
    findings: [
      ...(problem ? [findingOn("config", await findInvalidKey(data, problem), problem)] : []),
      ...argoCdConfig.unsupported.map(({ key, message }) => findingOn("config", key, message)),
      ...(halt ? [findingOn("parameters", haltKey, halt)] : []),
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

/** Where the last of these ConfigMaps to have the key has it, or else where the last of all is. */
function locateKey(configMaps: readonly Manifest[], key = ""): Origin | undefined {
  const holder = configMaps.findLast(({ object }) => Object.hasOwn(getFields(object, "data"), key));
  return holder ? locateField(holder, ["data", key]) : configMaps.at(-1)?.origin;
}

function toOfflineSettingsObject({ object }: Manifest): SettingsObject {
  const entry = toSettingsObject(object);
  const plain = Object.entries(getFields(object, "stringData")).map(([key, value]) => [key, String(value ?? "")]);
  return { ...entry, data: { ...entry.data, ...Object.fromEntries(plain) } };
}

/**
 * Creates a project resolver that fills in what the repository lacks. Projects and clusters are often made by other
 * means. One that is missing is taken to exist, and to allow the app.
 */
export function createAssumingResolver(
  settings: OfflineSettings,
  assume: (assumption: string) => void,
  onUnsupported: (setting: UnsupportedSetting) => void,
): ProjectResolver<ClusterAddress> {
  const { argoCdConfig, home, projects, secrets } = settings;
  const made = (name: string, rest: Partial<SettingsObject>): SettingsObject => ({
    name,
    labels: {},
    data: {},
    digest: "",
    ...rest,
  });
  const clusters = secrets.filter(({ labels }) => labels[SECRET_TYPE] === "cluster").map(toRegisteredCluster);
  const missingCluster = ({ spec }: Application): SettingsObject[] => {
    const [server = "", name = ""] = ["server", "name"].map((field) => getText(spec, "destination", field));
    const isKnown = [...clusters, { server: IN_CLUSTER, name: IN_CLUSTER_NAME }].some((cluster) =>
      server ? cluster.server === server.replace(/\/+$/, "") : cluster.name === name,
    );
    if (isKnown || !(server || name)) return [];
    assume(`The cluster ${withoutCredentials(server || name)} is registered.`);
    return [made(name, { labels: { [SECRET_TYPE]: "cluster" }, data: { name, server: server || name } })];
  };
  return (application) => {
    const own = getText(application.spec, "project") || "default";
    const wanted = [own, ...argoCdConfig.globalProjects.map(({ name }) => name)];
    const missing = wanted.filter((name) => name !== "default" && !projects.some((each) => each.name === name));
    for (const name of missing) assume(`The project ${name} exists, and allows its Applications.`);
    const assumed = missingCluster(application);
    // A project may name by its address a cluster that the app gives only the name of, or the other way round.
    const anywhere = assumed.length > 0 ? { destinations: PERMISSIVE.destinations } : {};
    const snapshot: SettingsSnapshot = {
      argoCdConfig,
      namespace: (projects.some(({ name }) => name === own) && home) || application.metadata.namespace,
      projects: [
        ...projects.map((project) => ({ ...project, spec: { ...getFields(project.spec), ...anywhere } })),
        ...missing.map((name) => made(name, { spec: PERMISSIVE })),
      ],
      secrets: [...secrets, ...assumed],
      trust: { authorities: {} },
    };
    return createProjectResolver(snapshot, ADDRESS_ONLY, onUnsupported)(application);
  };
}
