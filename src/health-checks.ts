import { scriptsInConfig } from "./health/lua/customizations.ts";
import type { HealthScript } from "./health/lua/lookup.ts";
import { judgeSaved, type SavedHealth } from "./health/saved.ts";
import type { HealthCheck } from "./health/verdict.ts";
import { textAt } from "./resource/json.ts";
import { readArgoConfig } from "./source/argocd-config.ts";
import type { ReadOptions } from "./source/files.ts";
import { readHealthFolder, type ScriptFile } from "./source/health-folder.ts";
import { readLuaBinary } from "./source/lua-binary.ts";
import { parseYaml } from "./source/parse.ts";
import { readSavedObjects } from "./source/saved.ts";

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
    config === undefined ? [] : scriptsInConfig(await readArgoConfig(config), config, parseYaml),
    healthDir === undefined ? [] : (await readHealthFolder(healthDir)).flatMap(scriptOfFile),
  ];
  if (sources.flat().length === 0) return () => undefined;
  const [{ scriptCheck }, binary] = await Promise.all([import("./health/lua/script-check.ts"), readLuaBinary()]);
  return scriptCheck(sources, binary);
}

/** Argo CD opens every library for the scripts of its own folder, where `_` is the wildcard. */
function scriptOfFile({ file, folders, text }: ScriptFile): HealthScript[] {
  const pattern = folders.join("/").replaceAll("_", "*");
  return text === "" ? [] : [{ pattern, text, useOpenLibs: true, name: file }];
}

/** Judges the objects that are saved in these files and folders, each by itself and with no cluster. */
export async function healthOfFiles(
  paths: readonly string[],
  { healthCheck, ...options }: ReadOptions & { readonly healthCheck?: HealthCheck } = {},
): Promise<FileHealth[]> {
  const judged: FileHealth[] = [];
  for (const { file, object } of await readSavedObjects(paths, options)) {
    // Scripts hold the thread, and a signal can only arrive between them.
    await new Promise(setImmediate);
    options.signal?.throwIfAborted();
    const name = textAt(object, "metadata", "name") ?? "";
    judged.push({ file, kind: object.kind, name, ...judgeSaved(object, Date.now(), healthCheck) });
  }
  return judged;
}
