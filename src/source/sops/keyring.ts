/** Which keys sops may use: those of the user, or those that a project has in its Secrets and no others. */
import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { getText } from "../../core/json.ts";
import { tryParseYaml } from "../parse/manifests.ts";
import { trimSlashes } from "../url.ts";
import type { ProgramEnv } from "../workspace/program.ts";
import type { SopsRecipient } from "./file.ts";

export interface SopsKeyring {
  /** The variables that give sops the keys for a file. `ensureFolder` gives a place in memory for those that are files. */
  buildEnv(wanted: readonly SopsRecipient[], ensureFolder: () => Promise<string>): Promise<ProgramEnv>;
  /** Where sops runs, if a variable may name a file from there. */
  readonly cwd?: string;
  /** Says how to provide one of these keys. */
  describeRemedy(wanted: readonly SopsRecipient[]): string;
  /** Whether no key is to be tried, so that sops is not run. */
  readonly isLocked?: boolean;
  /** Takes the error of a file that no key opens. Its values are then made up, and the render goes on. */
  readonly onMissingKey?: (message: string) => void;
}

const wantsVault = (wanted: readonly SopsRecipient[]): boolean => wanted.some(({ field }) => field === "vault_address");

/** The keys that sops would find by itself. */
export function createUserKeyring(env: ProgramEnv): SopsKeyring {
  // A file names its Vault server, and sops would send the user's token to any.
  const SOPS_HC_VAULT_ALLOWLIST = env.SOPS_HC_VAULT_ALLOWLIST || env.VAULT_ADDR || "none";
  const keyFile = env.SOPS_AGE_KEY_FILE;
  return {
    buildEnv: async () => ({ ...env, SOPS_HC_VAULT_ALLOWLIST }),
    cwd: process.cwd(),
    describeRemedy: (wanted) =>
      keyFile && !existsSync(keyFile)
        ? `SOPS_AGE_KEY_FILE names ${keyFile}, which does not exist.`
        : `Give sops one of those keys, ${wantsVault(wanted) ? "with VAULT_ADDR set to the server, and sops 3.13 or later" : "for example in SOPS_AGE_KEY_FILE"}.`,
  };
}

/** Keeps the clouds' libraries from asking a metadata server, which would answer with the identity of this machine. */
export const NO_MACHINE_IDENTITY: ProgramEnv = {
  AWS_EC2_METADATA_DISABLED: "true",
  AZURE_TOKEN_CREDENTIALS: "EnvironmentCredential",
  GOOGLE_APPLICATION_CREDENTIALS: "/dev/null",
  // Huawei's library asks unless it has been given a key.
  HUAWEICLOUD_SDK_AK: "none",
  HUAWEICLOUD_SDK_SK: "none",
};

const CLOUD_VARIABLE = /^(?:AWS|AZURE|GOOGLE|HUAWEICLOUD)_/;

/** The data of one Secret with keys. */
export type KeySecret = Readonly<Record<string, string>>;

/** The keys in a project's Secrets, under Flux's names. Where several have a cloud's login, the first counts. */
export function createProjectKeyring(project: string, listSecrets: () => readonly KeySecret[]): SopsKeyring {
  return {
    async buildEnv(wanted, ensureFolder) {
      const secrets = listSecrets();
      const entries = secrets.flatMap((data) => Object.entries(data));
      const list = (suffix: string) => entries.flatMap(([name, text]) => (name.endsWith(suffix) ? text.trim() : []));
      const inherited = Object.entries(process.env).filter(([name]) => CLOUD_VARIABLE.test(name));
      return {
        ...(list("sops.workload-identity").includes("true") ? Object.fromEntries(inherited) : NO_MACHINE_IDENTITY),
        SOPS_AGE_KEY: list(".agekey").join("\n").replaceAll("\r", ""),
        ...(await buildPgpEnv(list(".asc"), ensureFolder)),
        ...buildAwsEnv(list("sops.aws-kms")[0]),
        ...(await buildAzureEnv(list("sops.azure-kv")[0], ensureFolder)),
        GOOGLE_CREDENTIALS: list("sops.gcp-kms")[0],
        ...buildVaultEnv(secrets, wanted),
      };
    },
    describeRemedy: (wanted) =>
      `Put one of those keys in a Secret in the controller's namespace that has the label fairlead.dev/secret-type=sops and the key project=${project}. An age key needs a name that ends in .agekey, and a PGP key one that ends in .asc.` +
      (wantsVault(wanted)
        ? " Beside sops.vault-token, it needs the server's URL in sops.vault-address, and sops 3.13 or later."
        : ""),
  };
}

