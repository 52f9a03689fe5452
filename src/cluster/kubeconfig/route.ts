import { FairleadError } from "../../resource/errors.ts";
import type { Route } from "../access.ts";
import { readPem } from "./files.ts";
import type { Named } from "./load.ts";
import { type Environment, parseProxyUrl, proxyFromEnvironment } from "./proxy.ts";
import type { ClusterEntry } from "./schema.ts";

export async function routeOf({ name, file, entry }: Named<ClusterEntry>, env: Environment): Promise<Route> {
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
    proxy: proxyUrl ? parseProxyUrl(proxyUrl, `${file}: proxy-url`) : proxyFromEnvironment(url, env),
  };
}
