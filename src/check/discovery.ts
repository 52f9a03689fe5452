/** Finds, with nothing rendered, Argo CD's objects in a repository and the folders that would give more. */
import { lstat, readFile } from "node:fs/promises";
import { join, posix } from "node:path";
import { groupBy } from "../core/collections.ts";
import { FairleadError } from "../core/errors.ts";
import { getIn } from "../core/json.ts";
import type { Manifest } from "../core/object.ts";
import { getAncestors } from "../source/fetch/tree.ts";
import { findGoTexts } from "../source/parse/fields.ts";
import { KUSTOMIZATIONS } from "../source/parse/files.ts";
import { parseManifests, parseSourceMaps } from "../source/parse/manifests.ts";
import {
  extractFromKustomization,
  extractFromValues,
  filterByRole,
  getKindAndName,
  getRole,
  hasAppDeclaration,
  MENTION,
} from "./argo-objects.ts";
import type { CheckFinding } from "./report.ts";
import type { WorkTree } from "./work-tree.ts";

export interface RepoDiscovery {
  /** Argo CD's objects, as their files have them. */
  readonly written: readonly Manifest[];
  /** Kustomizations that nothing includes, and charts, which hold Applications, sets or projects. */
  readonly kustomizations: readonly string[];
  readonly charts: readonly string[];
  readonly unread: readonly CheckFinding[];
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

export async function discoverArgoObjects({ root, tree }: WorkTree, signal: AbortSignal): Promise<RepoDiscovery> {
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
  const holders = new Set(filterByRole(whole, "application", "set", "project").map(({ origin }) => origin.file));
  return {
    written: [...withoutAlternatives(whole), ...[...kustomizations.values()].flatMap(({ objects }) => objects)],
    kustomizations: findRootKustomizations(holders, kustomizations),
    charts: [...charts],
    unread,
  };
}

/**
 * Whether a file that could not be read as text seems to declare apps. Without its zero bytes, UTF-16 shows the words
 * too.
 */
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
  const entriesOf = (...fields: string[]) => fields.flatMap((field) => findGoTexts(sourceMap?.value, field.split(".")));
  const pathsOf = (...fields: string[]) =>
    entriesOf(...fields).map((entry) => posix.join(posix.dirname(file), entry, "."));
  const inline = entriesOf("patches.patch", "patchesStrategicMerge").filter((patch) => /kind: *ConfigMap/.test(patch));
  const patched = inline
    .flatMap((patch) => parseArgoObjects(patch, file))
    .map(({ object }) => ({ object, origin: { file } }));
  return {
    includes: pathsOf("resources", "bases", "components"),
    patches: pathsOf("patches.path", "patchesStrategicMerge"),
    isComponent: getIn(sourceMap?.value, "kind") === "Component",
    objects: [...(sourceMap ? extractFromKustomization(sourceMap, file) : []), ...patched],
  };
}

/** The outermost kustomizations that lead to these files. */
function findRootKustomizations(
  files: ReadonlySet<string>,
  kustomizations: ReadonlyMap<string, Kustomization>,
): string[] {
  const links = [...kustomizations].flatMap(([folder, { includes }]) => includes.map((path) => ({ folder, path })));
  const includers = groupBy(links, ({ path }) => path);
  const reached = new Set(files);
  for (const path of reached) for (const { folder } of includers.get(path) ?? []) reached.add(folder);
  return [...reached].filter((path) => kustomizations.get(path)?.isComponent === false && !includers.has(path));
}

/**
 * Drops the objects that a `values.yaml` in the same folder also has. Beside a `values.yaml`, a file that has the same
 * object is for another occasion, such as the first boot.
 */
function withoutAlternatives(manifests: readonly Manifest[]): Manifest[] {
  const keyOf = (manifest: Manifest) => `${posix.dirname(manifest.origin.file)} ${getKindAndName(manifest)}`;
  const isMain = ({ origin }: Manifest) => posix.basename(origin.file) === "values.yaml";
  const main = new Set(manifests.filter(isMain).map(keyOf));
  return manifests.filter((manifest) => isMain(manifest) || !main.has(keyOf(manifest)));
}
