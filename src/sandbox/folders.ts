import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";

/** The XDG specification says to ignore a relative path. */
function xdgFolder(value: string | undefined, fallback: string): string {
  return join(value && isAbsolute(value) ? value : join(homedir(), fallback), "fairlead");
}

export function cacheFolder(env: NodeJS.ProcessEnv): string {
  return xdgFolder(env.XDG_CACHE_HOME, ".cache");
}

export function stateFolder(env: NodeJS.ProcessEnv): string {
  return env.FAIRLEAD_SANDBOX_STATE
    ? resolve(env.FAIRLEAD_SANDBOX_STATE)
    : xdgFolder(env.XDG_STATE_HOME, ".local/state");
}
