/** Runs git so that it asks nothing and speaks only ordinary protocols. Each credential goes only to the host or repository that it is for. */

import type { RepositoryCredentials } from "../../source.ts";
import { getUrlSecrets, parseRepoAddress, type RemoteUrl } from "../../url.ts";
import type { ProgramEnv, ProgramExit } from "../../workspace/program.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import { selectProxy, toProxyEnv } from "../proxy.ts";
import { ensureAppToken, forgetAppToken, hasGitHubApp } from "./github-app.ts";
import { isLocalRemote, parseGitRemote } from "./refs.ts";

export type GitSetting = readonly [key: string, value: string];

export interface GitLogin {
  readonly remote: RemoteUrl;
  readonly credentials?: RepositoryCredentials;
  /** Whether it serves the host's other repositories too, as submodules and bases need. */
  readonly wholeHost: boolean;
}

const TOKEN_USER = "x-access-token";

/** The settings with which git logs in over HTTP. For one repository, a later login wins over an earlier. */
async function prepareHttpLogins(logins: readonly GitLogin[], workspace: Workspace) {
  const settings: GitSetting[] = [];
  const env: Record<string, string | undefined> = {};
  for (const [index, { remote, credentials = {}, wholeHost }] of logins.entries()) {
    if (!/^https?:/.test(remote.url)) continue;
    const scope = wholeHost ? new URL(remote.url).origin : remote.url;
    const { username, password } = await resolveLogin(remote, credentials, workspace);
    for (const secret of getUrlSecrets({ ...remote, username, password })) workspace.hide(secret);
    if (username || password) {
      // The helper is fixed text. The credentials travel in the environment, where other users cannot see them.
      const [user, word] = [`FAIRLEAD_GIT_USERNAME_${index}`, `FAIRLEAD_GIT_PASSWORD_${index}`];
      Object.assign(env, { [user]: username, [word]: password });
      const key = `credential.${scope}`;
      // An empty helper drops the user's own, which would store the password. A name alone may still need them.
      settings.push(password ? [`${key}.helper`, ""] : [`${key}.username`, username ?? ""]);
      settings.push([`${key}.helper`, `!f() { printf 'username=%s\\npassword=%s\\n' "$${user}" "$${word}"; }; f`]);
    }
    const transport = await prepareTransport(remote.url, { ...credentials, username, password }, workspace);
    // The empty header drops the host's token, where a repository has credentials of its own.
    if (Object.keys(credentials).length > 0) transport.unshift(["extraHeader", ""]);
    for (const [key, value] of transport) settings.push([`http.${scope}.${key}`, value]);
  }
  return { settings, env };
}

/** The name and password for a repository: those in its URL, or else a GitHub App's token, or else its Secret's. */
async function resolveLogin(remote: RemoteUrl, credentials: RepositoryCredentials, workspace: Workspace) {
  if (remote.username || remote.password) return remote;
  if (hasGitHubApp(credentials)) {
    return {
      username: TOKEN_USER,
      password: await ensureAppToken(remote.url, credentials, { env: workspace.env, signal: workspace.context.signal }),
    };
  }
  const { username, password } = credentials;
  // Hosts that take a token as the password still want some name.
  return { username: username?.trim() || (password && TOKEN_USER), password };
}

/** The value of an `Authorization` header that is sent without being asked for. */
function toAuthorization({ username = "", password, bearerToken, forceHttpBasicAuth }: RepositoryCredentials) {
  if (password && forceHttpBasicAuth)
    return ["Basic", Buffer.from(`${username}:${password}`).toString("base64")] as const;
  return bearerToken ? (["Bearer", bearerToken.trim()] as const) : undefined;
}

async function prepareTransport(url: string, credentials: RepositoryCredentials, workspace: Workspace) {
  const { ca, tlsClientCert, tlsClientKey, insecure, proxy } = credentials;
  const settings: GitSetting[] = [];
  const [scheme, token] = toAuthorization(credentials) ?? [];
  if (token) {
    workspace.hide(token);
    // Git would send the header on to wherever it is redirected.
    settings.push(["extraHeader", `Authorization: ${scheme} ${token}`], ["followRedirects", "false"]);
  }
  for (const [key, pem] of Object.entries({ sslCAInfo: ca, sslCert: tlsClientCert, sslKey: tlsClientKey })) {
    if (pem) settings.push([key, await workspace.writeSecret(pem)]);
  }
  if (insecure) settings.push(["sslVerify", "false"]);
  // To git, an empty proxy is none.
  if (proxy) settings.push(["proxy", selectProxy(credentials, new URL(url)) ?? ""]);
  return settings;
}

