/** Recognizes Argo CD's objects: as manifests, in the values of its own charts, and in kustomizations. */
import { APPLICATION_SETS, APPLICATIONS, PROJECTS } from "../argo/api/names.ts";
import { CONFIG_MAP } from "../argo/settings/config.ts";
import { SECRET_TYPE } from "../argo/settings/objects.ts";
import { PARAMETERS } from "../argo/settings/parameters.ts";
import { getKindKey, toApiVersion, toKindKey, toRef } from "../core/identity.ts";
import {
  type FieldPath,
  type Fields,
  getFields,
  getIn,
  getList,
  getText,
  getTexts,
  isFields,
  toJson,
} from "../core/json.ts";
import { STORAGE_CLASS } from "../core/kinds.ts";
import type { KubeObject, Manifest } from "../core/object.ts";
import { findLine, type SourceMap } from "../source/parse/document.ts";

export type ArgoObjectRole = "application" | "set" | "project" | "config" | "parameters" | "secret" | "class" | "stray";

const BY_KIND = new Map<string, ArgoObjectRole>([
  [toKindKey(APPLICATIONS), "application"],
  [toKindKey(APPLICATION_SETS), "set"],
  [toKindKey(PROJECTS), "project"],
  [STORAGE_CLASS, "class"],
]);

/** Words that show that a file may hold Argo CD's objects. A file without one need not be parsed. */
export const MENTION = /argoproj\.io|argocd|StorageClass|^\s*(?:configs|applicationsets|applications):/m;

/** Whether it is meant as an Application or a set, and has a kind or a version that the cluster would not take. */
function isStray(object: KubeObject): boolean {
  if (toRef(object).group !== APPLICATIONS.group) return false;
  if (BY_KIND.has(getKindKey(object))) return object.apiVersion !== toApiVersion(APPLICATIONS);
  return ["destination", "generators"].some((field) => getIn(object, "spec", field) !== undefined);
}

export function getRole({ object }: Manifest): ArgoObjectRole | undefined {
  const { name, labels } = object.metadata;
  const kind = getKindKey(object);
  if (kind === "Secret") return labels?.[SECRET_TYPE] ? "secret" : undefined;
  if (kind !== "ConfigMap") return isStray(object) ? "stray" : BY_KIND.get(kind);
  return name === CONFIG_MAP ? "config" : name === PARAMETERS ? "parameters" : undefined;
}

export function filterByRole(
  manifests: readonly Manifest[],
  ...roles: readonly (ArgoObjectRole | undefined)[]
): Manifest[] {
  return manifests.filter((manifest) => roles.includes(getRole(manifest)));
}

export function getManifestName({ object: { metadata } }: Manifest): string {
  return metadata.name ?? metadata.generateName ?? "";
}

export function getKindAndName(manifest: Manifest): string {
  return `${manifest.object.kind}/${getManifestName(manifest)}`;
}

/**
 * Whether a text seems to declare an Application, a set or a project. It needs no valid YAML, which a chart's template
 * is not.
 */
export function hasAppDeclaration(text: string): boolean {
  return text.includes("argoproj.io/") && /^kind:\s*["']?(?:Application|ApplicationSet|AppProject)\b/m.test(text);
}

/** Where Argo CD's values may be: at the top, or under the chart's name in a chart that depends on it. */
const ROOTS: readonly FieldPath[] = [[], ["argo-cd"], ["argocd"], ["argocd-apps"]];

/**
 * The values of argocd-apps that declare objects, each with a field that tells it from another chart's value of that
 * name.
 */
const LISTS = [
  { key: "applications", api: APPLICATIONS, mark: "destination" },
  { key: "applicationsets", api: APPLICATION_SETS, mark: "generators" },
  { key: "projects", api: PROJECTS, mark: "destinations" },
];
const CONFIG_MAPS = { cm: CONFIG_MAP, params: PARAMETERS };

function buildConfigMap(name: string, fields: Fields): KubeObject {
  const textOf = (value: unknown): string => (typeof value === "object" ? toJson(value) : String(value));
  const entries = Object.entries(fields).flatMap(([key, value]) => (value === null ? [] : [[key, textOf(value)]]));
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: Object.fromEntries(entries) };
}

/**
 * The manifest of an object that is embedded in another file. The fields of its `spec` or `data` are written right at
 * `base`.
 */
function toEmbeddedManifest(object: KubeObject, file: string, sourceMap: SourceMap, base: FieldPath): Manifest {
  const lineOf = ([, ...path]: FieldPath): number => findLine(sourceMap, [...base, ...path]);
  return { object, origin: { file, line: lineOf([]) }, lineOf };
}

/** What the charts argo-cd and argocd-apps would make. They are on the network, and their values say enough. */
export function extractFromValues(sourceMap: SourceMap, file: string): Manifest[] {
  return ROOTS.flatMap((root) => {
    const settings = Object.entries(CONFIG_MAPS).flatMap(([key, name]) => {
      const base = [...root, "configs", key];
      const fields = getIn(sourceMap.value, ...base);
      return isFields(fields) ? toEmbeddedManifest(buildConfigMap(name, fields), file, sourceMap, base) : [];
    });
    const listed = LISTS.flatMap(({ key, api, mark }) =>
      // Before version 2 of the chart they are lists, whose items have names.
      Object.entries(getIn(sourceMap.value, ...root, key) ?? {}).flatMap(([entry, item]) => {
        if (!getIn(item, mark)) return [];
        const {
          name = entry,
          namespace,
          additionalLabels,
          additionalAnnotations,
          finalizers,
          ...spec
        } = getFields(item);
        const metadata = { name: String(name), namespace: getText(namespace) };
        const object = { apiVersion: toApiVersion(api), kind: api.kind, metadata, spec };
        return toEmbeddedManifest(object, file, sourceMap, [...root, key, entry]);
      }),
    );
    return [...settings, ...listed];
  });
}

/** What a kustomization's generators put in Argo CD's ConfigMaps. */
export function extractFromKustomization(sourceMap: SourceMap, file: string): Manifest[] {
  return getList(sourceMap.value, "configMapGenerator").flatMap((generator, index) => {
    const name = Object.values(CONFIG_MAPS).find((each) => each === getIn(generator, "name"));
    const pairs = getTexts(generator, "literals").map((literal) => literal.split(/=(.*)/s, 2));
    const data = Object.fromEntries(pairs.map(([key, value = ""]) => [key, value.replace(/^(["'])(.*)\1$/s, "$2")]));
    return name ? toEmbeddedManifest(buildConfigMap(name, data), file, sourceMap, ["configMapGenerator", index]) : [];
  });
}
