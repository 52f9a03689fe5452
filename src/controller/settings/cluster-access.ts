import * as z from "zod/mini";
import { IN_CLUSTER } from "../../application/names.ts";
import type { Access, CredentialSource, Route } from "../../cluster/access.ts";
import { execPlugin } from "../../cluster/kubeconfig/exec-plugin.ts";
import { keyPairProblem } from "../../cluster/kubeconfig/key-pair.ts";
import { parseProxyUrl, proxyFromEnvironment } from "../../cluster/kubeconfig/proxy.ts";
import { parseJson } from "../../cluster/status.ts";
import { FairleadError } from "../../resource/errors.ts";
import { isBlank } from "../../source/render/schema.ts";
import { checked, type Entry } from "./entry.ts";

const text = z.optional(z.string());
const flag = z.optional(z.boolean());

const CONFIG = z.object({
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
  awsAuthConfig: z.optional(z.unknown()),
  proxyUrl: text,
  disableCompression: flag,
});

type ClusterConfig = z.infer<typeof CONFIG>;

const invalid = (problem: string) => new FairleadError("input", `${problem}.`);

/** It is `own` itself if the Secret names the controller's cluster and no other login. */
export function accessOf(server: string, secret: Entry, own: Access): Access {
  const json = parseJson(secret.data.config?.trim() || "{}");
  if (json === undefined) throw invalid("config is not valid JSON");
  const config = checked(CONFIG, json, "config");
  if (!isBlank(config.awsAuthConfig)) {
    throw invalid("config.awsAuthConfig is not supported. Use execProviderConfig, with aws eks get-token");
  }
  const route = server === IN_CLUSTER ? own : routeOf(server, config);
  const credentials = credentialsOf(config, route, secret.name);
  if (route === own) return credentials ? { ...own, credentials, impersonate: undefined } : own;
  return { ...route, credentials, disableCompression: config.disableCompression };
}

function routeOf(server: string, { tlsClientConfig: tls = {}, proxyUrl }: ClusterConfig): Route {
  if (!/^https?:\/\//.test(server) || !URL.canParse(server)) throw invalid("server must be an http(s) URL");
  const ca = pemOf(tls.caData, "caData");
  if (ca && tls.insecure) throw invalid("config.tlsClientConfig has both caData and insecure");
  const proxy = proxyUrl
    ? parseProxyUrl(proxyUrl, "config.proxyUrl")
    : proxyFromEnvironment(new URL(server), process.env);
  return { server, ca, insecure: tls.insecure, tlsServerName: tls.serverName || undefined, proxy };
}

function credentialsOf(config: ClusterConfig, route: Route, name: string): CredentialSource | undefined {
  const { bearerToken, username, password = "", tlsClientConfig: tls = {}, execProviderConfig: exec } = config;
  if (exec) {
    const env = Object.entries(exec.env ?? {}).map(([name, value]) => ({ name, value }));
    const plugin = { name, file: "config.execProviderConfig", entry: { ...exec, env, interactiveMode: "Never" } };
    const extensions = [{ name: "client.authentication.k8s.io/exec", extension: exec.config }];
    return execPlugin(plugin, { entry: { extensions }, route }, process.env);
  }
  const [cert, key] = [pemOf(tls.certData, "certData"), pemOf(tls.keyData, "keyData")];
  const problem = keyPairProblem(cert, key);
  if (problem) throw invalid(`config.tlsClientConfig has ${problem}`);
  const basic = username ? `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}` : undefined;
  const authorization = bearerToken ? `Bearer ${bearerToken}` : basic;
  return authorization || cert ? async () => ({ authorization, cert, key }) : undefined;
}

function pemOf(encoded: string | undefined, field: string): string | undefined {
  if (!encoded) return undefined;
  const pem = Buffer.from(encoded, "base64").toString();
  if (pem.includes("-----BEGIN ")) return pem;
  throw invalid(`config.tlsClientConfig.${field} is not PEM in base64`);
}
