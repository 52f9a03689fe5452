import { formatBasicAuth } from "../../core/basic-auth.ts";
import { FairleadError } from "../../core/errors.ts";
import { MINUTE } from "../../core/units.ts";
import type { Credential, CredentialSource } from "../rest-config.ts";
import type { ClusterInfo } from "./exec-plugin.ts";
import { checkKeyPair, readNamedFile, readPem, resolveBeside } from "./files.ts";
import type { NamedEntry, UserEntry } from "./load.ts";
import type { EnvVars } from "./server.ts";

/** How often credential files are read again. Kubelets and issuers replace them well before their contents expire. */
const REREAD_AFTER = MINUTE;

/** The source of a user's credentials. As in kubectl, a token, a login or a certificate in the entry beats its plugin. */
export async function loadCredentialSource(
  declared: NamedEntry<UserEntry>,
  cluster: ClusterInfo,
  env: EnvVars,
): Promise<CredentialSource> {
  const user = await dropUnreadableTokenFile(declared);
  // Read now, so that a missing file is reported before anything else is done.
  const { authorization, cert } = await readCredential(user);
  const { exec } = user.entry;
  if (authorization || cert || !exec) return createRereadingSource(() => readCredential(user));
  const { createExecSource } = await import("./exec-plugin.ts");
  return createExecSource({ ...user, entry: exec }, cluster, env);
}

/** A source that reads again every minute. While a file is absent, as it is replaced, the last good value stands in. */
export function createRereadingSource(read: () => Promise<Credential>): CredentialSource {
  let last: Credential | undefined;
  const load = async (): Promise<Credential> => {
    last = await read().catch((error) => last ?? Promise.reject(error));
    return { ...last, expires: Date.now() + REREAD_AFTER };
  };
  return Object.assign(load, { isStored: true });
}

export async function readBearer(path: string): Promise<string> {
  const token = (await readNamedFile(path, "the token")).trim();
  if (token === "") throw new FairleadError("input", `The token file ${path} is empty.`);
  return `Bearer ${token}`;
}

/** The user without a token file that is not to be used. One beats a token beside it if it can be read at the start. */
async function dropUnreadableTokenFile(user: NamedEntry<UserEntry>): Promise<NamedEntry<UserEntry>> {
  const { tokenFile, ...entry } = user.entry;
  if (!tokenFile || !entry.token) return user;
  return readBearer(resolveBeside(user.file, tokenFile)).then(
    () => user,
    () => ({ ...user, entry }),
  );
}

async function readCredential(user: NamedEntry<UserEntry>): Promise<Credential> {
  const { name, file, entry } = user;
  const cert = await readPem(entry, "client-certificate", file);
  const key = await readPem(entry, "client-key", file);
  const problem = checkKeyPair(cert, key);
  if (problem) throw new FairleadError("input", `${file}: the user "${name}" has ${problem}.`);
  return { authorization: await readAuthorization(user), cert, key };
}

async function readAuthorization({ name, file, entry }: NamedEntry<UserEntry>): Promise<string | undefined> {
  const { token, tokenFile, username, password, "auth-provider": provider } = entry;
  if (tokenFile) return readBearer(resolveBeside(file, tokenFile));
  if (token) return `Bearer ${token}`;
  if (username) return formatBasicAuth(username, password ?? "");
  if (!provider) return undefined;
  if (provider.name === "oidc" && provider.config?.["id-token"]) return `Bearer ${provider.config["id-token"]}`;
  const problem = `the user "${name}" needs the auth-provider "${provider.name}", which is not supported`;
  throw new FairleadError("input", `${file}: ${problem}. Use an exec plugin.`);
}
