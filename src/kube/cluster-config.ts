/** The `config` of a cluster's Secret, as Argo CD writes it: the way to the server, and the logins that run no program. */

import * as z from "zod/mini";
import { formatBasicAuth } from "../core/basic-auth.ts";
import { FairleadError } from "../core/errors.ts";
import { parseJson } from "../core/json.ts";
import { checkKeyPair } from "./kubeconfig/files.ts";
import { findProxy, parseProxyUrl } from "./kubeconfig/server.ts";
import type { CredentialSource, ServerConfig } from "./rest-config.ts";

const text = z.optional(z.string());
const flag = z.optional(z.boolean());

export const CLUSTER_CONFIG = z.object({
  bearerToken: text,
  username: text,
  password: text,
  tlsClientConfig: z.optional(
    z.object({ insecure: flag, serverName: text, caData: text, certData: text, keyData: text }),
  ),
  execProviderConfig: z.optional(
    z.object({
      command: z.string(),
      args: z.optional(z.array(z.string())),
      env: z.optional(z.record(z.string(), z.string())),
      apiVersion: text,
      installHint: text,
      provideClusterInfo: flag,
      config: z.optional(z.unknown()),
    }),
  ),
  awsAuthConfig: z.nullish(z.object({ clusterName: text, roleARN: text, profile: text })),
  proxyUrl: text,
  disableCompression: flag,
});

export type ClusterConfig = z.infer<typeof CLUSTER_CONFIG>;

export const createConfigError = (problem: string) => new FairleadError("input", `${problem}.`);

export function parseConfigJson(config = ""): unknown {
  const json = parseJson(config.trim() || "{}");
  if (json === undefined) throw createConfigError("config is not valid JSON");
  return json;
}

export function parseTransport(server: string, { tlsClientConfig: tls = {}, proxyUrl }: ClusterConfig): ServerConfig {
  if (!/^https?:\/\//.test(server) || !URL.canParse(server)) throw createConfigError("server must be an http(s) URL");
  const ca = decodePem(tls.caData, "caData");
  if (ca && tls.insecure) throw createConfigError("config.tlsClientConfig has both caData and insecure");
  const proxy = proxyUrl ? parseProxyUrl(proxyUrl, "config.proxyUrl") : findProxy(new URL(server), process.env);
  return { server, ca, insecure: tls.insecure, tlsServerName: tls.serverName || undefined, proxy };
}

/** The token, password or client certificate that is written in the Secret itself. */
export function parseStaticCredentials(config: ClusterConfig): CredentialSource | undefined {
  const { bearerToken, username, password = "", tlsClientConfig: tls = {} } = config;
  const [cert, key] = [decodePem(tls.certData, "certData"), decodePem(tls.keyData, "keyData")];
  const problem = checkKeyPair(cert, key);
  if (problem) throw createConfigError(`config.tlsClientConfig has ${problem}`);
  const basic = username ? formatBasicAuth(username, password) : undefined;
  const authorization = bearerToken ? `Bearer ${bearerToken}` : basic;
  return authorization || cert ? async () => ({ authorization, cert, key }) : undefined;
}

function decodePem(encoded: string | undefined, field: string): string | undefined {
  if (!encoded) return undefined;
  const pem = Buffer.from(encoded, "base64").toString();
  if (pem.includes("-----BEGIN ")) return pem;
  throw createConfigError(`config.tlsClientConfig.${field} is not PEM in base64`);
}
