/** Pulls a chart from a repository, a registry or a URL of its own. */

import { mkdtemp, readdir } from "node:fs/promises";
import { join, sep } from "node:path";
import { FairleadError } from "../../core/errors.ts";
import { getIn } from "../../core/json.ts";
import { parseYaml } from "../parse/manifests.ts";
import { readText } from "../parse/text.ts";
import type { Source } from "../source.ts";
import { parseRemoteUrl, trimSlashes } from "../url.ts";
import type { ProgramExit } from "../workspace/program.ts";
import type { Workspace } from "../workspace/workspace.ts";
import { openHelmRepos } from "./helm-repos.ts";
import { isNamedTag, parseDigest } from "./oci/reference.ts";
import { fetchManifest, RegistryAccessError } from "./oci/registry.ts";
import { RegistryTransport } from "./oci/transport.ts";
import { readPathType, type SourceDir } from "./source-dir.ts";

/** The version in a folder's Chart.yaml. Undefined if this is not a chart's folder. */
export async function readChartVersion(folder: string): Promise<string | undefined> {
  const file = join(folder, "Chart.yaml");
  if (!(await readPathType(file))) return undefined;
  return String(getIn(parseYaml(await readText(file), file)[0], "version"));
}

const CHART_NAME = /^\w[\w.+-]*(?:\/\w[\w.+-]*)*$/;

/** How Helm reports that there is no chart at an address. Most registries deny what they do not have. */
const NO_CHART_THERE =
  /: not found|status code 4(?!08|29)\d\d\b|\b40[134]: |unable to locate any tags|could not locate a version|manifest does not contain|could not load config|credential not found/i;

/**
 * Unpacks a chart into an empty folder, by default a scratch one. Its revision is its version or, where a digest or a
 * tag that is no version was asked for, its digest.
 */
export async function pullChart(
  source: Source & { readonly repoURL: string },
  workspace: Workspace,
  into?: string,
): Promise<Required<SourceDir>> {
  const { chart, targetRevision: version = "" } = source;
  const location = toChartUrl(source);
  const { url, ...login } = parseRemoteUrl(location);
  const isRegistry = url.startsWith("oci:");
  const pinned = parseDigest(version);
  if (pinned && !isRegistry) throw new FairleadError("input", "Only a chart in an OCI registry has a digest.");
  const failure = `helm could not fetch ${chart ? `${chart} from ${url}` : url}`;
  const credentials = workspace.tenant?.credentialsFor(location);
  const remotes = chart || isRegistry ? [{ location, credentials }] : [];
  const access = await openHelmRepos(remotes, workspace, source.helm?.passCredentials);
  if (chart && !isRegistry) {
    const { ok, stdout, stderr } = await access.run(["repo", "update"]);
    // It gives the cause on standard output.
    workspace.requireOutput({ ok, stdout, stderr: `${stdout.replace(/^Hang tight.*/, "")}${stderr}` }, failure);
  }
  const folder = into ?? (await mkdtemp(join(await workspace.ensureScratch(), "chart-")));
  workspace.alias(folder + sep, "");
  const pull = async (address: string): Promise<ProgramExit & { digest?: string }> => {
    const isTag = isRegistry && isNamedTag(version);
    const digest = isTag
      ? await resolveTag(new RegistryTransport(address, { ...credentials, ...login }, workspace), version)
      : pinned;
    if (isTag && !digest) return { ok: false, stdout: "", stderr: `${address}:${version}: not found, or denied\n` };
    const flags = version && version !== "HEAD" && !digest ? [`--version=${version}`] : [];
    const reference = digest ? `${address}@${digest}` : address;
    return { ...(await access.run(["pull", "--untar", `--untardir=${folder}`, ...flags, "--", reference])), digest };
  };
  const [address = url, fallback] = isRegistry
    ? listRegistryAddresses(source, url)
    : [chart ? `${access.names.get(url)}/${chart}` : url];
  const first = await pull(address);
  const last = !first.ok && fallback && NO_CHART_THERE.test(first.stderr) ? await pull(fallback) : first;
  workspace.requireOutput({ ...last, stderr: last === first ? last.stderr : first.stderr + last.stderr }, failure);
  for (const name of await readdir(folder)) {
    const path = join(folder, name);
    const revision = await readChartVersion(path);
    if (revision) return { root: folder, path, revision: last.digest ?? revision };
  }
  throw new FairleadError("input", `${chart ? `${trimSlashes(url)}/${chart}` : url} holds no chart.`);
}

/** The digest of a tag such as `latest`, since Helm takes only versions and digests. Undefined if the registry shows none. */
async function resolveTag(registry: RegistryTransport, tag: string): Promise<string | undefined> {
  try {
    return (await fetchManifest(registry, tag))?.digest;
  } catch (error) {
    if (error instanceof RegistryAccessError && error.isDenied) return undefined;
    throw error;
  }
}

/**
 * Where in a registry a chart may be, in order. To Argo CD, a `repoURL` with `oci://` is the chart's whole address,
 * whatever `chart` says. To Helm, the chart is under it.
 */
function listRegistryAddresses({ repoURL, chart }: Source, url: string): string[] {
  const base = trimSlashes(url);
  if (!chart) return [base];
  const isWhole = repoURL?.startsWith("oci://") && new URL(base).pathname !== "";
  return [...(isWhole ? [base] : []), `${base}/${chart}`];
}

export function refuseChartPath({ chart, path }: Source): void {
  if (!chart && path && path !== ".") throw new FairleadError("input", "A path cannot go with a chart's URL.");
}

/** The checked URL of a chart's repository or package. Argo CD writes a registry with no scheme. */
function toChartUrl({ repoURL, chart, path }: Source & { readonly repoURL: string }): string {
  const location = repoURL.includes("://") ? repoURL : `oci://${repoURL}`;
  const refuse = (why: string) => new FairleadError("input", why);
  if (!/^(?:https?|oci):\/\//.test(location))
    throw refuse("A chart's URL must start with https://, http:// or oci://.");
  if (chart && !CHART_NAME.test(chart)) throw refuse(`${JSON.stringify(chart)} is not the name of a chart.`);
  refuseChartPath({ chart, path });
  const { username, password } = parseRemoteUrl(location);
  if (!chart && location.startsWith("http") && (username || password)) {
    throw refuse("A packaged chart's URL cannot hold credentials. Name its repository and the chart instead.");
  }
  return location;
}
