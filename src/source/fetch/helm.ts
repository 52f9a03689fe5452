/** Pulls charts from repositories and registries, without a change to the user's own list or logins. */

import { mkdtemp, readdir } from "node:fs/promises";
import { join, sep } from "node:path";
import { FairleadError } from "../../core/errors.ts";
import { type Fields, getIn, getList, getText, isFields, toJson } from "../../core/json.ts";
import { parseYaml } from "../parse/manifests.ts";
import { readText } from "../parse/text.ts";
import type { RepositoryCredentials, Source } from "../source.ts";
import { getUrlSecrets, parseRemoteUrl, type RemoteUrl } from "../url.ts";
import type { ProgramEnv, ProgramExit } from "../workspace/program.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { readPathType, type SourceDir } from "./source-dir.ts";

/** The version in a folder's Chart.yaml. Undefined if this is not a chart's folder. */
export async function readChartVersion(folder: string): Promise<string | undefined> {
  const file = join(folder, "Chart.yaml");
  if (!(await readPathType(file))) return undefined;
  return String(getIn(parseYaml(await readText(file), file)[0], "version"));
}

type HelmLogin = RemoteUrl & RepositoryCredentials;

const trimSlashes = (url = ""): string => url.replace(/\/+$/, "");

const LOOPBACK = /^oci:\/\/(?:localhost|127(?:\.\d+){3}|\[::1\])[:/]/;

/**
 * Prepares Helm to reach some repositories and registries. `locations` are URLs, or `@name` and `alias:name` for
 * repositories that the user has added to Helm.
 */
