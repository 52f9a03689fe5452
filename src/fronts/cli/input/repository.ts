import { type CheckOptions, readPlugins } from "../../../index.ts";
import type { RepositoryFlags } from "../flags/repository.ts";
import { parsePluginTimeout } from "./plugin.ts";

/** The options for reading a repository, with the plugins' files read. */
export async function readRepositoryFlags({
  config,
  repoUrl,
  fetch,
  ...flags
}: RepositoryFlags): Promise<CheckOptions> {
  const pluginTimeout = parsePluginTimeout(flags.pluginTimeout);
  return {
    config,
    fetch,
    pluginTimeout,
    repoURLs: repoUrl,
    plugins: flags.plugin && (await readPlugins(flags.plugin)),
  };
}
