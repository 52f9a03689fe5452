/** Lets Helm reach chart repositories and registries, without a change to the user's own list or logins. */
import { join } from "node:path";
import { at, type Fields, isFields, listAt, textAt, toJson } from "../../../resource/json.ts";
import { parseYaml } from "../../parse.ts";
import { readText } from "../../text.ts";
import { kindOf } from "../place.ts";
import type { Environment, Exit } from "../program.ts";
import type { RepositoryCredentials } from "../source.ts";
import { type Remote, remoteOf, secretsOf } from "../url.ts";
import type { Workspace } from "../workspace.ts";

export interface Access {
  /** What each repository is called in `env`, by its URL without credentials. */
  readonly names: ReadonlyMap<string, string>;
  run(args: readonly string[]): Promise<Exit>;
}

type Login = Remote & RepositoryCredentials;

const LOOPBACK = /^oci:\/\/(?:localhost|127(?:\.\d+){3}|\[::1\])[:/]/;

/** `locations` are URLs, or `@name` and `alias:name` for repositories that the user has added to Helm. */
export async function accessTo(locations: readonly string[], workspace: Workspace, pass = false): Promise<Access> {
  const urls = [...new Set(locations)].filter((each) => /^(?:https?|oci):\/\//.test(each));
  const remotes = urls.map((url): Login => ({ ...workspace.tenant?.credentialsFor(url), ...remoteOf(url) }));
  for (const remote of remotes)
    for (const secret of [...secretsOf(remote), remote.bearerToken ?? ""]) workspace.hide(secret);
  const registries = remotes.filter(({ url }) => url.startsWith("oci:"));
  const needsList = !workspace.tenant && locations.some((each) => /^(?:https?:|@|alias:)/.test(each));
  const known = needsList ? await usersRepositories(workspace) : [];
  const entries = await Promise.all(
    remotes
      .filter((each) => !registries.includes(each))
      .map(async (each, index) => ({ ...entryFor(each, index, known, pass), ...(await tlsOf(each, workspace)) })),
  );
  const tlsFlags = await tlsFlagsFor(registries, workspace);
  // Helm takes a proxy only from its environment, so the first serves all.
  const proxy = remotes.find((each) => each.proxy)?.proxy;
  const aliased = known.filter(({ name }) => locations.some((each) => [`@${name}`, `alias:${name}`].includes(each)));
  const scratch = await workspace.scratch();
  const env: Environment = {
    HELM_REPOSITORY_CONFIG: join(scratch, await workspace.write(toJson({ repositories: [...entries, ...aliased] }))),
    HELM_REPOSITORY_CACHE: join(scratch, "indexes"),
    HELM_DEBUG: undefined,
    ...(proxy && { HTTP_PROXY: proxy, HTTPS_PROXY: proxy }),
    ...(await loginsFor(registries, workspace)),
  };
  return {
    names: new Map(entries.map(({ url, name }) => [url, name])),
    async run(args) {
      const attempt = (flags: readonly string[]) =>
        workspace.attempt(
          "helm",
          args.flatMap((arg) => (arg === "--" ? [...flags, arg] : arg)),
          { env },
        );
      const exit = await attempt(tlsFlags);
      // As with Docker, a registry on this machine may go without TLS.
      const mayBePlain = registries.length > 0 && registries.every(({ url }) => LOOPBACK.test(url));
      if (exit.ok || !mayBePlain || !exit.stderr.includes("HTTP response to HTTPS client")) return exit;
      return attempt(["--plain-http"]);
    },
  };
}

/** A repository that the user has added keeps its credentials and certificates. */
function entryFor({ url, username, password }: Remote, index: number, known: readonly Fields[], pass: boolean) {
  const trimmed = (text = "") => text.replace(/\/+$/, "");
  return {
    ...known.find((entry) => trimmed(textAt(entry, "url")) === trimmed(url)),
    ...((username || password) && { username, password }),
    ...(pass && { pass_credentials_all: true }),
    name: `repository-${index + 1}`,
    url,
  };
}

/** As fields of a repository's entry. */
async function tlsOf({ ca, tlsClientCert, tlsClientKey, insecure }: RepositoryCredentials, workspace: Workspace) {
  return {
    ...(ca && { caFile: await workspace.writeSecret(ca) }),
    ...(tlsClientCert && { certFile: await workspace.writeSecret(tlsClientCert) }),
    ...(tlsClientKey && { keyFile: await workspace.writeSecret(tlsClientKey) }),
    ...(insecure && { insecure_skip_tls_verify: true }),
  };
}

/** A command has one set of these for all its registries. */
async function tlsFlagsFor(registries: readonly Login[], workspace: Workspace): Promise<string[]> {
  const ca = registries.flatMap((each) => each.ca ?? []).join("\n");
  const { caFile, certFile, keyFile } = await tlsOf(
    { ...registries.find((each) => each.tlsClientCert), ca },
    workspace,
  );
  const files = Object.entries({ ca: caFile, cert: certFile, key: keyFile });
  return [
    ...files.flatMap(([name, file]) => (file ? `--${name}-file=${file}` : [])),
    ...(registries.some(({ insecure }) => insecure) ? ["--insecure-skip-tls-verify"] : []),
  ];
}

async function usersRepositories(workspace: Workspace): Promise<Fields[]> {
  const exit = await workspace.attempt("helm", ["env", "HELM_REPOSITORY_CONFIG"]);
  const file = workspace.outputOf(exit, "helm could not show its settings").trim();
  if ((await kindOf(file)) !== "file") return [];
  const entries = listAt(parseYaml(await readText(file), file)[0], "repositories").filter(isFields);
  for (const entry of entries) workspace.hide(String(at(entry, "password") ?? ""));
  return entries;
}

/** With no credentials in a URL, Helm uses those of `helm registry login`. */
async function loginsFor(registries: readonly Login[], workspace: Workspace): Promise<Environment> {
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
  return { HELM_REGISTRY_CONFIG: join(await workspace.scratch(), file) };
}
