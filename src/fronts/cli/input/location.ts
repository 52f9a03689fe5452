/** What a PATH on the command line stands for, and the name that it gives an app. */
import { existsSync, statSync } from "node:fs";
import { stat } from "node:fs/promises";
import { basename, dirname, parse, resolve } from "node:path";
import { FairleadError, type Source } from "../../../index.ts";
import type { SourceFlags } from "../flags/source.ts";

export interface SourceLocation {
  /** Which flags say where in it to look. An OCI URL may go with those of Git, or with those of a chart. */
  readonly kind: "local" | "repository" | "remoteChart";
  readonly source: Pick<Source, "repoURL" | "targetRevision" | "path" | "chart">;
}

const REMOTE = /^[a-z][a-z\d+.-]*:\/\/|^[\w.+-]+@[\w.-]+:/i;
const PACKAGE = /\.(?:tgz|tar\.gz)$/;
const STANDS_FOR_FOLDER = /^(?:Chart\.yaml|kustomization\.ya?ml|Kustomization)$/;

/** The source that PATH stands for. Undefined for what is simply read: plain files, standard input or several paths. */
export function resolveLocation(paths: readonly string[], flags: SourceFlags): SourceLocation | undefined {
  const [path, ...others] = paths;
  if (path === undefined || others.length > 0) {
    if (!paths.some(isRemote) && flags.repo === undefined) return undefined;
    throw new FairleadError("input", "A URL, or a chart in a repository, must be the only PATH.");
  }
  if (flags.repo !== undefined) {
    if (isRemote(path) || !flags.repo)
      throw new FairleadError("input", "--repo takes a URL, and PATH is a chart's name.");
    return { kind: "remoteChart", source: { repoURL: flags.repo, chart: path, targetRevision: flags.chartVersion } };
  }
  if (isRemote(path) && path.startsWith("oci://")) return resolveOciLocation(path, flags);
  if (isRemote(path) && PACKAGE.test(path)) {
    return { kind: "remoteChart", source: { repoURL: path, targetRevision: flags.chartVersion } };
  }
  // Only a flag can tell `host:repository`, with a host from SSH's config, from a file that is not there.
  if (isRemote(path) || (/^[\w.-]+:/.test(path) && !existsSync(path) && (flags.path ?? flags.revision))) {
    return { kind: "repository", source: { repoURL: path, targetRevision: flags.revision, path: flags.path } };
  }
  if (path === "-") return undefined;
  if (!existsSync(path)) return { kind: "local", source: { path } };
  if (STANDS_FOR_FOLDER.test(basename(path))) return { kind: "local", source: { path: dirname(path) } };
  const isRendered = statSync(path).isDirectory() || PACKAGE.test(path) || path.endsWith(".jsonnet");
  return isRendered ? { kind: "local", source: { path } } : undefined;
}

function resolveOciLocation(repoURL: string, { path, revision, chartVersion }: SourceFlags): SourceLocation {
  if ((path ?? revision) === undefined)
    return { kind: "remoteChart", source: { repoURL, targetRevision: chartVersion } };
  if (chartVersion === undefined) return { kind: "repository", source: { repoURL, targetRevision: revision, path } };
  throw new FairleadError(
    "input",
    "--chart-version cannot go with --path or --revision. Give the tag with --revision.",
  );
}

function isRemote(path: string): boolean {
  return REMOTE.test(path) && !existsSync(path);
}

/** Describes a source for the record, which is read from other folders and machines. It never holds credentials. */
export function describeLocation({ kind, source }: SourceLocation, revision: string | undefined): string {
  const { repoURL = "", path = "", chart, targetRevision } = source;
  if (kind === "local") return revision ? `${resolve(path)} at ${revision}` : resolve(path);
  const url = repoURL.replace(/^((?:[^/]*\/\/)?)[^/]*@(?=[^/]*(?:\/|$))/, "$1").replace(/\?.*/, "");
  const asked = targetRevision && !revision?.startsWith(targetRevision) ? ` (${targetRevision})` : "";
  return `${[url, chart ?? path].filter(Boolean).join(" ")} at ${revision}${asked}`;
}

const MAX_LABEL_LENGTH = 63;

/** The app's name: the one that was given, or else one made from the only path. */
export async function resolveAppName(
  paths: readonly string[],
  given: string | undefined,
  location?: SourceLocation,
): Promise<string> {
  if (given !== undefined) return checkName(given);
  if (location && location.kind !== "local") return deriveRemoteName(location);
  const [path, ...others] = location?.source.path ? [location.source.path] : paths;
  if (path === undefined || others.length > 0) throw createNameError("Several paths give the app no name");
  if (path === "-") throw createNameError("Standard input gives the app no name");
  // A path that leads nowhere is reported when it is read.
  const entry = await stat(path).catch(() => undefined);
  // The name of a pipe, such as /dev/fd/63, would be shared by unrelated apps, which could then prune each other.
  const isStream = path.startsWith("/dev/fd/") || path === "/dev/stdin" || entry?.isFIFO();
  const name = isStream ? "" : toDnsLabel(entry?.isDirectory() ? basename(resolve(path)) : toFileStem(path));
  if (!name) throw createNameError(`The path ${JSON.stringify(path)} gives the app no name`);
  return name;
}

/** The app's name for a remote source: the chart's, else the folder's within the repository, else the repository's. */
function deriveRemoteName({ kind, source: { repoURL = "", chart, path = "" } }: SourceLocation): string {
  const location = repoURL.replace(/\?.*/, "").replace(/^[^/]*\/\/[^/]*|^[^/]*:/, "");
  // The next tag must be the same app.
  const address = repoURL.startsWith("oci://") ? location.replace(/[:@].*/, "") : location;
  const last = basename(resolve("/", chart ?? path)) || basename(address.replace(/\/?\.git\/*$/, ""));
  const isFile = /\.(?:ya?ml|json|jsonnet|tgz|tar\.gz)$/.test(last);
  const name = toDnsLabel(isFile ? toFileStem(last) : kind === "repository" ? last : last.replace(/[:@].*/, ""));
  if (!name) throw createNameError("The URL gives the app no name");
  return name;
}

/** A file's name without its extension or a packaged chart's version, as the next version must be the same app. */
function toFileStem(file: string): string {
  return /^(.+?)(?:-v?\d+\.\d+\.\d+.*)?\.(?:tgz|tar\.gz)$/.exec(basename(file))?.[1] ?? parse(file).name;
}

function toDnsLabel(text: string): string {
  return text
    .normalize("NFKD")
    .replace(/\p{Mark}/gu, "")
    .toLowerCase()
    .replace(/[^a-z0-9-]+/g, "-")
    .replace(/^-+/, "")
    .slice(0, MAX_LABEL_LENGTH)
    .replace(/-+$/, "");
}

function checkName(name: string): string {
  if (name && toDnsLabel(name) === name) return name;
  const rule = `up to ${MAX_LABEL_LENGTH} lower-case letters, digits and inner hyphens`;
  throw new FairleadError("input", `--name cannot be ${JSON.stringify(name)}: use ${rule}.`);
}

function createNameError(why: string): FairleadError {
  return new FairleadError("input", `${why}: add --name.`);
}