/** The environment for SSH logins. ssh finds the user's settings and keys whatever HOME is, so it gets only these. */
async function prepareSshLogins(logins: readonly GitLogin[], workspace: Workspace): Promise<ProgramEnv> {
  const lines: string[] = [];
  for (const { remote, credentials: { sshPrivateKey, insecure } = {} } of logins.toReversed()) {
    const address = parseRepoAddress(remote.url);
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

/** The variables that would turn git on another repository. Git sets them for its hooks, which may run Fairlead. */
const OUTER_REPOSITORY = [
  "GIT_DIR",
  "GIT_WORK_TREE",
  "GIT_INDEX_FILE",
  "GIT_COMMON_DIR",
  "GIT_NAMESPACE",
  "GIT_OBJECT_DIRECTORY",
  "GIT_ALTERNATE_OBJECT_DIRECTORIES",
  "GIT_QUARANTINE_PATH",
];

const SETTINGS: readonly GitSetting[] = [
  ["core.hooksPath", "/dev/null"],
  ["core.autocrlf", "false"],
  ["core.fsmonitor", "false"],
  // Either would go on in the background, in a folder that is about to go.
  ["gc.auto", "0"],
  ["maintenance.auto", "false"],
];

/** The variables that git needs on top of the workspace's. `local` lets it read repositories on this machine. */
export async function prepareGitEnv(
  workspace: Workspace,
  logins: readonly GitLogin[],
  local: boolean,
  extra: readonly GitSetting[] = [],
): Promise<NodeJS.ProcessEnv> {
  const { tenant } = workspace;
  const base = tenant ? {} : workspace.env;
  const first = Number(base.GIT_CONFIG_COUNT) || 0;
  const http = await prepareHttpLogins(logins, workspace);
  const settings = [...SETTINGS, ...http.settings, ...extra];
  return {
    ...Object.fromEntries(OUTER_REPOSITORY.map((name) => [name, undefined])),
    ...Object.fromEntries(
      settings.flatMap(([key, value], index) => [
        [`GIT_CONFIG_KEY_${first + index}`, key],
        [`GIT_CONFIG_VALUE_${first + index}`, value],
      ]),
    ),
    GIT_CONFIG_COUNT: String(first + settings.length),
    GIT_ALLOW_PROTOCOL: `https:http:ssh:git${(tenant?.allowLocalRepos ?? local) ? ":file" : ""}`,
    GIT_TERMINAL_PROMPT: "0",
    GIT_ASKPASS: "",
    SSH_ASKPASS_REQUIRE: "never",
    GCM_INTERACTIVE: "never",
    GIT_HTTP_LOW_SPEED_LIMIT: base.GIT_HTTP_LOW_SPEED_LIMIT ?? "1",
    GIT_HTTP_LOW_SPEED_TIME: base.GIT_HTTP_LOW_SPEED_TIME ?? "60",
    // As in Argo CD, the source's proxy also serves submodules and bases on other hosts.
    ...toProxyEnv(logins.find(({ wholeHost }) => wholeHost)?.credentials ?? {}),
    ...http.env,
    ...(tenant && (await prepareSshLogins(logins, workspace))),
  };
}

/** Runs `git` with the credentials of one repository. */
export interface GitClient {
  readonly url: string;
  readonly enableLfs: boolean;
  attempt(args: readonly string[], cwd?: string): Promise<ProgramExit>;
  run(args: readonly string[], cwd?: string): Promise<string>;
}

/** Opens a client. `extraEnv` is added to the environment of each of its calls. */
export async function openGit(repoURL: string, workspace: Workspace, extraEnv: ProgramEnv = {}): Promise<GitClient> {
  const remote = parseGitRemote(repoURL);
  const login = { remote, credentials: workspace.tenant?.credentialsFor(repoURL), wholeHost: true };
  // Whether files in LFS are fetched is decided here, and not by the filters that the user happens to have.
  const env = {
    ...(await prepareGitEnv(workspace, [login], isLocalRemote(remote))),
    GIT_LFS_SKIP_SMUDGE: "1",
    ...extraEnv,
  };
  const attempt: GitClient["attempt"] = async (args, cwd) => {
    const exit = await workspace.run("git", args, { cwd, env });
    const isTurnedDown = !exit.ok && exit.stderr.includes("Authentication failed");
    if (isTurnedDown && hasGitHubApp(login.credentials)) forgetAppToken(remote.url, login.credentials);
    return exit;
  };
  return {
    url: remote.url,
    enableLfs: login.credentials?.enableLfs ?? false,
    attempt,
    run: async (args, cwd) => workspace.requireOutput(await attempt(args, cwd), `git could not fetch ${remote.url}`),
  };
}
