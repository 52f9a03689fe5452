/** What a PATH on the command line stands for. */
import { existsSync, statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { FairleadError, type Source } from "../index.ts";
import type { SourceFlags } from "./source-flags.ts";

export interface Location {
  readonly kind: "local" | "git" | "remoteChart";
  readonly source: Pick<Source, "repoURL" | "targetRevision" | "path" | "chart">;
}

const REMOTE = /^[a-z][a-z\d+.-]*:\/\/|^[\w.+-]+@[\w.-]+:/i;
const PACKAGE = /\.(?:tgz|tar\.gz)$/;
const STANDS_FOR_FOLDER = /^(?:Chart\.yaml|kustomization\.ya?ml|Kustomization)$/;

/** Undefined for what is simply read: plain files, standard input, and several paths. */
export function locationOf(paths: readonly string[], flags: SourceFlags): Location | undefined {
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
  if (isRemote(path) && (path.startsWith("oci://") || PACKAGE.test(path))) {
    return { kind: "remoteChart", source: { repoURL: path, targetRevision: flags.chartVersion } };
  }
  // Only a flag can tell `host:repository`, with a host from SSH's config, from a file that is not there.
  if (isRemote(path) || (/^[\w.-]+:/.test(path) && !existsSync(path) && (flags.path ?? flags.revision))) {
    return { kind: "git", source: { repoURL: path, targetRevision: flags.revision, path: flags.path } };
  }
  if (path === "-") return undefined;
  if (!existsSync(path)) return { kind: "local", source: { path } };
  if (STANDS_FOR_FOLDER.test(basename(path))) return { kind: "local", source: { path: dirname(path) } };
  const isRendered = statSync(path).isDirectory() || PACKAGE.test(path) || path.endsWith(".jsonnet");
  return isRendered ? { kind: "local", source: { path } } : undefined;
}

function isRemote(path: string): boolean {
  return REMOTE.test(path) && !existsSync(path);
}

/** For the record, which is read from other folders and machines. It never holds credentials. */
export function describeLocation({ kind, source }: Location, revision: string | undefined): string {
  const { repoURL = "", path = "", chart, targetRevision } = source;
  if (kind === "local") return revision ? `${resolve(path)} at ${revision}` : resolve(path);
  const url = repoURL.replace(/^((?:[^/]*\/\/)?)[^/]*@(?=[^/]*(?:\/|$))/, "$1").replace(/\?.*/, "");
  const asked = targetRevision && !revision?.startsWith(targetRevision) ? ` (${targetRevision})` : "";
  return `${[url, chart ?? path].filter(Boolean).join(" ")} at ${revision}${asked}`;
}
