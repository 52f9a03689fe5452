/** What a repository's `proxy` and `noProxy` mean for an address, and for a program. */
import { BlockList, isIP } from "node:net";
import type { RepositoryCredentials } from "../source.ts";
import type { ProgramEnv } from "../workspace/program.ts";

export type ProxySettings = Pick<RepositoryCredentials, "proxy" | "noProxy">;

/** The variables that replace all of the environment's own proxy settings. There are none without a `proxy`. */
export function toProxyEnv({ proxy, noProxy = "" }: ProxySettings): ProgramEnv {
  if (!proxy) return {};
  const variables = Object.entries({ http_proxy: proxy, https_proxy: proxy, no_proxy: noProxy });
  return Object.fromEntries(
    variables.flatMap(([name, value]) => [name, name.toUpperCase()].map((key) => [key, value])),
  );
}

/** The proxy settings of an environment, for one address. */
export function readProxyEnv(env: ProgramEnv, { protocol }: URL): ProxySettings {
  const read = (name: string) => env[name.toUpperCase()] || env[name];
  return { proxy: read(protocol === "http:" ? "http_proxy" : "https_proxy"), noProxy: read("no_proxy") };
}

/** The proxy through which an address is reached, or undefined for none. */
export function selectProxy({ proxy, noProxy = "" }: ProxySettings, url: URL): string | undefined {
  const entries = noProxy.toLowerCase().match(/[^\s,]+/g) ?? [];
  return entries.some((entry) => matchesNoProxy(entry, url)) ? undefined : proxy;
}

/** As in Go: `*`, a range of addresses, or a host with an optional port. A name covers those under it. */
function matchesNoProxy(entry: string, url: URL): boolean {
  const host = url.hostname.replace(/^\[|\]$/g, "");
  if (entry === "*") return true;
  if (entry.includes("/")) return isInRange(host, entry);
  const [, name = entry, port] = (isIP(entry) ? undefined : /^\[?(.*?)\]?(?::(\d+))?$/.exec(entry)) ?? [];
  if (port && port !== (url.port || (url.protocol === "http:" ? "80" : "443"))) return false;
  if (isIP(host)) return host === name;
  return /^\*?\./.test(name) ? host.endsWith(name.replace("*", "")) : `.${host}`.endsWith(`.${name}`);
}

function isInRange(host: string, range: string): boolean {
  const [, network = "", bits] = /^(.*)\/(\d+)$/.exec(range) ?? [];
  const version = isIP(network);
  if (version === 0 || version !== isIP(host) || Number(bits) > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? "ipv4" : "ipv6";
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(host, family);
}
