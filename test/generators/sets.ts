import type { AskRemote } from "../../src/argo/appset/generators/remote.ts";
import { parseAppSetConfig } from "../../src/argo/settings/parameters.ts";
import { RemoteClient } from "../../src/generators/client.ts";
import { connectInCluster } from "../../src/generators/cluster-logins.ts";
import { generated, setOf } from "../argo/appset/sets.ts";
import { TOKEN } from "./stand-in.ts";

export const tokenRef = { secretName: "scm", key: "token" };

export function secretOf(data: Record<string, string>, labels = {}) {
  return {
    metadata: { labels },
    data: Object.fromEntries(Object.entries(data).map(([key, text]) => [key, btoa(text)])),
  };
}

/** A controller whose first namespace is `home`. `objects` are by kind, namespace and name. */
export function loginsOf({ namespace = "home", objects = {}, parameters = {}, env = {}, token = TOKEN } = {}) {
  const all = { [`Secret/${namespace}/scm`]: secretOf({ token: `${token}\n` }), ...objects };
  const prefixed = Object.entries(parameters).map(([key, value]) => [`applicationsetcontroller.${key}`, value]);
  const { scm } = parseAppSetConfig(Object.fromEntries(prefixed));
  const read = async (...address: string[]) => all[address.join("/")];
  return { set: { name: "apps", namespace }, home: "home", scm, authorities: {}, env, read };
}

/** Gives a function that runs a generator as a controller would, and gives its rows. */
export function openController(options = {}) {
  const [client, context] = [new RemoteClient({}, undefined), loginsOf(options)];
  const ask = (async (query) =>
    client.ask(query, await connectInCluster(query, context), performance.now()).answer) as AskRemote;
  return async (generator: object) => {
    const name = "a{{ toJson . | sha1sum }}";
    const template = { metadata: { name, annotations: { row: "{{ toJson . }}" } }, spec: { project: "default" } };
    const { applications } = await generated(setOf([generator], { template }), { ask });
    return applications.map(({ metadata }) => JSON.parse(metadata.annotations.row));
  };
}
