import { stat } from "node:fs/promises";
import { basename, parse, resolve } from "node:path";
import { FairleadError } from "../index.ts";

const MAX_LABEL_LENGTH = 63;

/** The name that was given, or else one made from the only path. */
export async function appNameOf(paths: readonly string[], given: string | undefined): Promise<string> {
  if (given !== undefined) return checked(given);
  const [path, ...others] = paths;
  if (path === undefined || others.length > 0) throw nameNeeded("Several paths give the app no name");
  if (path === "-") throw nameNeeded("Standard input gives the app no name");
  // A path that leads nowhere is reported when it is read.
  const entry = await stat(path).catch(() => undefined);
  // The name of a pipe, such as /dev/fd/63, would be shared by unrelated apps, which could then prune each other.
  const isStream = path.startsWith("/dev/fd/") || path === "/dev/stdin" || entry?.isFIFO();
  const name = isStream ? "" : toDnsLabel(entry?.isDirectory() ? basename(resolve(path)) : parse(path).name);
  if (!name) throw nameNeeded(`The path ${JSON.stringify(path)} gives the app no name`);
  return name;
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
