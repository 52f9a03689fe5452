import { mkdtemp, readdir } from "node:fs/promises";
import { join, sep } from "node:path";
import { FairleadError } from "../../../resource/errors.ts";
import type { Place } from "../place.ts";
import type { Source } from "../source.ts";
import { remoteOf } from "../url.ts";
import type { Workspace } from "../workspace.ts";
import { accessTo } from "./repositories.ts";
import { chartVersionIn } from "./version.ts";

const CHART_NAME = /^\w[\w.+-]*(?:\/\w[\w.+-]*)*$/;

/** Unpacks a chart from a repository, a registry or a URL of its own into an empty folder, by default a scratch one. */
export async function pullChart(
  source: Source & { readonly repoURL: string },
  workspace: Workspace,
  into?: string,
): Promise<Required<Place>> {
  const { chart, targetRevision: version } = source;
  const location = locationOf(source);
  const { url } = remoteOf(location);
  const isRepository = Boolean(chart) && !url.startsWith("oci:");
  const address = chart ? `${url.replace(/\/+$/, "")}/${chart}` : url;
  const failure = `helm could not fetch ${chart ? `${chart} from ${url}` : url}`;
  const access = await accessTo(
    chart || url.startsWith("oci:") ? [location] : [],
    workspace,
    source.helm?.passCredentials,
  );
  if (isRepository) {
    const { ok, stdout, stderr } = await access.run(["repo", "update"]);
    // It gives the cause on standard output.
    workspace.outputOf({ ok, stdout, stderr: `${stdout.replace(/^Hang tight.*/, "")}${stderr}` }, failure);
  }
  const folder = into ?? (await mkdtemp(join(await workspace.scratch(), "chart-")));
  workspace.alias(folder + sep, "");
  const reference = isRepository ? `${access.names.get(url)}/${chart}` : address;
  const flags = ["--untar", `--untardir=${folder}`, ...(version && version !== "HEAD" ? [`--version=${version}`] : [])];
  workspace.outputOf(await access.run(["pull", ...flags, "--", reference]), failure);
  return placeOf(folder, address);
}

/** Argo CD writes a registry with no scheme. */
function locationOf({ repoURL, chart, path }: Source & { readonly repoURL: string }): string {
  const location = repoURL.includes("://") ? repoURL : `oci://${repoURL}`;
  const refuse = (why: string) => new FairleadError("input", why);
  if (!/^(?:https?|oci):\/\//.test(location))
    throw refuse("A chart's URL must start with https://, http:// or oci://.");
  if (chart && !CHART_NAME.test(chart)) throw refuse(`${JSON.stringify(chart)} is not the name of a chart.`);
  if (!chart && path && path !== ".") throw refuse("A path cannot go with a chart's URL.");
  const { username, password } = remoteOf(location);
  if (!chart && location.startsWith("http") && (username || password)) {
    throw refuse("A packaged chart's URL cannot hold credentials. Name its repository and the chart instead.");
  }
  return location;
}

async function placeOf(folder: string, address: string): Promise<Required<Place>> {
  for (const name of await readdir(folder)) {
    const path = join(folder, name);
    const revision = await chartVersionIn(path);
    if (revision) return { root: folder, path, revision };
  }
  throw new FairleadError("input", `${address} holds no chart.`);
}
