/** The resource `argocd_cluster`, with the schema of terraform-provider-argocd. */
import { type Fields, getText } from "../../core/json.ts";
import { waitUntilClusterIsLeft } from "../iac/in-use.ts";
import { trimServer } from "../iac/settings-secret.ts";
import { flag, nestMarker, nestOne, nullable, text, textMap, texts } from "./members.ts";
import { type Attribute, type SchemaBlock, toObjectType } from "./plugin/schema.ts";
import { WHOLE_NUMBER } from "./resource.ts";
import { decodeBase64, encodeBase64 } from "./secret-data.ts";
import type { SecretDefinition } from "./secret-resource.ts";

const pem: Attribute = { ...text, toField: encodeBase64, fromField: (data) => decodeBase64(data ?? "") };

const CONFIG: SchemaBlock = {
  username: text,
  password: { ...text, sensitive: true },
  bearer_token: { ...text, sensitive: true },
  tls_client_config: nestOne({
    insecure: flag,
    server_name: text,
    ca_data: pem,
    cert_data: pem,
    key_data: { ...pem, sensitive: true },
  }),
  aws_auth_config: nestMarker({ cluster_name: text, role_arn: { ...text, field: "roleARN" } }),
  exec_provider_config: nestMarker({
    api_version: text,
    command: text,
    args: { ...texts, sensitive: true },
    env: { ...textMap, sensitive: true },
    install_hint: text,
  }),
};

const INFO: SchemaBlock = {
  server_version: text,
  applications_count: text,
  connection_state: nestOne({ status: text, message: text }),
};

const NO_INFO = { server_version: "", applications_count: "0", connection_state: [{ status: "Unknown", message: "" }] };

function isSameServer(one: unknown, other: unknown): boolean {
  return typeof one === "string" && typeof other === "string" && trimServer(one) === trimServer(other);
}

/** A slash at the end of the server is no change, and a cluster with no name has its server for one. */
function complete(config: Fields, prior: Fields | undefined): Fields {
  const server = isSameServer(config.server, prior?.server) ? prior?.server : config.server;
  const isStillUnnamed = !config.name && (prior?.name === "" || isSameServer(prior?.name, server));
  return { ...config, server, name: isStillUnnamed ? prior?.name : (config.name ?? server) };
}

export const CLUSTER: SecretDefinition = {
  type: "cluster",
  identity: ["server"],
  data: {
    server: {
      ...nullable(text),
      format: [/^https?:\/\/[^/\s]/, "an http(s) URL"],
      toField: (url) => trimServer(`${url}`),
    },
    name: nullable(text),
    project: text,
    shard: { ...text, format: WHOLE_NUMBER },
    namespaces: { ...texts, format: [/^[^\s,]+$/, "names, none of them empty"] },
    config: nestMarker(CONFIG, { least: 1 }),
  },
  reported: { info: { type: ["list", toObjectType(INFO)], computed: true, fallback: [NO_INFO] } },
  hasMetadata: true,
  formatId: ({ server, name }) => trimServer(`${server}`) + (name && !isSameServer(name, server) ? `/${name}` : ""),
  complete,
  checkDeletion: (locator, state, call) =>
    waitUntilClusterIsLeft(locator, { server: getText(state, "server"), name: getText(state, "name") }, call),
};
