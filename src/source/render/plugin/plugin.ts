/** What a config management plugin is to a render, whether it is a sidecar or a `plugin.yaml` on this machine. */
import { FairleadError } from "../../../core/errors.ts";
import { formatDuration, MINUTE } from "../../../core/units.ts";
import type { RenderContext } from "../../source.ts";

/** The variables that a plugin's commands get, besides those of the place where they run. */
export type PluginEnv = Readonly<Record<string, string>>;

/** A plugin, opened for one source. A call throws unless the plugin has answered, so a failure is never a "no". */
export interface Plugin {
  /** The name by which a source asks for it, which ends with its version if it has one. */
  readonly name: string;
  /** Whether its discovery takes the source's folder. Undefined if it has no discovery. */
  match(env: PluginEnv): Promise<boolean | undefined>;
  /** Runs `init` and `generate`, and gives the manifests as YAML or JSON. */
  generate(env: PluginEnv): Promise<string>;
}

/** The time that a plugin has for one call. Argo CD's controller gives its repo-server a minute. */
export function getTimeLimit({ pluginTimeout = MINUTE }: RenderContext): number {
  return pluginTimeout;
}

export function createTimeoutError(plugin: string, timeLimit: number, remark = ""): FairleadError {
  const limit = formatDuration(timeLimit);
  return new FairleadError(
    "failed",
    `The plugin ${plugin} took more than ${limit}, which is the limit. ${remark}`.trim(),
  );
}

/** The statuses with which `grep` and `test` say that they found nothing, and `xargs` passes that on. */
const NOTHING_FOUND = [1, 123];

/**
 * Whether a discovery command that did not succeed has only said no. Argo CD takes every failure so. But a crash is no
 * answer, and the folder would then be read as plain manifests, and all that the plugin had made be pruned.
 */
export function isNoMatch(status: number | undefined, stderr: string): boolean {
  return status !== undefined && NOTHING_FOUND.includes(status) && stderr.trim() === "";
}
