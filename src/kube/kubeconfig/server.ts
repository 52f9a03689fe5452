/** Turns a kubeconfig's cluster entry into an address, the authorities to trust and a proxy. */
import { BlockList, isIP } from "node:net";
import { FairleadError } from "../../core/errors.ts";
import { getHost, getPort } from "../http/message.ts";
import type { ServerConfig } from "../rest-config.ts";
import { readPem } from "./files.ts";
import type { ClusterEntry, NamedEntry } from "./load.ts";

export type EnvVars = Readonly<Record<string, string | undefined>>;

const LOOPBACK = ["127.0.0.0/8", "::1"];

/** Validates a proxy's URL. `where` stands for the URL in the error, as it may hold a password. */
export function parseProxyUrl(text: string, where: string): string {
  const url = (text.includes("://") ? text : `http://${text}`).replace(/^socks5h:/, "socks5:");
  if (URL.canParse(url) && ["http:", "https:", "socks5:"].includes(new URL(url).protocol)) return url;
  throw new FairleadError("input", `${where} must be an http, https or socks5 URL.`);
}

/** The proxy that kubectl would take from HTTPS_PROXY, HTTP_PROXY and NO_PROXY. */
export function findProxy(server: URL, env: EnvVars): string | undefined {
  const read = (name: string) => env[name] || env[name.toLowerCase()];
  const variable = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const proxy = read(variable);
  if (!proxy || server.hostname === "localhost") return undefined;
  const exceptions = [...LOOPBACK, ...(read("NO_PROXY") ?? "").toLowerCase().split(",")];
  return exceptions.some((rule) => isExempt(rule.trim(), server)) ? undefined : parseProxyUrl(proxy, variable);
}

function isExempt(rule: string, server: URL): boolean {
  if (rule === "*") return true;
  const host = getHost(server);
  const [network = "", bits] = rule.split("/");
  if (isIP(network)) return isInNetwork(host, network, bits);
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+))(?::(\d+))?$/.exec(rule) ?? [];
  const name = (bracketed ?? plain)?.replace(/^\*\./, ".");
  if (!name || (port && Number(port) !== getPort(server))) return false;
  if (isIP(name) || isIP(host)) return isIP(name) !== 0 && isInNetwork(host, name);
  // `example.com` covers itself and its subdomains, and `.example.com` only the subdomains.
  return name.startsWith(".") ? host.endsWith(name) : host === name || host.endsWith(`.${name}`);
}

function isInNetwork(host: string, network: string, bits?: string): boolean {
  if (isIP(host) !== isIP(network)) return false;
  const [family, width] = isIP(network) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  if (bits !== undefined && !(/^\d+$/.test(bits) && Number(bits) <= width)) return false;
  const addresses = new BlockList();
  addresses.addSubnet(network, Number(bits ?? width), family);
  return addresses.check(host, family);
}

export async function loadServerConfig(cluster: NamedEntry<ClusterEntry>, env: EnvVars): Promise<ServerConfig> {
  const { name, file, entry } = cluster;
  const invalid = (problem: string) => new FairleadError("input", `${file}: the cluster "${name}" ${problem}.`);
  if (!entry.server) throw invalid("has no server");
  const ca = await readPem(entry, "certificate-authority", file);
  const insecure = entry["insecure-skip-tls-verify"] ?? false;
  if (ca && insecure) throw invalid("has both a certificate authority and insecure-skip-tls-verify");
  const scheme = entry.server.includes("://") ? "" : ca || insecure ? "https://" : "http://";
  const url = URL.canParse(scheme + entry.server) ? new URL(scheme + entry.server) : undefined;
  if (url?.protocol !== "https:" && url?.protocol !== "http:") throw invalid("has a server that is not an http(s) URL");
  const proxyUrl = entry["proxy-url"];
  return {
    // Without any login in the URL, since this is shown in messages.
    server: url.origin + url.pathname.replace(/\/+$/, ""),
    ca,
    insecure,
    tlsServerName: entry["tls-server-name"] || undefined,
    proxy: proxyUrl ? parseProxyUrl(proxyUrl, `${file}: proxy-url`) : findProxy(url, env),
  };
}
