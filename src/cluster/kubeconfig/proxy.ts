import { BlockList, isIP } from "node:net";
import { FairleadError } from "../../resource/errors.ts";
import { hostOf, portOf } from "../http/host.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

const LOOPBACK = ["127.0.0.0/8", "::1"];

/** `where` stands for the URL in the error, as it may hold a password. */
export function parseProxyUrl(text: string, where: string): string {
  const url = (text.includes("://") ? text : `http://${text}`).replace(/^socks5h:/, "socks5:");
  if (URL.canParse(url) && ["http:", "https:", "socks5:"].includes(new URL(url).protocol)) return url;
  throw new FairleadError("input", `${where} must be an http, https or socks5 URL.`);
}

/** The proxy that kubectl would take from HTTPS_PROXY, HTTP_PROXY and NO_PROXY. */
export function proxyFromEnvironment(server: URL, env: Environment): string | undefined {
  const read = (name: string) => env[name] || env[name.toLowerCase()];
  const variable = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const proxy = read(variable);
  if (!proxy || server.hostname === "localhost") return undefined;
  const exceptions = [...LOOPBACK, ...(read("NO_PROXY") ?? "").toLowerCase().split(",")];
  return exceptions.some((rule) => exempts(rule.trim(), server)) ? undefined : parseProxyUrl(proxy, variable);
}

function exempts(rule: string, server: URL): boolean {
  if (rule === "*") return true;
  const host = hostOf(server);
  const [network = "", bits] = rule.split("/");
  if (isIP(network)) return inNetwork(host, network, bits);
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+))(?::(\d+))?$/.exec(rule) ?? [];
  const name = (bracketed ?? plain)?.replace(/^\*\./, ".");
  if (!name || (port && Number(port) !== portOf(server))) return false;
  if (isIP(name) || isIP(host)) return isIP(name) !== 0 && inNetwork(host, name);
  // `example.com` covers itself and its subdomains, and `.example.com` only the subdomains.
  return name.startsWith(".") ? host.endsWith(name) : host === name || host.endsWith(`.${name}`);
}

function inNetwork(host: string, network: string, bits?: string): boolean {
  if (isIP(host) !== isIP(network)) return false;
  const [family, width] = isIP(network) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  if (bits !== undefined && !(/^\d+$/.test(bits) && Number(bits) <= width)) return false;
  const addresses = new BlockList();
  addresses.addSubnet(network, Number(bits ?? width), family);
  return addresses.check(host, family);
}
