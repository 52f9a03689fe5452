/** The public calls that render. Each loads its code on demand, so that other commands start quickly. */
import type { Patch, PluginConfig, RenderContext, Rendered, Source } from "./source.ts";

/**
 * The manifests of a folder, chart, kustomization or Jsonnet program, on this machine or in a repository. It changes
 * none of the source's files, and rejects with a `FairleadError` or with the reason of its aborted signal.
 */
export async function render(source: Source, context: RenderContext): Promise<Rendered> {
  return (await import("./generate.ts")).renderAsUser(source, context);
}

/** The patches in these files, checked and with each `path` inlined, for a context's `patches`. */
export async function readPatches(files: readonly string[]): Promise<Patch[]> {
  return (await import("./render/helm/patch-list.ts")).readPatches(files);
}

/** The plugins in these files, each a `plugin.yaml` or a ConfigMap that holds one, for a context's `plugins`. */
export async function readPlugins(files: readonly string[]): Promise<PluginConfig[]> {
  return (await import("./render/plugin/config.ts")).readPlugins(files);
}

/** The checked patches in YAML text, which errors call `name`. It may have no `path`. */
export async function parsePatches(yaml: string, name: string): Promise<Patch[]> {
  return (await import("./render/helm/patch-list.ts")).parsePatches(yaml, name);
}
