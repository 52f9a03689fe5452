/** Finds Argo CD's objects with nothing rendered: as manifests, in its own charts' values, and in kustomizations. */

import { lstat, readFile } from "node:fs/promises";
import { join, posix } from "node:path";
import { APPLICATION_SETS, APPLICATIONS, PROJECTS } from "../argo/api/names.ts";
import { NOTIFICATIONS_CONFIG_MAP } from "../argo/notifications/config.ts";
import { CONFIG_MAP } from "../argo/settings/config.ts";
import { SECRET_TYPE } from "../argo/settings/objects.ts";
import { PARAMETERS } from "../argo/settings/parameters.ts";
import { groupBy } from "../core/collections.ts";
import { FairleadError } from "../core/errors.ts";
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
import { getAncestors } from "../source/fetch/tree.ts";
import { findLine, type SourceMap } from "../source/parse/document.ts";
import { findGoTexts } from "../source/parse/fields.ts";
import { KUSTOMIZATIONS } from "../source/parse/files.ts";
import { parseManifests, parseSourceMaps } from "../source/parse/manifests.ts";
import type { CheckFinding } from "./report.ts";
import type { WorkTree } from "./work-tree.ts";

export type ArgoObjectRole =
  "application" | "set" | "project" | "config" | "parameters" | "notifications" | "secret" | "class" | "stray";

const BY_KIND = new Map<string, ArgoObjectRole>([
  [toKindKey(APPLICATIONS), "application"],
  [toKindKey(APPLICATION_SETS), "set"],
  [toKindKey(PROJECTS), "project"],
  [STORAGE_CLASS, "class"],
]);

const BY_CONFIG_MAP = new Map<string | undefined, ArgoObjectRole>([
  [CONFIG_MAP, "config"],
  [PARAMETERS, "parameters"],
  [NOTIFICATIONS_CONFIG_MAP, "notifications"],
]);

/** Words that show that a file may hold Argo CD's objects. A file without one need not be parsed. */
const MENTION = /argoproj\.io|argocd|StorageClass|^\s*(?:configs|applicationsets|applications|notifiers):/m;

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
  return BY_CONFIG_MAP.get(name);
}

export function filterByRole(manifests: readonly Manifest[], ...roles: readonly ArgoObjectRole[]): Manifest[] {
  const wanted = new Set<ArgoObjectRole | undefined>(roles);
  return manifests.filter((manifest) => wanted.has(getRole(manifest)));
}

export function getManifestName({ object: { metadata } }: Manifest): string {
  return metadata.name ?? metadata.generateName ?? "";
}

export function getKindAndName(manifest: Manifest): string {
  return `${manifest.object.kind}/${getManifestName(manifest)}`;
}

/** Whether a text seems to declare an Application, a set or a project, even in a template that is no valid YAML. */
function hasAppDeclaration(text: string): boolean {
  return text.includes("argoproj.io/") && /^kind:\s*["']?(?:Application|ApplicationSet|AppProject)\b/m.test(text);
}

/** Where Argo CD's values may be: at the top, or under the chart's name in a chart that depends on it. */
const ROOTS: readonly FieldPath[] = [[], ["argo-cd"], ["argocd"], ["argocd-apps"]];

/** The values of argocd-apps that declare objects. `mark` is a field that tells them from another chart's values. */
const LISTS = [
  { key: "applications", api: APPLICATIONS, mark: "destination" },
  { key: "applicationsets", api: APPLICATION_SETS, mark: "generators" },
  { key: "projects", api: PROJECTS, mark: "destinations" },
];
const CONFIG_MAPS = { cm: CONFIG_MAP, params: PARAMETERS };

function buildConfigMap(name: string, fields: Fields): KubeObject {
  const toText = (value: unknown): string => (typeof value === "object" ? toJson(value) : String(value));
  const entries = Object.entries(fields).flatMap(([key, value]) => (value === null ? [] : [[key, toText(value)]]));
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: Object.fromEntries(entries) };
}

/** The manifest of an object that is embedded in a file. The fields of its `spec` or `data` are right at `base`. */
function toEmbeddedManifest(object: KubeObject, file: string, sourceMap: SourceMap, base: FieldPath): Manifest {
  const lineOf = ([, ...path]: FieldPath): number => findLine(sourceMap, [...base, ...path]);
  return { object, origin: { file, line: lineOf([]) }, lineOf };
}

