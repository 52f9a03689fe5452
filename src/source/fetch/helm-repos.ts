/** Gives Helm the logins, certificates and proxies of some repositories, without a change to the user's own. */

import { join } from "node:path";
import { type Fields, getIn, getList, getText, isFields, toDigest, toJson } from "../../core/json.ts";
import { parseYaml } from "../parse/manifests.ts";
import { readText } from "../parse/text.ts";
import type { RepositoryCredentials } from "../source.ts";
import {
  getUrlSecrets,
  isLoopbackRegistry,
  parseAlias,
  parseRemoteUrl,
  trimSlashes,
  withoutCredentials,
} from "../url.ts";
import type { ProgramEnv, ProgramExit } from "../workspace/program.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { toLoginKey } from "./oci/logins.ts";
import { toProxyEnv } from "./proxy.ts";
import { readPathType } from "./source-dir.ts";

/** A chart repository or a registry. */
export interface HelmRemote {
  /** A URL, or `@name` or `alias:name` for a repository that the user has added to Helm. */
  readonly location: string;
  /** The name by which a chart refers to this URL. */
  readonly alias?: string;
  readonly credentials?: RepositoryCredentials;
}

type HelmLogin = RepositoryCredentials & { readonly url: string; readonly alias?: string };

const isRegistry = ({ url }: HelmLogin): boolean => url.startsWith("oci:");

