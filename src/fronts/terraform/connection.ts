import { homedir } from "node:os";
import { type Fields, getFields, getIn, getList, getText } from "../../core/json.ts";
import { type Client, type ClientOptions, connect, FairleadError } from "../../index.ts";
import { DEFAULT_NAMESPACE } from "../iac/application.ts";
import { createWording } from "../iac/lifecycle.ts";
import { toSnakeCase } from "./fields.ts";
import { isWhollyKnown, type SchemaBlock } from "./plugin/schema.ts";
import type { ProviderConnection } from "./resource.ts";

const WORDING = createWording((option) => `${toSnakeCase(option)} = true`);

const EXEC: SchemaBlock = {
  api_version: { type: "string", required: true },
  command: { type: "string", required: true },
  args: { type: ["list", "string"] },
  env: { type: ["map", "string"], sensitive: true },
};

/** The attributes of a connection without a kubeconfig, named as in the kubernetes and helm providers. */
const DIRECT: SchemaBlock = {
  host: { type: "string" },
  token: { type: "string", sensitive: true },
  cluster_ca_certificate: { type: "string" },
  client_certificate: { type: "string" },
  client_key: { type: "string", sensitive: true },
  insecure: { type: "bool" },
  tls_server_name: { type: "string" },
  proxy_url: { type: "string" },
  exec: { nesting: "list", most: 1, block: EXEC },
};

export const PROVIDER: SchemaBlock = {
  config_path: { type: "string" },
  config_context: { type: "string" },
  ...DIRECT,
  application_namespace: { type: "string" },
};

function toKubeconfig(config: Fields, host: string): object {
  const pem = (name: string): string | undefined => {
    const text = getText(config, name);
    if (text && !text.includes("-----BEGIN ")) {
      throw new FairleadError("input", `${name} must be PEM. Use file() for a path, and base64decode() for base64.`);
    }
    return text ? Buffer.from(text).toString("base64") : undefined;
  };
  const [exec] = getList(config, "exec").map((each) => ({
    apiVersion: getIn(each, "api_version"),
    command: getIn(each, "command"),
    args: getIn(each, "args"),
    env: Object.entries(getFields(each, "env")).map(([name, value]) => ({ name, value })),
    interactiveMode: "Never",
  }));
  const cluster = {
    server: host.includes("://") ? host : `https://${host}`,
    "certificate-authority-data": pem("cluster_ca_certificate"),
    "insecure-skip-tls-verify": config.insecure,
    "tls-server-name": config.tls_server_name,
    "proxy-url": config.proxy_url,
  };
  const keyPair = { "client-certificate-data": pem("client_certificate"), "client-key-data": pem("client_key") };
  const name = "provider";
  return {
    "current-context": name,
    clusters: [{ name, cluster }],
    users: [{ name, user: { token: config.token, ...keyPair, exec } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  };
}

/** The client's options for a provider block. An attribute that came out empty never leads to the usual kubeconfig. */
export function toClientOptions(config: Fields): ClientOptions {
  const [path, context, host] = ["config_path", "config_context", "host"].map((name) => getText(config, name));
  const direct = Object.keys(DIRECT).find((name) => (name === "exec" ? getIn(config, name, 0) : config[name] !== null));
  const empty = ["config_path", "config_context", "host"].find((name) => config[name] === "");
  if (empty) throw new FairleadError("input", `In the provider block, ${empty} is empty. For the default, use null.`);
  if (!direct) return { kubeconfig: path?.replace(/^~(?=\/)/, homedir()), context };
  if (path || context) {
    throw new FairleadError("input", `In the provider block, ${direct} cannot go with config_path or config_context.`);
  }
  if (!host) throw new FairleadError("input", "In the provider block, host is missing.");
  return { kubeconfigText: JSON.stringify(toKubeconfig(config, host)) };
}

/** The connection of a provider block. All of its resources share one client. */
export function createConnection(config: Fields): ProviderConnection {
  const isKnown = isWhollyKnown(config);
  let client: Promise<Client> | undefined;
  const open = async (): Promise<Client> => {
    if (!isKnown) throw new FairleadError("input", "The provider block depends on values that are not known yet.");
    return connect({ ...toClientOptions(config), wording: WORDING });
  };
  return {
    isKnown,
    applicationNamespace: getText(config, "application_namespace") || DEFAULT_NAMESPACE,
    isNamespaceSet: Boolean(config.application_namespace),
    connect: () => {
      client ??= open();
      return client;
    },
  };
}
