/** Takes repository URLs apart: their credentials, their address, and what makes two of them the same. */
import { unescape as percentDecode } from "node:querystring";
import { FairleadError } from "../core/errors.ts";

/** A URL taken apart, so that its credentials can go to a program by some other way than its arguments. */
export interface RemoteUrl {
  readonly url: string;
  readonly username?: string;
  readonly password?: string;
}

/** A text without its URLs' credentials. SSH's user name is part of the address; any other may be a token. */
export function withoutCredentials(text: string): string {
  return replaceCredentials(text, ["$1@", "://", ""]);
}

/** The last pattern takes every URL, with a query or none, so that no text is scanned twice. */
function replaceCredentials(text: string, [inSsh, inLogin, inQuery]: readonly [string, string, string]): string {
  return text
    .replace(/\b(ssh:\/\/[^\s/:@]*):[^\s/]*@/gi, inSsh)
    .replace(/(?<!ssh):\/\/[^\s/]*@/gi, inLogin)
    .replace(/(:\/\/[^\s?"]*)(\?[^\s"']*)?/g, (whole, address: string, query = "") =>
      /token|key|sig|secret|password/i.test(query) ? address + inQuery : whole,
    );
}

/** A text with a mark in the place of its URLs' credentials, for a manifest or a diff, in which a gap would mislead. */
export function maskCredentials(text: string): string {
  return replaceCredentials(text, ["$1:***@", "://***@", "?***"]);
}

export function parseRemoteUrl(text: string): RemoteUrl {
  if (!URL.canParse(text) || /[\s\p{Cc}]/u.test(text)) {
    // It is not quoted, since there is no telling which part is a password.
    throw new FairleadError("input", "The URL is not valid. Percent-encode spaces, and any / ? # or @ in a password.");
  }
  const url = new URL(text);
  if (url.protocol === "ssh:") return { url: withoutCredentials(text) };
  const [username, password] = [percentDecode(url.username), percentDecode(url.password)];
  if (/\p{Cc}/u.test(username + password)) throw new FairleadError("input", "The URL's credentials are not valid.");
  url.username = "";
  url.password = "";
  return { url: url.href, ...(username && { username }), ...(password && { password }) };
}

/** The forms in which a program might repeat the credentials. */
export function getUrlSecrets({ username = "", password }: RemoteUrl): string[] {
  return password ? [password, `${username}:${password}`] : [username];
}

export const trimSlashes = (url = ""): string => url.replace(/\/+$/, "");

/** The name in `@name` or `alias:name`, by which a chart may refer to a repository. */
export function parseAlias(location: string): string | undefined {
  return /^(?:@|alias:)(.*)/s.exec(location)?.[1];
}

export function isLoopbackRegistry(url: string): boolean {
  return /^oci:\/\/(?:localhost|127(?:\.\d+){3}|\[::1\])[:/]/.test(url);
}

/** The names of Docker Hub's registry. */
export const DOCKER_HUB_HOSTS: readonly string[] = ["docker.io", "registry-1.docker.io", "index.docker.io"];

const HOST = String.raw`(?:[^/]*@)?([\w.-]+|\[[\da-f:.]+\])`;
const WITH_SCHEME = new RegExp(String.raw`^([a-z+]+):\/\/${HOST}(?::(\d*))?(\/[^?#]*)?(?:[?#]|$)`, "i");
const SCP_LIKE = new RegExp(String.raw`^${HOST}:(?!\/\/)(.*)`, "i");
const DEFAULT_PORTS: Readonly<Record<string, string>> = { http: "80", https: "443", ssh: "22", git: "9418" };

export interface RepoAddress {
  readonly scheme: string;
  readonly host: string;
  readonly port?: string;
  readonly path: string;
}

/** Takes any form of a repository's URL apart, with the host in lower case. Undefined for one on this machine. */
export function parseRepoAddress(url: string): RepoAddress | undefined {
  const [, scheme, host = "", port, path = ""] = WITH_SCHEME.exec(url) ?? [];
  if (scheme) return { scheme: scheme.toLowerCase(), host: host.toLowerCase(), port, path };
  const [, scpHost, scpPath = ""] = SCP_LIKE.exec(url) ?? [];
  return scpHost ? { scheme: "ssh", host: scpHost.toLowerCase(), path: scpPath } : undefined;
}

/** A repository's identity, which is the same for every spelling of one repository. */
export function toRepoIdentity(url: string): string {
  const trimmed = url.trim();
  const { scheme = "", host = "", port, path = trimmed.replace(/^file:\/\//, "") } = parseRepoAddress(trimmed) ?? {};
  const parts = path.toLowerCase().split("/").filter(Boolean);
  const authority = port && port !== DEFAULT_PORTS[scheme] ? `${host}:${port}` : host;
  return `${authority}/${parts.join("/").replace(/\/?\.git$/, "")}`;
}
