/** The apps of a fleet, each known by its index: ten ConfigMaps in a folder of one repository. */
import { IN_CLUSTER } from "../../src/argo/api/names.ts";
import type { KubeObject } from "../../src/core/object.ts";
import type { Files } from "../../test/support/git.ts";

export const OBJECTS_PER_APP = 10;
const NAMESPACES = 50;
export const APPLICATIONS_PATH = "/apis/argoproj.io/v1alpha1/namespaces/fairlead/applications";

export const formatName = (index: number): string => `app-${index}`;
export const formatNamespace = (index: number): string => `team-${index % NAMESPACES}`;
export const listIndexes = (count: number): number[] => Array.from({ length: count }, (_, index) => index);

/** Shrinks a count by `--scale`, but not to nothing. */
export const scaleCount = (count: number, scale: number): number => Math.max(1, Math.round(count * scale));

/** Picks `count` apps from all over the fleet, so that no place in a queue is favoured. A small fleet repeats some. */
export function pickSpread(indexes: readonly number[], count: number): number[] {
  return listIndexes(count).map((turn) => indexes[Math.floor(((turn + 0.5) * indexes.length) / count)] ?? 0);
}

/** An app's objects. `edit` changes the first of them. */
export function buildConfigMaps(index: number, edit = ""): KubeObject[] {
  return listIndexes(OBJECTS_PER_APP).map((item) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `${formatName(index)}-${item}`, namespace: formatNamespace(index) },
    data: { value: `value-${item}${item === 0 ? edit : ""}` },
  }));
}

export function buildFolders(indexes: readonly number[], edit = ""): Files {
  return Object.fromEntries(indexes.map((index) => [`${formatName(index)}/all.yaml`, buildConfigMaps(index, edit)]));
}

export function buildNamespaces(indexes: readonly number[]): KubeObject[] {
  const names = new Set(["fairlead", ...indexes.map(formatNamespace)]);
  return [...names].map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } }));
}

export function buildApplication(
  index: number,
  repoURL: string,
  { server = IN_CLUSTER, source = {} }: { server?: string; source?: object } = {},
): KubeObject {
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Application",
    metadata: { name: formatName(index), namespace: "fairlead" },
    spec: {
      project: "default",
      source: { repoURL, path: formatName(index), targetRevision: "main", ...source },
      destination: { server, namespace: formatNamespace(index) },
      syncPolicy: { automated: { prune: true, selfHeal: true } },
    },
  };
}
