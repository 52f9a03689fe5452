/** Which revisions of the repository a merge moves. It has no I/O. */
import type { IsOwn } from "../check/scan.ts";
import { getText, isFields } from "../core/json.ts";

export const USUAL_BRANCHES = ["main", "master"];

/** What the clone says of its branches. */
export interface Branches {
  /** Undefined if the base is no branch. */
  readonly base?: string;
  readonly current?: string;
  readonly remoteDefault?: string;
  /** The usual names of a default branch that the clone lacks. */
  readonly absent: readonly string[];
}

export const toBranchName = (revision: string): string => revision.replace(/^refs\/heads\//, "") || "HEAD";

/** Whether a source or a Git generator, at any depth of these specs, reads this branch of the repository. */
export function isBranchDeployed(branch: string, specs: unknown, isOwn: IsOwn): boolean {
  if (Array.isArray(specs)) return specs.some((item) => isBranchDeployed(branch, item, isOwn));
  if (!isFields(specs)) return false;
  const url = getText(specs, "repoURL");
  if (url === undefined) return isBranchDeployed(branch, Object.values(specs), isOwn);
  const revision = getText(specs, "targetRevision") ?? getText(specs, "revision") ?? "";
  return isOwn(url) && toBranchName(revision) === branch;
}

/** A base that is a commit, or a branch that nothing deploys, is taken to be on its way to the default branch. */
export function listFollowed({ base, current, remoteDefault, absent }: Branches, isDeployed: boolean): string[] {
  const isUsual = USUAL_BRANCHES.includes(base ?? "");
  if (base === undefined || !(isUsual || isDeployed))
    return [...new Set(["HEAD", ...USUAL_BRANCHES, remoteDefault, base ?? current])].flatMap((each) => each ?? []);
  const isDefault = isUsual || base === remoteDefault || absent.length === USUAL_BRANCHES.length;
  return isDefault ? [base, "HEAD", ...absent] : [base];
}