function toLogins(remotes: readonly HelmRemote[]): HelmLogin[] {
  const logins = remotes
    .filter(({ location }) => /^(?:https?|oci):\/\//.test(location))
    .map(({ location, alias, credentials }) => ({
      ...credentials,
      ...parseRemoteUrl(location),
      // Helm puts an alias's URL into the digest of a lock, so it keeps its spelling.
      ...(alias !== undefined && { alias, url: withoutCredentials(location) }),
    }));
  return [...new Map(logins.map((login) => [toDigest(login), login])).values()];
}

/** The keys under which Helm looks for a registry's login. */
function toLoginKeys(url: string): string[] {
  const host = new URL(url).host;
  return [...new Set([toLoginKey(host), host])];
}

/**
 * Whether one run of Helm can reach all of these, each with only what is its own. A run has one proxy, one set of TLS
 * flags for all registries, one login for each registry's host, and one name for each repository but no registry.
 */
export function canShareRun(remotes: readonly HelmRemote[]): boolean {
  const logins = toLogins(remotes);
  const registries = logins.filter(isRegistry);
  const named = logins.filter(({ alias }) => alias);
  const hostOf = ({ url }: HelmLogin) => toLoginKeys(url)[0]?.toLowerCase().replace(/:443$/, "");
  const tlsOf = ({ url, ca, tlsClientCert, insecure, plainHttp }: HelmLogin) => [
    ca,
    tlsClientCert,
    insecure,
    plainHttp,
    isLoopbackRegistry(url),
  ];
  return (
    !named.some(isRegistry) &&
    agreeOn(
      named,
      ({ alias }) => alias,
      ({ url }) => trimSlashes(url),
    ) &&
    agreeOn(logins, toProxyEnv) &&
    agreeOn(registries, tlsOf) &&
    agreeOn(registries, toRegistryAuth, hostOf)
  );
}

type LoginField = (login: HelmLogin) => unknown;

/** Whether the logins of each group have the same value. By default they are all one group. */
function agreeOn(logins: readonly HelmLogin[], read: LoginField, groupOf: LoginField = () => ""): boolean {
  const count = (pick: LoginField) => new Set(logins.map((login) => toDigest([pick(login)]))).size;
  return count((login) => [groupOf(login), read(login)]) === count(groupOf);
}

interface HelmRepos {
  readonly names: ReadonlyMap<string, string>;
  run(command: readonly string[]): Promise<ProgramExit>;
}

/** Prepares Helm to reach repositories and registries that can share a run. */
export async function openHelmRepos(
  remotes: readonly HelmRemote[],
  workspace: Workspace,
  passCredentials = false,
): Promise<HelmRepos> {
  const logins = toLogins(remotes);
  for (const login of logins)
    for (const secret of [...getUrlSecrets(login), login.bearerToken ?? ""]) workspace.hide(secret);
  const registries = logins.filter(isRegistry);
  const listed = logins.filter((each) => !isRegistry(each));
  const aliases = remotes.flatMap(({ location }) => parseAlias(location) ?? []);
  const known = !workspace.tenant && listed.length + aliases.length > 0 ? await readUserRepos(workspace) : [];
  const aliased = known.filter(({ name }) => aliases.includes(String(name)));
  const repositories = dropRepeats(listed, aliased);
  const entries = await Promise.all(
    repositories.map(async ({ url, alias, username, password, ...tls }, index) => ({
      // A repository that the user has added keeps its credentials and certificates.
      ...known.find((entry) => trimSlashes(getText(entry, "url")) === trimSlashes(url)),
      ...((username || password) && { username, password }),
      ...(passCredentials && { pass_credentials_all: true }),
      ...(await writeTlsFiles(tls, workspace)),
      name: alias ?? `fairlead-repository-${index + 1}`,
      url,
    })),
  );
  const tlsFlags = await prepareTlsFlags(registries[0] ?? {}, workspace);
  const scratch = await workspace.ensureScratch();
  const env: ProgramEnv = {
    HELM_REPOSITORY_CONFIG: join(scratch, await workspace.write(toJson({ repositories: [...entries, ...aliased] }))),
    HELM_REPOSITORY_CACHE: join(scratch, "indexes"),
    HELM_DEBUG: undefined,
    ...toProxyEnv(logins[0] ?? {}),
    ...(await writeRegistryLogins(registries, workspace)),
  };
  return {
    /** What Helm calls each repository, by its URL without credentials. */
    names: new Map(entries.map(({ url, name }) => [url, name])),
    async run(command: readonly string[]): Promise<ProgramExit> {
      const attempt = (flags: readonly string[]) => {
        const args = command.flatMap((arg) => (arg === "--" ? [...flags, arg] : arg));
        return workspace.run("helm", args, { env });
      };
      const exit = await attempt(tlsFlags);
      // As with Docker, a registry on this machine may go without TLS.
      const mayBePlain = registries.length > 0 && registries.every(({ url }) => isLoopbackRegistry(url));
      if (exit.ok || !mayBePlain || !exit.stderr.includes("HTTP response to HTTPS client")) return exit;
      return attempt(["--plain-http"]);
    },
  };
}

/** One login for each URL that `taken` lacks, by its alias if it has one. Helm fetches one index for a URL. */
function dropRepeats(logins: readonly HelmLogin[], taken: readonly Fields[]): HelmLogin[] {
  const ordered = [...logins.filter(({ alias }) => !alias), ...logins.filter(({ alias }) => alias)];
  const byUrl = new Map(ordered.map((login) => [trimSlashes(login.url), login]));
  for (const entry of taken) byUrl.delete(trimSlashes(getText(entry, "url")));
  return [...byUrl.values()];
}

/** Writes a repository's certificates to files, and gives the fields of its entry that name them. */
async function writeTlsFiles(credentials: RepositoryCredentials, workspace: Workspace) {
  const { ca, tlsClientCert, tlsClientKey, insecure } = credentials;
  return {
    ...(ca && { caFile: await workspace.writeSecret(ca) }),
    ...(tlsClientCert && { certFile: await workspace.writeSecret(tlsClientCert) }),
    ...(tlsClientKey && { keyFile: await workspace.writeSecret(tlsClientKey) }),
    ...(insecure && { insecure_skip_tls_verify: true }),
  };
}

/** Helm's TLS flags for a registry. */
async function prepareTlsFlags(registry: RepositoryCredentials, workspace: Workspace): Promise<string[]> {
  if (registry.plainHttp) return ["--plain-http"];
  const { caFile, certFile, keyFile } = await writeTlsFiles(registry, workspace);
  const files = Object.entries({ ca: caFile, cert: certFile, key: keyFile });
  return [
    ...files.flatMap(([name, file]) => (file ? `--${name}-file=${file}` : [])),
    ...(registry.insecure ? ["--insecure-skip-tls-verify"] : []),
  ];
}

async function readUserRepos(workspace: Workspace): Promise<Fields[]> {
  const exit = await workspace.run("helm", ["env", "HELM_REPOSITORY_CONFIG"]);
  const file = workspace.requireOutput(exit, "helm could not show its settings").trim();
  if ((await readPathType(file)) !== "file") return [];
  const entries = getList(parseYaml(await readText(file), file)[0], "repositories").filter(isFields);
  for (const entry of entries) workspace.hide(String(getIn(entry, "password") ?? ""));
  return entries;
}

/** A login as Docker's settings hold it. */
function toRegistryAuth({ username = "", password = "", bearerToken }: HelmLogin): Fields | undefined {
  if (username || password) return { auth: Buffer.from(`${username}:${password}`).toString("base64") };
  return bearerToken ? { registrytoken: bearerToken } : undefined;
}

/** Writes registries' logins to a file for Helm. With none in a URL, Helm uses those of `helm registry login`. */
async function writeRegistryLogins(registries: readonly HelmLogin[], workspace: Workspace): Promise<ProgramEnv> {
  const auths = registries.flatMap((registry) => {
    const auth = toRegistryAuth(registry);
    return auth ? toLoginKeys(registry.url).map((key) => [key, auth]) : [];
  });
  if (auths.length === 0) return {};
  const file = await workspace.write(toJson({ auths: Object.fromEntries(auths) }));
  return { HELM_REGISTRY_CONFIG: join(await workspace.ensureScratch(), file) };
}
