/** Credentials as git's and ssh's settings. Each goes only to the host or repository that it is for. */
import type { Environment } from "../program.ts";
import type { RepositoryCredentials } from "../source.ts";
import { type Remote, secretsOf } from "../url.ts";
import type { Workspace } from "../workspace.ts";
import { addressOf } from "./address.ts";

export type Setting = readonly [key: string, value: string];

export interface Login {
  readonly remote: Remote;
  readonly credentials?: RepositoryCredentials;
  /** Whether it serves the host's other repositories too, as submodules and bases need. */
  readonly wholeHost: boolean;
}

export interface Logins {
  readonly settings: readonly Setting[];
  readonly env: Environment;
}

/** For one repository, a later login wins over an earlier. */
export async function httpLogins(logins: readonly Login[], workspace: Workspace): Promise<Logins> {
  const settings: Setting[] = [];
  const env: Record<string, string | undefined> = {};
  for (const [index, { remote, credentials = {}, wholeHost }] of logins.entries()) {
    if (!/^https?:/.test(remote.url)) continue;
    const scope = wholeHost ? new URL(remote.url).origin : remote.url;
    const { username, password } = remote.username || remote.password ? remote : withDefaultUser(credentials);
    for (const secret of secretsOf({ ...remote, username, password })) workspace.hide(secret);
    if (username || password) {
      // The helper is fixed text. The credentials travel in the environment, where other users cannot see them.
      const [user, word] = [`FAIRLEAD_GIT_USERNAME_${index}`, `FAIRLEAD_GIT_PASSWORD_${index}`];
      Object.assign(env, { [user]: username, [word]: password });
      const key = `credential.${scope}`;
      // An empty helper drops the user's own, which would store the password. A name alone may still need them.
      settings.push(password ? [`${key}.helper`, ""] : [`${key}.username`, username ?? ""]);
      settings.push([`${key}.helper`, `!f() { printf 'username=%s\\npassword=%s\\n' "$${user}" "$${word}"; }; f`]);
    }
    for (const [key, value] of await transportSettings(credentials, workspace)) {
      settings.push([`http.${scope}.${key}`, value]);
    }
  }
  return { settings, env };
}

/** Hosts that take a token as the password still want some name. */
function withDefaultUser({ username, password }: RepositoryCredentials) {
  return { username: username?.trim() || (password && "x-access-token"), password };
}

async function transportSettings(credentials: RepositoryCredentials, workspace: Workspace): Promise<Setting[]> {
  const { bearerToken, ca, tlsClientCert, tlsClientKey, insecure, proxy } = credentials;
  // The empty header drops the host's token, where a repository has credentials of its own.
  const settings: Setting[] = Object.keys(credentials).length > 0 ? [["extraHeader", ""]] : [];
  if (bearerToken) {
    workspace.hide(bearerToken);
    // Git would send the header on to wherever it is redirected.
    settings.push(["extraHeader", `Authorization: Bearer ${bearerToken.trim()}`], ["followRedirects", "false"]);
  }
  for (const [key, pem] of Object.entries({ sslCAInfo: ca, sslCert: tlsClientCert, sslKey: tlsClientKey })) {
    if (pem) settings.push([key, await workspace.writeSecret(pem)]);
  }
  if (insecure) settings.push(["sslVerify", "false"]);
  if (proxy) settings.push(["proxy", proxy]);
  return settings;
}

/** ssh finds the user's settings and keys whatever HOME is, so it is told to use these and no others. */
export async function sshLogins(logins: readonly Login[], workspace: Workspace): Promise<Environment> {
  const lines: string[] = [];
  for (const { remote, credentials: { sshPrivateKey, insecure } = {} } of logins.toReversed()) {
    const address = addressOf(remote.url);
    if (address?.scheme !== "ssh") continue;
    lines.push(`Host ${address.host.replace(/^\[|\]$/g, "")}`, `StrictHostKeyChecking ${insecure ? "no" : "yes"}`);
    if (insecure) lines.push("UserKnownHostsFile /dev/null");
    if (sshPrivateKey) lines.push(`IdentityFile "${await workspace.writeSecret(sshPrivateKey)}"`);
  }
  const known = new Set(logins.map(({ credentials }) => credentials?.sshKnownHosts ?? ""));
  lines.push(
    "Host *",
    `UserKnownHostsFile "${await workspace.writeSecret([...known].join("\n"))}"`,
    ...["StrictHostKeyChecking yes", "BatchMode yes", "IdentitiesOnly yes", "IdentityAgent none", "IdentityFile none"],
    ...["GSSAPIAuthentication no", "LogLevel ERROR"],
  );
  return {
    FAIRLEAD_SSH_CONFIG: await workspace.writeSecret(lines.join("\n")),
    GIT_SSH_COMMAND: 'ssh -F "$FAIRLEAD_SSH_CONFIG"',
    GIT_SSH_VARIANT: "ssh",
  };
}