/** The base64 of an armoured key, without the headers before it and the checksum after it. */
const ARMOR = /-----BEGIN PGP PRIVATE KEY BLOCK-----\s+(?:.*: .*\s+)*([\w+/\s]+)/g;

/** sops reads a keyring of the old form by itself. That spares an agent, which would outlive it. */
async function buildPgpEnv(keys: readonly string[], ensureFolder: () => Promise<string>): Promise<ProgramEnv> {
  const packets = Array.from(keys.join("\n").matchAll(ARMOR), ([, body = ""]) => Buffer.from(body, "base64"));
  if (packets.length === 0) return { SOPS_GPG_EXEC: "false" };
  const folder = await ensureFolder();
  await writeFile(join(folder, "secring.gpg"), Buffer.concat(packets), { mode: 0o600 });
  return { SOPS_GPG_EXEC: "false", GNUPGHOME: folder };
}

/** Gives the first of some fields that a login's YAML or JSON has. */
function parseLogin(text: string): (...fields: string[]) => string | undefined {
  const [login] = tryParseYaml(text) ?? [];
  return (...fields) => fields.map((field) => getText(login, field)).find(Boolean);
}

function buildAwsEnv(text: string | undefined): ProgramEnv {
  if (!text) return {};
  const get = parseLogin(text);
  return {
    AWS_ACCESS_KEY_ID: get("aws_access_key_id"),
    AWS_SECRET_ACCESS_KEY: get("aws_secret_access_key"),
    AWS_SESSION_TOKEN: get("aws_session_token"),
  };
}

async function buildAzureEnv(text: string | undefined, ensureFolder: () => Promise<string>): Promise<ProgramEnv> {
  if (!text) return {};
  const get = parseLogin(text);
  const certificate = get("clientCertificate");
  const path = certificate && join(await ensureFolder(), "azure.pem");
  if (path) await writeFile(path, certificate, { mode: 0o600 });
  return {
    // The second name of each is that in the output of `az ad sp create-for-rbac`.
    AZURE_TENANT_ID: get("tenantId", "tenant"),
    AZURE_CLIENT_ID: get("clientId", "appId"),
    AZURE_CLIENT_SECRET: get("clientSecret", "password"),
    AZURE_CLIENT_CERTIFICATE_PATH: path,
    AZURE_CLIENT_CERTIFICATE_PASSWORD: get("clientCertificatePassword"),
    AZURE_AUTHORITY_HOST: get("authorityHost"),
  };
}

/** A file names its Vault servers, so a token is given only if the server in its own Secret is among them. */
function buildVaultEnv(secrets: readonly KeySecret[], wanted: readonly SopsRecipient[]): ProgramEnv {
  const servers = wanted.flatMap(({ field, value }) => (field === "vault_address" ? trimSlashes(value) : []));
  const getAddress = (data: KeySecret): string => trimSlashes(data["sops.vault-address"]?.trim());
  const secret = secrets.find((data) => data["sops.vault-token"] && servers.includes(getAddress(data)));
  if (!secret) return { SOPS_HC_VAULT_ALLOWLIST: "none" };
  return { SOPS_HC_VAULT_ALLOWLIST: `${getAddress(secret)}/`, VAULT_TOKEN: secret["sops.vault-token"]?.trim() };
}