export async function openHelmRepos(locations: readonly string[], workspace: Workspace, passCredentials = false) {
  const urls = [...new Set(locations)].filter((each) => /^(?:https?|oci):\/\//.test(each));
  const remotes = urls.map((url): HelmLogin => ({ ...workspace.tenant?.credentialsFor(url), ...parseRemoteUrl(url) }));
  for (const remote of remotes)
    for (const secret of [...getUrlSecrets(remote), remote.bearerToken ?? ""]) workspace.hide(secret);
  const registries = remotes.filter(({ url }) => url.startsWith("oci:"));
  const needsList = !workspace.tenant && locations.some((each) => /^(?:https?:|@|alias:)/.test(each));
  const known = needsList ? await readUserRepos(workspace) : [];
  const repositories = remotes.filter((each) => !registries.includes(each));
  const entries = await Promise.all(
    repositories.map(async ({ url, username, password, ...tls }, index) => ({
      // A repository that the user has added keeps its credentials and certificates.
      ...known.find((entry) => trimSlashes(getText(entry, "url")) === trimSlashes(url)),
      ...((username || password) && { username, password }),
      ...(passCredentials && { pass_credentials_all: true }),
      ...(await writeTlsFiles(tls, workspace)),
      name: `repository-${index + 1}`,
      url,
    })),
  );
  const tlsFlags = await prepareTlsFlags(registries, workspace);
  // Helm takes a proxy only from its environment, so the first serves all.
  const proxy = remotes.find((each) => each.proxy)?.proxy;
  const aliased = known.filter(({ name }) => locations.some((each) => [`@${name}`, `alias:${name}`].includes(each)));
  const scratch = await workspace.ensureScratch();
  const env: ProgramEnv = {
    HELM_REPOSITORY_CONFIG: join(scratch, await workspace.write(toJson({ repositories: [...entries, ...aliased] }))),
    HELM_REPOSITORY_CACHE: join(scratch, "indexes"),
    HELM_DEBUG: undefined,
    ...(proxy && { HTTP_PROXY: proxy, HTTPS_PROXY: proxy }),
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
      const mayBePlain = registries.length > 0 && registries.every(({ url }) => LOOPBACK.test(url));
      if (exit.ok || !mayBePlain || !exit.stderr.includes("HTTP response to HTTPS client")) return exit;
      return attempt(["--plain-http"]);
    },
  };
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

/** Helm's TLS flags for registries. A command has one set of these for all its registries. */
async function prepareTlsFlags(registries: readonly HelmLogin[], workspace: Workspace): Promise<string[]> {
  const ca = registries.flatMap((each) => each.ca ?? []).join("\n");
  const withClientCert = registries.find((each) => each.tlsClientCert);
  const { caFile, certFile, keyFile } = await writeTlsFiles({ ...withClientCert, ca }, workspace);
  const files = Object.entries({ ca: caFile, cert: certFile, key: keyFile });
  return [
    ...files.flatMap(([name, file]) => (file ? `--${name}-file=${file}` : [])),
    ...(registries.some(({ insecure }) => insecure) ? ["--insecure-skip-tls-verify"] : []),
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

/** Writes registries' logins to a file for Helm. With none in a URL, Helm uses those of `helm registry login`. */
async function writeRegistryLogins(registries: readonly HelmLogin[], workspace: Workspace): Promise<ProgramEnv> {
  const logins = registries
    .filter(({ username, password, bearerToken }) => username || password || bearerToken)
    .map(({ url, username = "", password = "", bearerToken }) => [
      new URL(url).host,
      username || password
        ? { auth: Buffer.from(`${username}:${password}`).toString("base64") }
        : { registrytoken: bearerToken },
    ]);
  if (logins.length === 0) return {};
  const file = await workspace.write(toJson({ auths: Object.fromEntries(logins) }));
  return { HELM_REGISTRY_CONFIG: join(await workspace.ensureScratch(), file) };
}

const CHART_NAME = /^\w[\w.+-]*(?:\/\w[\w.+-]*)*$/;

/** Unpacks a chart from a repository, a registry or a URL of its own into an empty folder, by default a scratch one. */
export async function pullChart(
  source: Source & { readonly repoURL: string },
  workspace: Workspace,
  into?: string,
): Promise<Required<SourceDir>> {
  const { chart, targetRevision: version } = source;
  const location = toChartUrl(source);
  const { url } = parseRemoteUrl(location);
  const isRepository = Boolean(chart) && !url.startsWith("oci:");
  const address = chart ? `${trimSlashes(url)}/${chart}` : url;
  const failure = `helm could not fetch ${chart ? `${chart} from ${url}` : url}`;
  const locations = chart || url.startsWith("oci:") ? [location] : [];
  const access = await openHelmRepos(locations, workspace, source.helm?.passCredentials);
  if (isRepository) {
    const { ok, stdout, stderr } = await access.run(["repo", "update"]);
    // It gives the cause on standard output.
    workspace.requireOutput({ ok, stdout, stderr: `${stdout.replace(/^Hang tight.*/, "")}${stderr}` }, failure);
  }
  const folder = into ?? (await mkdtemp(join(await workspace.ensureScratch(), "chart-")));
  workspace.alias(folder + sep, "");
  const reference = isRepository ? `${access.names.get(url)}/${chart}` : address;
  const flags = ["--untar", `--untardir=${folder}`, ...(version && version !== "HEAD" ? [`--version=${version}`] : [])];
  workspace.requireOutput(await access.run(["pull", ...flags, "--", reference]), failure);
  for (const name of await readdir(folder)) {
    const path = join(folder, name);
    const revision = await readChartVersion(path);
    if (revision) return { root: folder, path, revision };
  }
  throw new FairleadError("input", `${address} holds no chart.`);
}

/** The checked URL of a chart's repository or package. Argo CD writes a registry with no scheme. */
function toChartUrl({ repoURL, chart, path }: Source & { readonly repoURL: string }): string {
  const location = repoURL.includes("://") ? repoURL : `oci://${repoURL}`;
  const refuse = (why: string) => new FairleadError("input", why);
  if (!/^(?:https?|oci):\/\//.test(location))
    throw refuse("A chart's URL must start with https://, http:// or oci://.");
  if (chart && !CHART_NAME.test(chart)) throw refuse(`${JSON.stringify(chart)} is not the name of a chart.`);
  if (!chart && path && path !== ".") throw refuse("A path cannot go with a chart's URL.");
  const { username, password } = parseRemoteUrl(location);
  if (!chart && location.startsWith("http") && (username || password)) {
    throw refuse("A packaged chart's URL cannot hold credentials. Name its repository and the chart instead.");
  }
  return location;
}
