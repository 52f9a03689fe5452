/** A real Gitea on loopback, which is a Git host, an OCI registry and an OpenID provider. */
import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chown, copyFile, link, mkdtemp, rm, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { vi } from "vitest";
import { findProgram } from "./programs.ts";

export interface Gitea {
  /** Its address and port. It speaks plain HTTP. */
  readonly host: string;
  /** The login of its administrator. */
  readonly username: string;
  readonly password: string;
  /** Calls its API as the administrator, with a path under `/api/v1`. */
  api(method: string, path: string, body?: object): Promise<unknown>;
  /** Ends it, and removes its files. */
  stop(): Promise<void>;
}

const LOGIN = { username: "tester", password: "gitea-hunter2" };
/** Gitea does not run as root, so root starts it as nobody. */
const USER = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;

export interface GiteaOptions {
  /** Whether it makes jobs of a repository's workflows. */
  readonly actions?: boolean;
  /** The most items that its API gives in one page. */
  readonly pageSize?: number;
  /** Whether it signs ID tokens with RS256. Making the key slows its start. */
  readonly openID?: boolean;
}

function formatConfig(
  folder: string,
  port: number,
  { actions = false, pageSize = 50, openID = false }: GiteaOptions,
): string {
  return `[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = ${folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
JWT_SIGNING_ALGORITHM = ${openID ? "RS256" : "HS256"}
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = ${actions}
[api]
MAX_RESPONSE_ITEMS = ${pageSize}
[webhook]
ALLOWED_HOST_LIST = loopback
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
`;
}

async function findFreePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** Starts a Gitea with one user and nothing else. It takes some seconds, so a file's tests should share one. */
export async function startGitea(settings: GiteaOptions = {}): Promise<Gitea> {
  const installed = await findProgram("gitea");
  const folder = await mkdtemp(join(tmpdir(), "fairlead-gitea-"));
  const remove = () => rm(folder, { recursive: true, force: true, maxRetries: 3 });
  const [program, config, port] = [join(folder, "gitea"), join(folder, "app.ini"), await findFreePort()];
  const options = { ...USER, cwd: folder, env: { PATH: process.env.PATH, HOME: folder } };
  const flags = ["--work-path", folder, "--config", config];
  try {
    // Another user cannot reach root's cache.
    await link(installed, program).catch(() => copyFile(installed, program));
    await writeFile(config, formatConfig(folder, port, settings));
    if (USER) for (const path of [folder, config]) await chown(path, USER.uid, USER.gid);
    const run = (...args: string[]) => promisify(execFile)(program, [...flags, ...args], options);
    await run("migrate");
    const login = ["--username", LOGIN.username, "--password", LOGIN.password, "--email", "tester@example.invalid"];
    await run("admin", "user", "create", "--admin", "--must-change-password=false", ...login);
  } catch (error) {
    await remove();
    throw error;
  }
  const child = spawn(program, [...flags, "web"], options);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  const ended = once(child, "close");
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  const stop = async () => {
    process.off("exit", kill);
    kill();
    await ended;
    await remove();
  };
  const host = `127.0.0.1:${port}`;
  while (!(await fetch(`http://${host}/api/healthz`).catch(() => undefined))?.ok) {
    if (child.exitCode !== null || child.signalCode !== null) {
      await stop();
      throw new Error(`Gitea has ended:\n${output}`);
    }
    await setTimeout(100);
  }
  return { host, ...LOGIN, api: (...call) => callApi(host, ...call), stop };
}

async function callApi(host: string, method: string, path: string, body?: object): Promise<unknown> {
  const authorization = `Basic ${btoa(`${LOGIN.username}:${LOGIN.password}`)}`;
  const headers = { authorization, "content-type": "application/json" };
  const answer = await fetch(`http://${host}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
  const text = await answer.text();
  if (!answer.ok) throw new Error(`Gitea answered ${method} ${path} with ${answer.status}: ${text}`);
  return text ? JSON.parse(text) : undefined;
}

/** Makes a user who is no administrator, with the administrator's password. */
export async function createGiteaUser(gitea: Gitea, username: string): Promise<void> {
  const login = { username, password: gitea.password, email: `${username}@example.invalid` };
  await gitea.api("POST", "/admin/users", { ...login, must_change_password: false });
}

/** Makes a team in an organization, with this user in it. The user's `groups` claim then has `ORGANIZATION:TEAM`. */
export async function addGiteaTeamMember(
  gitea: Gitea,
  organization: string,
  team: string,
  username: string,
): Promise<void> {
  const created = await gitea.api("POST", `/orgs/${organization}/teams`, {
    name: team,
    permission: "read",
    units: ["repo.code"],
  });
  await gitea.api("PUT", `/teams/${(created as { id: number }).id}/members/${username}`);
}

/** Registers an OAuth2 application, and gives what `oidc.config` needs of it. */
export async function createGiteaOAuthClient(gitea: Gitea, redirectURI: string) {
  const application = { name: randomUUID(), redirect_uris: [redirectURI], confidential_client: true };
  const created = (await gitea.api("POST", "/user/applications/oauth2", application)) as Record<string, string>;
  const discovery = await (await fetch(`http://${gitea.host}/.well-known/openid-configuration`)).json();
  return { issuer: discovery.issuer as string, clientID: created.client_id, clientSecret: created.client_secret };
}

/** Makes an access token of a user's, with these scopes. */
export async function createGiteaToken(gitea: Gitea, username: string, scopes: readonly string[]): Promise<string> {
  const token = await gitea.api("POST", `/users/${username}/tokens`, { name: randomUUID(), scopes });
  return (token as { sha1: string }).sha1;
}

/** What Gitea tells a runner of a job: the `github` context of its workflow, with the job's own token. */
export interface GiteaJob {
  readonly token: string;
  readonly event: object;
  readonly [name: string]: unknown;
}

/** Registers as a runner with the label `ubuntu-latest`, and takes the next job as soon as there is one. */
export async function takeGiteaJob(gitea: Gitea): Promise<GiteaJob> {
  const call = async (method: string, body: object, login = {}) => {
    const url = `http://${gitea.host}/api/actions/runner.v1.RunnerService/${method}`;
    const headers = { ...login, "content-type": "application/json" };
    const answer = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) });
    if (!answer.ok) throw new Error(`Gitea answered ${method} with ${answer.status}: ${await answer.text()}`);
    return answer.json();
  };
  const { token } = (await gitea.api("POST", "/admin/actions/runners/registration-token")) as { token: string };
  const { runner } = await call("Register", { name: "test", token, labels: ["ubuntu-latest"] });
  const login = { "x-runner-uuid": runner.uuid, "x-runner-token": runner.token };
  return vi.waitUntil(async () => (await call("FetchTask", {}, login)).task?.context, { timeout: 25_000 });
}