/** The chart argo-cd makes the keys of `argocd-notifications-cm` from three mappings, and from `subscriptions`. */
function extractNotifications(sourceMap: SourceMap, file: string, base: FieldPath): Manifest[] {
  const values = getFields(sourceMap.value, ...base);
  if (!Object.keys(getFields(values, "notifiers")).some((key) => key.startsWith("service."))) return [];
  const groups = ["notifiers", "templates", "triggers"];
  const data = Object.assign(
    { subscriptions: values.subscriptions ?? null },
    ...groups.map((group) => getFields(values, group)),
  );
  const lineOf = ([, key = ""]: FieldPath): number =>
    findLine(sourceMap, [...base, ...groups.filter((group) => getIn(values, group, key) !== undefined), key]);
  return [
    {
      object: buildConfigMap(NOTIFICATIONS_CONFIG_MAP, data),
      origin: { file, line: findLine(sourceMap, base) },
      lineOf,
    },
  ];
}

/** What the charts argo-cd and argocd-apps would make. They are on the network, and their values say enough. */
function extractFromValues(sourceMap: SourceMap, file: string): Manifest[] {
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
        const { name = entry, namespace, ...rest } = getFields(item);
        const { additionalLabels, additionalAnnotations, finalizers, ...spec } = rest;
        const metadata = { name: String(name), namespace: getText(namespace), finalizers: getTexts(finalizers) };
        const object = { apiVersion: toApiVersion(api), kind: api.kind, metadata, spec };
        return toEmbeddedManifest(object, file, sourceMap, [...root, key, entry]);
      }),
    );
    return [...settings, ...extractNotifications(sourceMap, file, [...root, "notifications"]), ...listed];
  });
}

