import { MINUTE } from "../../resource/duration.ts";
import { FairleadError } from "../../resource/errors.ts";
import type { Credential, CredentialSource, Route } from "../access.ts";
import { besideFile, readNamedFile, readPem } from "./files.ts";
import { keyPairProblem } from "./key-pair.ts";
import type { Named } from "./load.ts";
import type { Environment } from "./proxy.ts";
import type { ClusterEntry, UserEntry } from "./schema.ts";

/** The kubelet and certificate issuers replace files well before what is in them expires. */
const REREAD_AFTER = MINUTE;

/** As in kubectl, a token, a login or a certificate in the entry is used in place of its plugin. */
export async function credentialsOf(
  declared: Named<UserEntry>,
  cluster: { readonly entry: ClusterEntry; readonly route: Route },
  env: Environment,
): Promise<CredentialSource> {
  const user = await withoutUnusableTokenFile(declared);
  // Read now, so that a missing file is reported before anything else is done.
  const { authorization, cert } = await readCredential(user);
  const { exec } = user.entry;
  if (authorization || cert || !exec) return rereading(() => readCredential(user));
  const { execPlugin } = await import("./exec-plugin.ts");
  return execPlugin({ ...user, entry: exec }, cluster, env);
}

/** Reads again every minute. A file may be absent for a moment as it is replaced, so the last good value stands in. */
export function rereading(read: () => Promise<Credential>): CredentialSource {
  let last: Credential | undefined;
  return async () => {
    last = await read().catch((error) => last ?? Promise.reject(error));
    return { ...last, expires: Date.now() + REREAD_AFTER };
  };
}

export async function readBearer(path: string): Promise<string> {
  const token = (await readNamedFile(path, "the token")).trim();
  if (token === "") throw new FairleadError("input", `The token file ${path} is empty.`);
  return `Bearer ${token}`;
}

/** A token file beats a token beside it, if it can be read at the start. */
async function withoutUnusableTokenFile(user: Named<UserEntry>): Promise<Named<UserEntry>> {
  const { tokenFile, ...entry } = user.entry;
  if (!tokenFile || !entry.token) return user;
  return readBearer(besideFile(user.file, tokenFile)).then(
    () => user,
    () => ({ ...user, entry }),
  );
}

async function readCredential(user: Named<UserEntry>): Promise<Credential> {
  const { name, file, entry } = user;
  const cert = await readPem(entry, "client-certificate", file);
  const key = await readPem(entry, "client-key", file);
  const problem = keyPairProblem(cert, key);
  if (problem) throw new FairleadError("input", `${file}: the user "${name}" has ${problem}.`);
  return { authorization: await readAuthorization(user), cert, key };
}

async function readAuthorization({ name, file, entry }: Named<UserEntry>): Promise<string | undefined> {
  const { token, tokenFile, username, password, "auth-provider": provider } = entry;
  if (tokenFile) return readBearer(besideFile(file, tokenFile));
  if (token) return `Bearer ${token}`;
  if (username) return `Basic ${Buffer.from(`${username}:${password ?? ""}`).toString("base64")}`;
  if (!provider) return undefined;
  if (provider.name === "oidc" && provider.config?.["id-token"]) return `Bearer ${provider.config["id-token"]}`;
  const problem = `the user "${name}" needs the auth-provider "${provider.name}", which is not supported`;
  throw new FairleadError("input", `${file}: ${problem}. Use an exec plugin.`);
}
