/** Reads the health checks, ignore rules and kind filters that a user keeps in files. */

import { FairleadError } from "../core/errors.ts";
import { getIn, getText } from "../core/json.ts";
import { judgeSaved, type SavedHealth } from "../health/judge.ts";
import { type HealthScript, parseHealthScripts } from "../health/lua/scripts.ts";
import type { HealthCheck } from "../health/verdict.ts";
import { type KindFilter, parseKindFilter } from "../plan/desired/exclusions.ts";
import { type IgnoreRule, parseConfigIgnoreRules, parseIgnoreRule } from "../plan/diff/ignore/rules.ts";
import {
  type HealthScriptFile,
  readArgoConfig,
  readHealthFolder,
  readSavedObjects,
} from "../source/parse/config-files.ts";
import type { ReadManifestsOptions } from "../source/parse/files.ts";
import { parseYaml } from "../source/parse/manifests.ts";
import { flattenLists } from "../source/parse/objects.ts";
import { readText } from "../source/parse/text.ts";

export interface HealthCheckSources {
  /** A file that holds an `argocd-cm` ConfigMap. Its scripts win over the folder's. */
  readonly config?: string;
  /** A folder that is laid out like Argo CD's `resource_customizations`. */
  readonly healthDir?: string;
}

export interface FileHealth extends SavedHealth {
  readonly file: string;
  readonly kind: string;
  /** Empty if the object has none. */
  readonly name: string;
}

/** Argo CD's Lua health checks, as a `healthCheck` option. It rejects if a script has a syntax error. */
export async function loadHealthChecks({ config, healthDir }: HealthCheckSources = {}): Promise<HealthCheck> {
  const sources = [
    config === undefined ? [] : parseHealthScripts(await readArgoConfig(config), config, parseYaml),
    healthDir === undefined ? [] : (await readHealthFolder(healthDir)).flatMap(readScriptFile),
  ];
  if (sources.flat().length === 0) return () => undefined;
  const { loadScriptCheck } = await import("../engine/threads/health-scripts.ts");
  return loadScriptCheck(sources);
}

/** Argo CD opens every library for the scripts of its own folder, where `_` is the wildcard. */
function readScriptFile({ file, folders, text }: HealthScriptFile): HealthScript[] {
  const pattern = folders.join("/").replaceAll("_", "*");
  return text === "" ? [] : [{ pattern, text, useOpenLibs: true, name: file }];
}

/** Judges the objects that are saved in these files and folders, each by itself and with no cluster. */
export async function healthOfFiles(
  paths: readonly string[],
  { healthCheck, ...options }: ReadManifestsOptions & { readonly healthCheck?: HealthCheck } = {},
): Promise<FileHealth[]> {
  const judged: FileHealth[] = [];
  for (const { file, object } of await readSavedObjects(paths, options)) {
    // Scripts hold the thread, and a signal can only arrive between them.
    await new Promise(setImmediate);
    options.signal?.throwIfAborted();
    const name = getText(object, "metadata", "name") ?? "";
    judged.push({ file, kind: object.kind, name, ...judgeSaved(object, Date.now(), healthCheck) });
  }
  return judged;
}

export interface IgnoreRuleSources {
  /** A file that holds a list of rules, or one Argo CD Application. */
  readonly file?: string;
  /** A file that holds an `argocd-cm` ConfigMap. */
  readonly config?: string;
}

/** The rules of both sources, as an `ignoreDifferences` option. */
export async function readIgnoreRules({ file, config }: IgnoreRuleSources = {}): Promise<IgnoreRule[]> {
  return [
    ...(file === undefined ? [] : readRulesFile(await readText(file), file)),
    ...(config === undefined ? [] : parseConfigIgnoreRules(await readArgoConfig(config), config, parseYaml)),
  ];
}

function readRulesFile(text: string, file: string): IgnoreRule[] {
  const documents = parseYaml(text, file).flatMap(flattenLists);
  const rules = documents.every(Array.isArray) ? documents.flat() : extractApplicationRules(documents, file);
  return rules.map((rule, index) => parseIgnoreRule(rule, `${file}: ignoreDifferences[${index}]`));
}

/** Of several Applications, one's rules would hide changes to another's objects. */
function extractApplicationRules(documents: readonly unknown[], file: string): unknown[] {
  const applications = documents.filter((document) => getIn(document, "kind") === "Application");
  if (applications.length !== 1) {
    throw new FairleadError("input", `${file} must hold a list of ignoreDifferences rules, or one Application.`);
  }
  const rules = getIn(applications[0], "spec", "ignoreDifferences") ?? [];
  if (Array.isArray(rules)) return rules;
  throw new FairleadError("input", `${file}: spec.ignoreDifferences must be a list of rules.`);
}

export interface KindFilterSources {
  /** A file that holds an `argocd-cm` ConfigMap. */
  readonly config?: string;
}

/** Its `resource.exclusions` and `resource.inclusions`, as a `kindFilter` option. */
export async function readKindFilter({ config }: KindFilterSources = {}): Promise<KindFilter> {
  return config === undefined ? {} : parseKindFilter(await readArgoConfig(config), config, parseYaml);
}
