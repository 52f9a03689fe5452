/** Where a source's files are, and how far a path may lead from there. */
import { readlink, realpath, stat } from "node:fs/promises";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { FairleadError } from "../../core/errors.ts";
import { findGap } from "../parse/gaps.ts";
import { FULL_COMMIT } from "./git/refs.ts";

export interface SourceDir {
  /** The source's folder or file. A local one is as the user wrote it. */
  readonly path: string;
  /** The real path of what was fetched, which nothing may leave. A local source has none. */
  readonly root?: string;
  readonly revision?: string;
}

/** A whole repository, chart or OCI artifact that is on this machine already. */
export interface FetchedDir extends Required<SourceDir> {
  /** Whether it is the user's work tree, which has no commit for a message to name. */
  readonly isWorkTree?: boolean;
  /** Whether it is an OCI artifact that is no chart, so that a source may name a path in it. */
  readonly isArtifact?: boolean;
}

export function isWithin(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== ".." && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** Throws if the path, or a link on its way, leads out of what was fetched. `what` names it in the error. */
export async function confine({ root }: SourceDir, path: string, what: string): Promise<string> {
  if (root === undefined) return path;
  if (isWithin(root, resolve(path)) && isWithin(root, await realpath(path).catch(() => root))) return path;
  throw new FairleadError("input", `${what} leads out of the repository.`);
}

/** The real path at each step of a way, as far as that exists. */
export async function resolveSteps(from: string, way: string): Promise<string[]> {
  const steps: string[] = [];
  for (const name of way.split("/")) {
    const step = await realpath(join(steps.at(-1) ?? (isAbsolute(way) ? sep : from), name)).catch(() => undefined);
    if (step === undefined) break;
    steps.push(step);
  }
  return steps;
}

export async function confineLink(root: string, path: string): Promise<void> {
  const [folder, target] = [dirname(path), await readlink(path)];
  const what = `The symbolic link ${relative(root, path)}`;
  await confine({ root, path }, resolve(folder, target), what);
  // One that leads nowhere now may lead somewhere later, or for another process.
  for (const step of await resolveSteps(folder, target)) await confine({ root, path }, step, what);
}

/** A path that an option gives, starting at `from`. In a repository, an absolute one starts at its root. */
export async function locate(dir: SourceDir, from: string, path: string): Promise<string> {
  const start = isAbsolute(path) ? dir.root : from;
  const located = await confine(dir, start === undefined ? path : join(start, path), path);
  await refuseGap(dir, located);
  return located;
}

/** Whether Git alone made its files, as it did not for a work tree or a chart. */
export function isCheckout({ root, revision = "" }: SourceDir): boolean {
  return root !== undefined && FULL_COMMIT.test(revision);
}

/** Throws if there is no telling what is at the path. Whatever may be left out when it is absent is checked so first. */
export async function refuseGap(dir: SourceDir, path: string): Promise<void> {
  const gap = await findGap(path, isCheckout(dir));
  if (gap) throw new FairleadError("input", `${formatSourcePath(dir, gap.path)}: ${gap.problem}`);
}

/** A path as the user knows it: within the repository, or as it was written. */
export function formatSourcePath({ root }: SourceDir, path: string): string {
  return root === undefined ? path : relative(root, path) || ".";
}

export async function readPathType(path: string): Promise<"folder" | "file" | undefined> {
  const stats = await stat(path).catch(() => undefined);
  return stats && (stats.isDirectory() ? "folder" : "file");
}
