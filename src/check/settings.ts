/** The controller's settings, from manifests in place of a cluster. */
import type { Application } from "../application/application.ts";
import { IN_CLUSTER, IN_CLUSTER_NAME } from "../application/names.ts";
import type { World } from "../appset/world.ts";
import { chartersOf, type Snapshot } from "../controller/settings/charter.ts";
import { knownCluster } from "../controller/settings/clusters.ts";
import { CONFIG_MAP, type Policy, policyOf, readPolicy } from "../controller/settings/config.ts";
import { type Data, type Entry, entryOf, SECRET_TYPE } from "../controller/settings/entry.ts";
import { clusterFactsIn } from "../controller/settings/outreach.ts";
import { setRulesOf } from "../controller/settings/parameters.ts";
import { PERMISSIVE } from "../controller/settings/project.ts";
import type { Address, CharterFor } from "../controller/settings/settings.ts";
import { FairleadError } from "../resource/errors.ts";
import { fieldsAt, textAt } from "../resource/json.ts";
import { type Manifest, type Origin, originOf } from "../resource/object.ts";
import { withoutCredentials } from "../source/render/url.ts";
import { readText } from "../source/text.ts";
import { subjectsIn } from "./discovery.ts";
import type { Finding } from "./report.ts";
import { identityOf, inRole, type Role } from "./subjects.ts";

export interface Settings {
  readonly policy: Policy;
  /** The controller's namespace, where the projects agree on one. */
  readonly home?: string;
  readonly projects: readonly Entry[];
  readonly secrets: readonly Entry[];
  readonly world: Omit<World, "tree">;
  readonly findings: readonly Finding[];
  /** Where `argocd-cm` was read. */
  readonly configFiles: readonly string[];
}

const BUILD_OPTIONS = "kustomize.buildOptions";

export async function readGiven(files: readonly string[] = []): Promise<Manifest[]> {
  const lists = files.map(async (file) => {
    const found = inRole(subjectsIn(await readText(file), file), "config", "parameters", "project", "secret", "class");
    if (found.length > 0) return found;
    const wanted = `${CONFIG_MAP}, argocd-cmd-params-cm, AppProject, StorageClass or Secret with the label ${SECRET_TYPE}`;
    throw new FairleadError("input", `${file} holds no ${wanted}.`);
  });
  return (await Promise.all(lists)).flat();
}

export async function settingsOf(found: readonly Manifest[], given: readonly Manifest[]): Promise<Settings> {
  const replaced = new Set(given.map(identityOf));
  const all = [...found.filter((manifest) => !replaced.has(identityOf(manifest))), ...given];
  const entriesOf = (role: Role): Entry[] => inRole(all, role).map(entryFor);
  // Each adds to those before it, as patches do.
  const dataOf = (role: Role): Data => Object.assign({}, ...entriesOf(role).map(({ data }) => data));
  const configFiles = [...new Set(inRole(all, "config").map(({ origin }) => origin.file))];
  const data = dataOf("config");
  const { policy: valid, problem } = await readPolicy(data);
  // One wrong key is told once, and must not make every app fail to render as well.
  const policy = valid ?? (await policyOf({ [BUILD_OPTIONS]: data[BUILD_OPTIONS] ?? "" }));
  const secrets = entriesOf("secret");
  const clusters = clusterFactsIn(secrets);
  const { hasStrictGlobs, halt } = setRulesOf(dataOf("parameters"));
  const findingOn = (role: Role, message: string): Finding => ({
    type: "unsupported",
    message,
    origin: originIn(inRole(all, role), message),
  });
  const homes = new Set(inRole(all, "project").flatMap(({ object }) => object.metadata.namespace || []));
  return {
    ...{ policy, secrets, configFiles },
    home: homes.size === 1 ? [...homes][0] : undefined,
    projects: entriesOf("project"),
    world: { clusters: () => clusters, hasStrictGlobs },
    findings: [
      ...[...(problem ? [problem] : []), ...policy.unsupported].map((message) => findingOn("config", message)),
      ...(halt ? [findingOn("parameters", halt)] : []),
    ],
  };
}

/** Of the key that a message names. */
function originIn(configs: readonly Manifest[], message: string): Origin | undefined {
  const words = new Set(message.split(/[\s,:[]+/));
  const places = configs.flatMap((config) =>
    Object.keys(fieldsAt(config.object, "data")).flatMap((key) =>
      words.has(key) ? originOf(config, ["data", key]) : [],
    ),
  );
  return places.at(-1) ?? configs.at(-1)?.origin;
}

function entryFor({ object }: Manifest): Entry {
  const entry = entryOf(object);
  const plain = Object.entries(fieldsAt(object, "stringData")).map(([key, value]) => [key, String(value ?? "")]);
  return { ...entry, data: { ...entry.data, ...Object.fromEntries(plain) } };
}

/** Projects and clusters are often made by other means. One that is missing is taken to exist, and to allow the app. */
export function charterAssuming(settings: Settings, assume: (assumption: string) => void): CharterFor<Address> {
  const { policy, home, projects, secrets } = settings;
  const made = (name: string, rest: Partial<Entry>): Entry => ({ name, labels: {}, data: {}, digest: "", ...rest });
  const clusters = secrets.filter(({ labels }) => labels[SECRET_TYPE] === "cluster").map(knownCluster);
  const missingCluster = ({ spec }: Application): Entry[] => {
    const [server = "", name = ""] = ["server", "name"].map((field) => textAt(spec, "destination", field));
    const isKnown = [...clusters, { server: IN_CLUSTER, name: IN_CLUSTER_NAME }].some((cluster) =>
      server ? cluster.server === server.replace(/\/+$/, "") : cluster.name === name,
    );
    if (isKnown || !(server || name)) return [];
    assume(`The cluster ${withoutCredentials(server || name)} is registered.`);
    return [made(name, { labels: { [SECRET_TYPE]: "cluster" }, data: { name, server: server || name } })];
  };
  return (application) => {
    const own = textAt(application.spec, "project") || "default";
    const wanted = [own, ...policy.globalProjects.map(({ name }) => name)];
    const missing = wanted.filter((name) => name !== "default" && !projects.some((each) => each.name === name));
    for (const name of missing) assume(`The project ${name} exists, and allows its Applications.`);
    const assumed = missingCluster(application);
    // A project may name by its address a cluster that the app gives only the name of, or the other way round.
    const anywhere = assumed.length > 0 ? { destinations: PERMISSIVE.destinations } : {};
    const snapshot: Snapshot = {
      policy,
      namespace: (projects.some(({ name }) => name === own) && home) || application.metadata.namespace,
      projects: [
        ...projects.map((project) => ({ ...project, spec: { ...fieldsAt(project.spec), ...anywhere } })),
        ...missing.map((name) => made(name, { spec: PERMISSIVE })),
      ],
      secrets: [...secrets, ...assumed],
      trust: { authorities: {} },
    };
    return chartersOf(snapshot, { targetOf: ({ server }) => ({ target: { server }, identity: server }) })(application);
  };
}
