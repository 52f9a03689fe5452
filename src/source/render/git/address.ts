/** The parts of a repository's address, in whichever form it is written. */
export interface Address {
  readonly scheme: string;
  /** In lower case. */
  readonly host: string;
  readonly port?: string;
  readonly path: string;
}

const HOST = String.raw`(?:[^/]*@)?([\w.-]+|\[[\da-f:.]+\])`;
const WITH_SCHEME = new RegExp(String.raw`^([a-z+]+):\/\/${HOST}(?::(\d*))?(\/[^?#]*)?(?:[?#]|$)`, "i");
const SCP_LIKE = new RegExp(String.raw`^${HOST}:(?!\/\/)(.*)`, "i");
const DEFAULT_PORTS: Readonly<Record<string, string>> = { http: "80", https: "443", ssh: "22", git: "9418" };

/** Undefined for a repository on this machine. */
export function addressOf(url: string): Address | undefined {
  const [, scheme, host = "", port, path = ""] = WITH_SCHEME.exec(url) ?? [];
  if (scheme) return { scheme: scheme.toLowerCase(), host: host.toLowerCase(), port, path };
  const [, scpHost, scpPath = ""] = SCP_LIKE.exec(url) ?? [];
  return scpHost ? { scheme: "ssh", host: scpHost.toLowerCase(), path: scpPath } : undefined;
}

/** The same for every spelling of one repository. */
export function identityOf(url: string): string {
  const { scheme = "", host = "", port, path = url.trim().replace(/^file:\/\//, "") } = addressOf(url.trim()) ?? {};
  const parts = path.toLowerCase().split("/").filter(Boolean);
  const authority = port && port !== DEFAULT_PORTS[scheme] ? `${host}:${port}` : host;
  return `${authority}/${parts.join("/").replace(/\/?\.git$/, "")}`;
}
