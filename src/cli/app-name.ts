import { stat } from "node:fs/promises";
import { basename, parse, resolve } from "node:path";
import { FairleadError } from "../index.ts";
import type { Location } from "./location.ts";

const MAX_LABEL_LENGTH = 63;

/** The name that was given, or else one made from the only path. */
export async function appNameOf(
  paths: readonly string[],
  given: string | undefined,
  location?: Location,
): Promise<string> {
  if (given !== undefined) return checked(given);
  if (location && location.kind !== "local") return remoteName(location);
  const [path, ...others] = location?.source.path ? [location.source.path] : paths;
  if (path === undefined || others.length > 0) throw nameNeeded("Several paths give the app no name");
  if (path === "-") throw nameNeeded("Standard input gives the app no name");
  // A path that leads nowhere is reported when it is read.
  const entry = await stat(path).catch(() => undefined);
  // The name of a pipe, such as /dev/fd/63, would be shared by unrelated apps, which could then prune each other.
  const isStream = path.startsWith("/dev/fd/") || path === "/dev/stdin" || entry?.isFIFO();
  const name = isStream ? "" : toDnsLabel(entry?.isDirectory() ? basename(resolve(path)) : stemOf(path));
  if (!name) throw nameNeeded(`The path ${JSON.stringify(path)} gives the app no name`);
  return name;
}

/** The chart's, else the folder's within the repository, else the repository's. */
function remoteName({ kind, source: { repoURL = "", chart, path = "" } }: Location): string {
  const address = repoURL.replace(/\?.*/, "").replace(/^[^/]*\/\/[^/]*|^[^/]*:/, "");
  const last = basename(resolve("/", chart ?? path)) || basename(address.replace(/\/?\.git\/*$/, ""));
  const isFile = /\.(?:ya?ml|json|jsonnet|tgz|tar\.gz)$/.test(last);
  const name = toDnsLabel(isFile ? stemOf(last) : kind === "git" ? last : last.replace(/[:@].*/, ""));
  if (!name) throw nameNeeded("The URL gives the app no name");
  return name;
}

/** A packaged chart's name has its version, and the next version must be the same app. */
function stemOf(file: string): string {
  return /^(.+?)(?:-v?\d+\.\d+\.\d+.*)?\.(?:tgz|tar\.gz)$/.exec(basename(file))?.[1] ?? parse(file).name;
}

export function toDnsLabel(text: string): string {
  return text
    .normalize("NFKD")
    .replace(/\p{Mark}/gu, "")
    .toLowerCase()
    .replace(/[^a-z0-9-]+/g, "-")
    .replace(/^-+/, "")
    .slice(0, MAX_LABEL_LENGTH)
    .replace(/-+$/, "");
}

function checked(name: string): string {
  if (name && toDnsLabel(name) === name) return name;
  const rule = `up to ${MAX_LABEL_LENGTH} lower-case letters, digits and inner hyphens`;
  throw new FairleadError("input", `--name cannot be ${JSON.stringify(name)}: use ${rule}.`);
}

function nameNeeded(why: string): FairleadError {
  return new FairleadError("input", `${why}: add --name.`);
}
