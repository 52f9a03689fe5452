/** Turns the plugin flags into a source's `plugin`, and the plugins that may be run for it. */
import { isFields, parseJson } from "../../../core/json.ts";
import { FairleadError, type RenderContext, readPlugins, type Source } from "../../../index.ts";
import { findGivenFlags, type SourceFlags } from "../flags/source.ts";
import { parseDurationFlag } from "../timeout.ts";
import { escapeDollars, parseNamedValues } from "./variables.ts";

type PluginInput = Pick<Source, "plugin"> & Pick<RenderContext, "plugins" | "pluginTimeout">;

/** With `--plugin`, a plugin must render PATH. Reading it in another way would deploy something that was not meant. */
export async function readPluginFlags(flags: SourceFlags): Promise<PluginInput> {
  if (!flags.plugin) {
    const stray = findGivenFlags(flags).find(({ purpose }) => purpose === "plugin");
    if (stray) throw new FairleadError("input", `${stray.flag} needs --plugin.`);
    return {};
  }
  const plugins = await readPlugins(flags.plugin);
  const env = parseNamedValues("--plugin-env", flags.pluginEnv);
  const plugin = {
    name: flags.pluginName ?? (plugins.length === 1 ? plugins[0]?.name : undefined),
    env: env.map(({ name, value }) => ({ name, value: escapeDollars(value) })),
    parameters: [
      ...parseNamedValues("--plugin-param", flags.pluginParam).map(({ name, value }) => ({ name, string: value })),
      ...parseNamedValues("--plugin-param-json", flags.pluginParamJson).map(toCollectionParameter),
    ],
  };
  return { plugin, plugins, pluginTimeout: parsePluginTimeout(flags.pluginTimeout) };
}

function toCollectionParameter({ name, value }: { name: string; value: string }) {
  const parsed = parseJson(value);
  const isText = (item: unknown) => typeof item === "string";
  if (Array.isArray(parsed) && parsed.every(isText)) return { name, array: parsed };
  if (isFields(parsed) && Object.values(parsed).every(isText)) return { name, map: parsed as Record<string, string> };
  throw new FairleadError("input", `--plugin-param-json takes a JSON array or object of strings, and ${name} is none.`);
}

export function parsePluginTimeout(text: string | undefined): number | undefined {
  return parseDurationFlag("--plugin-timeout", text);
}
