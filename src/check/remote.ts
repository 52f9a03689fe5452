/** Lets generators ask Git hosts and plugins from the user's machine. That code is loaded when the first one does. */
import { checkHost } from "../argo/appset/generators/access.ts";
import type { AskRemote, RemoteQuery } from "../argo/appset/generators/remote.ts";
import type { SettingsData } from "../argo/settings/objects.ts";
import { parseAppSetConfig } from "../argo/settings/parameters.ts";
import { memoize } from "../core/collections.ts";
import { toDigest } from "../core/json.ts";
import type { Manifest } from "../core/object.ts";
import type { RemoteClient } from "../generators/client.ts";
import { connectLocally } from "../generators/local-logins.ts";
import { getManifestName } from "./discovery.ts";
import { OfflineError } from "./renderer.ts";

/** Gives what one set asks through. `parameters` is the data of `argocd-cmd-params-cm`. */
export type OpenRemote = (set: Manifest, parameters: SettingsData) => AskRemote;

/** Each query is sent once, so the two sides of a preview see the same pull requests. */
export function createRemoteOpener(mayFetch: boolean, signal: AbortSignal | undefined): OpenRemote {
  const { env } = process;
  const answers = new Map<string, Promise<unknown>>();
  let client: Promise<RemoteClient> | undefined;
  return (set, parameters) => {
    const { scm } = parseAppSetConfig(parameters);
    const ask = async (query: RemoteQuery): Promise<unknown> => {
      if (!mayFetch) {
        const needed =
          query.kind === "plugin" ? `the plugin ${query.configMap}` : checkHost(query.host, scm, false).apiUrl;
        throw new OfflineError(needed);
      }
      const connection = connectLocally(query, { setName: getManifestName(set), scm, env });
      client ??= import("../generators/client.ts").then(({ RemoteClient }) => new RemoteClient(env, signal));
      const loaded = await client;
      return memoize(answers, toDigest([query, connection]), () => loaded.ask(query, connection, 0).answer);
    };
    return ask as AskRemote;
  };
}
