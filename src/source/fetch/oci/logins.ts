/** The user's login for a registry, from where `helm registry login` and `docker login` keep it. */
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { getFields, getText, parseJson } from "../../../core/json.ts";
import { MINUTE } from "../../../core/units.ts";
import type { RepositoryCredentials } from "../../source.ts";
import { DOCKER_HUB_HOSTS } from "../../url.ts";
import type { ProgramEnv } from "../../workspace/program.ts";

export interface RegistryLogin extends Pick<RepositoryCredentials, "username" | "password" | "bearerToken"> {
  /** An OAuth 2 refresh token, as Azure's registry gives. */
  readonly identityToken?: string;
}

/** The key of a registry's login in Docker's settings. Docker Hub's is not the name of its host. */
export function toLoginKey(host: string): string {
  return DOCKER_HUB_HOSTS.includes(host.toLowerCase()) ? "https://index.docker.io/v1/" : host;
}

export function hasLogin(login: RegistryLogin): boolean {
  return Boolean(login.username || login.password || login.bearerToken || login.identityToken);
}

/** The login for a host. As for Helm, its own wins over Docker's. */
export async function readUserLogin(host: string, env: ProgramEnv, signal?: AbortSignal): Promise<RegistryLogin> {
  const key = toLoginKey(host);
  for (const file of listConfigFiles(env)) {
    const config = await readConfig(file);
    const helper = getText(config, "credHelpers", key) || getText(config, "credsStore");
    const login = helper ? await askHelper(`docker-credential-${helper}`, key, env, signal) : findLogin(config, key);
    if (hasLogin(login)) return login;
  }
  return {};
}

function listConfigFiles(env: ProgramEnv): string[] {
  const home = env.HOME || homedir();
  const settings = env.XDG_CONFIG_HOME || join(home, process.platform === "darwin" ? "Library/Preferences" : ".config");
  return [
    env.HELM_REGISTRY_CONFIG || join(env.HELM_CONFIG_HOME || join(settings, "helm"), "registry", "config.json"),
    join(env.DOCKER_CONFIG || join(home, ".docker"), "config.json"),
  ];
}

async function readConfig(file: string): Promise<unknown> {
  const text = await readFile(file, "utf8").catch((error: NodeJS.ErrnoException) => {
    if (error.code === "ENOENT" || error.code === "ENOTDIR") return "";
    throw error;
  });
  // The parser's own message would quote the logins.
  const config = parseJson(text.trim() || "{}");
  if (config === undefined) throw new Error(`${file} is not valid JSON`);
  return config;
}

function findLogin(config: unknown, key: string): RegistryLogin {
  const auths = getFields(config, "auths");
  // Older programs wrote a URL in place of the host.
  const toHost = (name: string) => name.replace(/^https?:\/\/|\/.*/g, "");
  const entry = auths[key] ?? Object.entries(auths).find(([name]) => toLoginKey(toHost(name)) === key)?.[1];
  const pair = Buffer.from(getText(entry, "auth") ?? "", "base64").toString();
  const [, username = getText(entry, "username"), password = getText(entry, "password")] =
    /^([^:]*):(.*)/s.exec(pair) ?? [];
  return {
    username,
    password,
    bearerToken: getText(entry, "registrytoken"),
    identityToken: getText(entry, "identitytoken"),
  };
}

/** Asks a credential helper. What it prints may be secret, so no error repeats it. */
function askHelper(program: string, key: string, env: ProgramEnv, signal?: AbortSignal): Promise<RegistryLogin> {
  return new Promise((resolve, reject) => {
    const child = execFile(program, ["get"], { env, signal, timeout: MINUTE }, (error, stdout) => {
      if (error && stdout.includes("credentials not found")) return resolve({});
      if (error) return reject(new Error(`${program} ${error.code === "ENOENT" ? "is not on the PATH" : "failed"}`));
      const [username, secret] = ["Username", "Secret"].map((field) => getText(parseJson(stdout), field));
      resolve(username === "<token>" ? { identityToken: secret } : { username, password: secret });
    });
    child.stdin?.on("error", () => {}).end(key);
  });
}
