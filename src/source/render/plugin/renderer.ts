/** Chooses a source's config management plugin, by its name or by discovery, and takes what that prints. */
import { FairleadError } from "../../../core/errors.ts";
import { formatSourcePath, readPathType } from "../../fetch/source-dir.ts";
import { OutputParseContext } from "../../parse/manifests.ts";
import type { Rendered, Source } from "../../source.ts";
import { getBuildEnv, mergeCapabilities, type Renderer, type RenderJob } from "../job.ts";
import { type AvailablePlugins, openPlugins } from "./available.ts";
import { buildPluginEnv, listOptionValues } from "./env.ts";
import type { Plugin, PluginEnv } from "./plugin.ts";

export const PLUGIN: Renderer = {
  type: "Plugin",
  block: "plugin",
  needs: "files for a plugin, which takes a folder",
  detect: async (_path, isFolder) => isFolder,
  async render(source, job) {
    const env = await readPluginEnv(source, job);
    const available = await openPlugins(job);
    const name = source.plugin?.name;
    const plugin = await (name ? findNamed(name, available, env, job) : requireMatch(available, env, job));
    return generate(plugin, env, job);
  },
  // One that is not at hand cannot be rendered, whatever has changed.
  recordInputs: async (_source, { dir, workspace }, survey) =>
    workspace.context.plugins?.length ? survey.markUnbounded() : survey.recordRead(dir.path),
};

/** Offers a source that names no tool to the plugins. Gives the renderer of the first that takes it. */
export async function discoverPlugin(source: Source, job: RenderJob): Promise<Renderer | undefined> {
  const { context } = job.workspace;
  const hasPlugins = context.plugins?.length || context.pluginSockets !== undefined;
  if (!hasPlugins || (await readPathType(job.dir.path)) !== "folder") return undefined;
  // As in Argo CD, the cluster's versions are not among these, so a plain folder does not depend on them.
  const plugin = await findMatch(await openPlugins(job), getBuildEnv(source, context, job.dir.revision), job);
  return plugin && { ...PLUGIN, render: async () => generate(plugin, await readPluginEnv(source, job), job) };
}

async function readPluginEnv(source: Source, { dir, expand, workspace }: RenderJob): Promise<PluginEnv> {
  const { context } = workspace;
  const apis = mergeCapabilities({}, expand, await context.capabilities?.());
  const env = buildPluginEnv(source.plugin, getBuildEnv(source, context, dir.revision), apis);
  for (const value of listOptionValues(env)) workspace.hide(value);
  return env;
}

async function findNamed(name: string, { plugins, whyIncomplete }: AvailablePlugins, env: PluginEnv, job: RenderJob) {
  const plugin = plugins.find((each) => each.name === name);
  if (!plugin && whyIncomplete)
    throw new FairleadError("failed", `The plugin ${name} is not there, and ${whyIncomplete}.`);
  if (!plugin) return refuseMissing(`the plugin ${name}`, plugins, job);
  if ((await match(plugin, env, job)) !== false) return plugin;
  throw new FairleadError("input", `The discovery of the plugin ${name} does not take ${formatFolder(job)}.`);
}

async function requireMatch(available: AvailablePlugins, env: PluginEnv, job: RenderJob): Promise<Plugin> {
  const plugin = await findMatch(available, env, job);
  return plugin ?? refuseMissing(`a plugin whose discovery takes ${formatFolder(job)}`, available.plugins, job);
}

/** The first plugin whose discovery takes the folder. Undefined only if every plugin is known to have declined. */
async function findMatch({ plugins, whyIncomplete }: AvailablePlugins, env: PluginEnv, job: RenderJob) {
  if (whyIncomplete)
    throw new FairleadError("failed", `A plugin may be meant to render ${formatFolder(job)}, but ${whyIncomplete}.`);
  for (const plugin of plugins) if (await match(plugin, env, job)) return plugin;
  return undefined;
}

async function match(plugin: Plugin, env: PluginEnv, { workspace }: RenderJob): Promise<boolean | undefined> {
  const answer = await workspace.labelWait(`the discovery of the plugin ${plugin.name}`, plugin.match(env));
  // A change anywhere in the repository may turn a no into a yes.
  if (answer !== undefined) workspace.tenant?.recorder?.markUnbounded();
  return answer;
}

function refuseMissing(wanted: string, plugins: readonly Plugin[], { workspace }: RenderJob): never {
  workspace.context.onMissingPlugin?.(wanted);
  const remedy = workspace.tenant ? "Add its sidecar to the controller." : "Give its plugin.yaml with --plugin.";
  const names = plugins.map(({ name }) => name).join(", ");
  const known = names ? `the plugins are: ${names}` : "there are no plugins";
  throw new FairleadError("input", `The source needs ${wanted}, but ${known}. ${remedy}`);
}

async function generate(plugin: Plugin, env: PluginEnv, job: RenderJob): Promise<Rendered> {
  const { workspace } = job;
  workspace.tenant?.recorder?.markUnbounded();
  const output = await workspace.labelWait(`the plugin ${plugin.name}`, plugin.generate(env));
  const parsing = new OutputParseContext(workspace.tenant?.maxBytes);
  const manifests = parsing.finish(parsing.parseOutput(output, `${formatFolder(job)} (plugin ${plugin.name})`));
  if (manifests.length > 0) return { manifests };
  // A script whose pipeline has failed halfway prints nothing, and still succeeds.
  const problem = `The plugin ${plugin.name} printed no object for ${formatFolder(job)}.`;
  throw new FairleadError("input", `${problem} That is taken for a failure, so nothing is pruned.`);
}

function formatFolder({ dir }: RenderJob): string {
  return formatSourcePath(dir, dir.path);
}
