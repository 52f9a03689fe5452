/** The variables in which a plugin gets its options and the cluster's versions, under Argo CD's names. */
import { toJson } from "../../../core/json.ts";
import type { ClusterApis } from "../../../core/release.ts";
import type { PluginOptions, PluginParameter } from "../../source.ts";
import { expandVariables } from "../job.ts";
import type { PluginEnv } from "./plugin.ts";

/** `options` is undefined for a source that a plugin's discovery has taken. */
export function buildPluginEnv(options: PluginOptions | undefined, build: PluginEnv, apis: ClusterApis): PluginEnv {
  const known = {
    ...build,
    KUBE_VERSION: apis.kubeVersion.replace(/^v/, ""),
    KUBE_API_VERSIONS: apis.apiVersions.join(","),
  };
  if (!options) return known;
  const { env = [], parameters } = options;
  return {
    ...known,
    // The prefix keeps a source from setting PATH or LD_PRELOAD.
    ...Object.fromEntries(env.map(({ name, value = "" }) => [`ARGOCD_ENV_${name}`, expandVariables(value, known)])),
    ARGOCD_APP_PARAMETERS: toJson(parameters?.length ? parameters : null),
    ...Object.fromEntries(parameters?.flatMap(toParameterVariables) ?? []),
  };
}

function toParameterVariables({ name, string, map = {}, array = [] }: PluginParameter): (readonly [string, string])[] {
  const toName = (...parts: string[]) => ["PARAM", name, ...parts].join("_").toUpperCase().replace(/\W/gu, "_");
  return [
    ...(string === undefined ? [] : [[toName(), string] as const]),
    ...[...Object.entries(map), ...Object.entries(array)].map(([key, value]) => [toName(key), value] as const),
  ];
}

/** The values that came from the source's options, any of which may be a password. */
export function listOptionValues(env: PluginEnv): string[] {
  return Object.entries(env).flatMap(([name, value]) => (/^(?:ARGOCD_ENV|PARAM)_/.test(name) ? value : []));
}
