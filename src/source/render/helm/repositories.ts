/** Lets Helm reach chart repositories and registries, without a change to the user's own list or logins. */
import { join } from "node:path";
import { at, type Fields, isFields, listAt, textAt, toJson } from "../../../resource/json.ts";
import { parseYaml } from "../../parse.ts";
import { readText } from "../../text.ts";
import { kindOf } from "../place.ts";
import type { Environment, Exit } from "../program.ts";
import { type Remote, remoteOf, secretsOf } from "../url.ts";
import type { Workspace } from "../workspace.ts";

export interface Access {
  /** What each repository is called in `env`, by its URL without credentials. */
  readonly names: ReadonlyMap<string, string>;
  run(args: readonly string[]): Promise<Exit>;
}

const LOOPBACK = /^oci:\/\/(?:localhost|127(?:\.\d+){3}|\[::1\])[:/]/;

/** `locations` are URLs, or `@name` and `alias:name` for repositories that the user has added to Helm. */
export async function accessTo(locations: readonly string[], workspace: Workspace, pass = false): Promise<Access> {
  const remotes = [...new Set(locations)].filter((each) => /^(?:https?|oci):\/\//.test(each)).map(remoteOf);
  for (const secret of remotes.flatMap(secretsOf)) workspace.hide(secret);
  const registries = remotes.filter(({ url }) => url.startsWith("oci:"));
  const needsList = locations.some((each) => /^(?:https?:|@|alias:)/.test(each));
  const known = needsList ? await usersRepositories(workspace) : [];
  const entries = remotes
    .filter((each) => !registries.includes(each))
    .map((each, index) => entryFor(each, index, known, pass));
  const aliased = known.filter(({ name }) => locations.some((each) => [`@${name}`, `alias:${name}`].includes(each)));
  const scratch = await workspace.scratch();
  const env: Environment = {
    HELM_REPOSITORY_CONFIG: join(scratch, await workspace.write(toJson({ repositories: [...entries, ...aliased] }))),
    HELM_REPOSITORY_CACHE: join(scratch, "indexes"),
    HELM_DEBUG: undefined,
    ...(await loginsFor(registries, workspace)),
  };
  return {
    names: new Map(entries.map(({ url, name }) => [url, name])),
    async run([command = "", ...args]) {
      const exit = await workspace.attempt("helm", [command, ...args], { env });
      // As with Docker, a registry on this machine may go without TLS.
      const mayBePlain = registries.length > 0 && registries.every(({ url }) => LOOPBACK.test(url));
      if (exit.ok || !mayBePlain || !exit.stderr.includes("HTTP response to HTTPS client")) return exit;
      const end = args.indexOf("--");
      return workspace.attempt("helm", [command, ...args.toSpliced(end, 0, "--plain-http")], { env });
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

async function usersRepositories(workspace: Workspace): Promise<Fields[]> {
  const exit = await workspace.attempt("helm", ["env", "HELM_REPOSITORY_CONFIG"]);
  const file = workspace.outputOf(exit, "helm could not show its settings").trim();
  if ((await kindOf(file)) !== "file") return [];
  const entries = listAt(parseYaml(await readText(file), file)[0], "repositories").filter(isFields);
  for (const entry of entries) workspace.hide(String(at(entry, "password") ?? ""));
  return entries;
}

/** With no credentials in a URL, Helm uses those of `helm registry login`. */
async function loginsFor(registries: readonly Remote[], workspace: Workspace): Promise<Environment> {
  const logins = registries
    .filter(({ username, password }) => username || password)
    .map(({ url, username = "", password = "" }) => [
      new URL(url).host,
      { auth: Buffer.from(`${username}:${password}`).toString("base64") },
    ]);
  if (logins.length === 0) return {};
  const file = await workspace.write(toJson({ auths: Object.fromEntries(logins) }));
  return { HELM_REGISTRY_CONFIG: join(await workspace.scratch(), file) };
}