/** What a kustomization's generators put in Argo CD's ConfigMaps. */
function extractFromKustomization(sourceMap: SourceMap, file: string): Manifest[] {
  return getList(sourceMap.value, "configMapGenerator").flatMap((generator, index) => {
    const name = [...BY_CONFIG_MAP.keys()].find((each) => each === getIn(generator, "name"));
    const pairs = getTexts(generator, "literals").map((literal) => literal.split(/=(.*)/s, 2));
    const data = Object.fromEntries(pairs.map(([key, value = ""]) => [key, value.replace(/^(["'])(.*)\1$/s, "$2")]));
    return name ? toEmbeddedManifest(buildConfigMap(name, data), file, sourceMap, ["configMapGenerator", index]) : [];
  });
}

interface Kustomization {
  /** The paths that it includes, and those of its patches, from the repository's root. */
  readonly includes: readonly string[];
  readonly patches: readonly string[];
  readonly isComponent: boolean;
  readonly objects: readonly Manifest[];
}

const MAX_SNIFF_BYTES = 16 * 1024 * 1024;
const DATA_FILE = /\.(?:ya?ml|json)$/i;

export interface DiscoveredObjects {
  readonly written: Manifest[];
  readonly kustomizations: string[];
  readonly charts: string[];
  readonly unread: CheckFinding[];
}

/** Argo CD's objects as their files have them, and the outermost kustomizations and the charts that would give more. */
export async function discoverArgoObjects({ root, tree }: WorkTree, signal: AbortSignal): Promise<DiscoveredObjects> {
  const files = new Set(tree.files);
  const kustomizations = new Map<string, Kustomization>();
  const charts = new Set<string>();
  const written: Manifest[] = [];
  const unread: CheckFinding[] = [];
  for (const file of tree.files) {
    signal.throwIfAborted();
    const isKustomization = KUSTOMIZATIONS.includes(posix.basename(file));
    if (!isKustomization && !DATA_FILE.test(file)) continue;
    let text: string | undefined;
    try {
      text = await tree.read(file);
      const chart = findOwningChart(file, files);
      if (isKustomization) kustomizations.set(posix.dirname(file), parseKustomization(text, file));
      else if (chart === undefined) written.push(...(MENTION.test(text) ? parseArgoObjects(text, file) : []));
      else if (hasAppDeclaration(text)) charts.add(chart);
    } catch (error) {
      if (!(error instanceof FairleadError)) throw error;
      // Any other file that matters shows when the app that has it is rendered.
      const matters =
        text === undefined ? !isKustomization && (await sniffForApps(root, file)) : hasAppDeclaration(text);
      if (matters) unread.push({ type: "broken", message: error.message, origin: { file } });
    }
  }
  const patches = new Set([...kustomizations.values()].flatMap((each) => each.patches));
  // A patch is no object, but it is often all that a repository has of argocd-cm.
  const whole = written.filter((each) => !patches.has(each.origin.file) || each.object.kind === "ConfigMap");
  const holders = filterByRole(whole, "application", "set", "project").map(({ origin }) => origin.file);
  return {
    written: [...withoutAlternatives(whole), ...[...kustomizations.values()].flatMap(({ objects }) => objects)],
    kustomizations: findRootKustomizations(holders, kustomizations),
    charts: [...charts],
    unread,
  };
}

/** Whether a file that is no text seems to declare apps. Without its zero bytes, UTF-16 shows the words too. */
async function sniffForApps(root: string, file: string): Promise<boolean> {
  const path = join(root, file);
  const stats = await lstat(path);
  if (!stats.isFile() || stats.size > MAX_SNIFF_BYTES) return false;
  const text = await readFile(path, "latin1").catch(() => "");
  return hasAppDeclaration(text.replaceAll("\0", "").replace(/^[\xfe\xff]+/, ""));
}

/** Argo CD's objects in a file of manifests, or of a chart's values. */
export function parseArgoObjects(text: string, file: string): Manifest[] {
  const sourceMaps = parseSourceMaps(text, file);
  const isValues = sourceMaps.every(({ value }) => getIn(value, "kind") === undefined);
  if (isValues) return sourceMaps.flatMap((sourceMap) => extractFromValues(sourceMap, file));
  return parseManifests(text, file).filter(getRole);
}

function findOwningChart(file: string, files: ReadonlySet<string>): string | undefined {
  return getAncestors(file)
    .filter((folder) => posix.basename(folder) === "templates")
    .map(posix.dirname)
    .find((folder) => files.has(posix.join(folder, "Chart.yaml")));
}

function parseKustomization(text: string, file: string): Kustomization {
  const [sourceMap] = parseSourceMaps(text, file);
  const findEntries = (...fields: string[]) =>
    fields.flatMap((field) => findGoTexts(sourceMap?.value, field.split(".")));
  const findPaths = (...fields: string[]) =>
    findEntries(...fields).map((entry) => posix.join(posix.dirname(file), entry, "."));
  const inline = findEntries("patches.patch", "patchesStrategicMerge").filter((patch) =>
    /kind: *ConfigMap/.test(patch),
  );
  const patched = inline
    .flatMap((patch) => parseArgoObjects(patch, file))
    .map(({ object }) => ({ object, origin: { file } }));
  return {
    includes: findPaths("resources", "bases", "components"),
    patches: findPaths("patches.path", "patchesStrategicMerge"),
    isComponent: getIn(sourceMap?.value, "kind") === "Component",
    objects: [...(sourceMap ? extractFromKustomization(sourceMap, file) : []), ...patched],
  };
}

/** The outermost kustomizations that lead to these files. */
function findRootKustomizations(files: Iterable<string>, kustomizations: ReadonlyMap<string, Kustomization>): string[] {
  const links = [...kustomizations].flatMap(([folder, { includes }]) => includes.map((path) => ({ folder, path })));
  const includers = groupBy(links, ({ path }) => path);
  const reached = new Set(files);
  for (const path of reached) for (const { folder } of includers.get(path) ?? []) reached.add(folder);
  return [...reached].filter((path) => kustomizations.get(path)?.isComponent === false && !includers.has(path));
}

/** Drops what a `values.yaml` beside it also has. Such a file is for another occasion, such as the first boot. */
function withoutAlternatives(manifests: readonly Manifest[]): Manifest[] {
  const toFolderKey = (manifest: Manifest) => `${posix.dirname(manifest.origin.file)} ${getKindAndName(manifest)}`;
  const isMain = ({ origin }: Manifest) => posix.basename(origin.file) === "values.yaml";
  const main = new Set(manifests.filter(isMain).map(toFolderKey));
  return manifests.filter((manifest) => isMain(manifest) || !main.has(toFolderKey(manifest)));
}
