/** The resources `argocd_repository` and `argocd_repository_credentials`, with the schemas of terraform-provider-argocd. */
import { flag, nullable, text } from "./members.ts";
import type { Attribute, SchemaBlock } from "./plugin/schema.ts";
import { WHOLE_NUMBER } from "./resource.ts";
import type { SecretDefinition } from "./secret-resource.ts";

const optional = nullable(text);
const credential: Attribute = { ...optional, sensitive: true };
/** Argo CD writes 0 over a number that it removes. */
const appNumber: Attribute = { ...optional, format: WHOLE_NUMBER, fromField: (id) => (id === "0" ? undefined : id) };

const LOGIN: SchemaBlock = {
  type: {
    type: "string",
    fallback: "git",
    format: [/^(git|helm|oci)$/, "git, helm or oci"],
    fromField: (type) => type || undefined,
  },
  username: optional,
  password: credential,
  ssh_private_key: credential,
  tls_client_cert_data: optional,
  tls_client_cert_key: credential,
  enable_oci: { ...flag, field: "enableOCI" },
  use_azure_workload_identity: flag,
  githubapp_id: { ...appNumber, field: "githubAppID" },
  githubapp_installation_id: { ...appNumber, field: "githubAppInstallationID" },
  githubapp_enterprise_base_url: { ...optional, field: "githubAppEnterpriseBaseUrl" },
  githubapp_private_key: { ...credential, field: "githubAppPrivateKey" },
};

export const REPOSITORY: SecretDefinition = {
  type: "repository",
  identity: ["repo", "project"],
  data: {
    repo: { ...optional, field: "url" },
    project: optional,
    name: optional,
    ...LOGIN,
    bearer_token: credential,
    enable_lfs: flag,
    insecure: flag,
    proxy: optional,
    no_proxy: optional,
    depth: { type: "number", fallback: 0, format: [/^\d+$/, "0 or more"], toField: (depth) => depth || undefined },
  },
  reported: {
    connection_state_status: { type: "string", computed: true, fallback: "Unknown" },
    inherited_creds: { ...flag, computed: true },
  },
  formatId: ({ repo, project }) => (project ? `${repo}|${project}` : `${repo}`),
};

export const REPOSITORY_CREDENTIALS: SecretDefinition = {
  type: "repo-creds",
  identity: ["url"],
  data: { url: optional, ...LOGIN },
  formatId: ({ url }) => `${url}`,
};
