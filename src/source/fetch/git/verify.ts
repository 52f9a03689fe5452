/** Has git and gpg verify the signatures of a revision. It fetches commits and tags, and checks no file out. */
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import { fetchCommit } from "./checkout.ts";
import { type GitClient, openGit } from "./client.ts";
import { createKeyring } from "./keyring.ts";
import {
  type CommitSignature,
  parseCommitSignatures,
  parseTagSignature,
  SIGNATURE_FORMAT,
  type SignatureReport,
  type TagSignature,
} from "./signatures.ts";

export interface SignatureQuery {
  readonly repoURL: string;
  /** A commit, or its first digits. */
  readonly commit: string;
  /** Where it was seen. */
  readonly ref?: string;
  readonly publicKeys: readonly string[];
  /** Asks for the history too. A seal commit for which this holds covers its ancestors, which are then left out. */
  readonly trustsSeal?: (seal: CommitSignature) => boolean;
}

const TAGS = "refs/tags/";
const SEALS = ["--regexp-ignore-case", "--grep=^Argocd-gpg-seal:"];
/** Keeps git from starting the verifiers of X.509 and SSH signatures, for which there are no keys. */
const ONLY_OPENPGP = ["-c", "gpg.x509.program=false", "-c", "gpg.ssh.program=false"];

export async function fetchSignatures(query: SignatureQuery, workspace: Workspace): Promise<SignatureReport> {
  const { repoURL, ref, publicKeys, trustsSeal } = query;
  const { env, expiresAt } = await createKeyring(publicKeys, workspace);
  // After a filtered fetch, git would ask the server for any object that it lacks, and may do that without end.
  const git = await openGit(repoURL, workspace, { ...env, GIT_NO_LAZY_FETCH: "1" });
  const folder = join(await workspace.ensureScratch(), "commits");
  await mkdir(folder);

  const tagRef = ref?.startsWith(TAGS) ? ref : undefined;
  const limits = ["--filter=tree:0", trustsSeal ? "--update-shallow" : "--depth=1"];
  const commit = await fetchCommit(git, tagRef ?? query.commit, folder, { seenAt: ref, limits });
  if (tagRef && commit !== query.commit) {
    throw new FairleadError("failed", `The tag ${tagRef.slice(TAGS.length)} of ${git.url} has just been moved.`);
  }
  const tag = tagRef ? await readFetchedTag(git, tagRef.slice(TAGS.length), folder) : undefined;

  const readCommits = async (...selection: string[]): Promise<CommitSignature[]> => {
    const log = ["log", "--no-use-mailmap", `--format=${SIGNATURE_FORMAT}`, ...selection, "--"];
    const exit = await git.attempt([...ONLY_OPENPGP, ...log], folder);
    return parseCommitSignatures(workspace.requireOutput(exit, `git could not read the commits of ${git.url}`));
  };
  if (!trustsSeal) return { commit, tag, expiresAt, commits: await readCommits("--max-count=1", commit) };
  if ((await git.run(["rev-parse", "--is-shallow-repository"], folder)).trim() !== "false") {
    throw new FairleadError("input", `${git.url} is a shallow copy, and the mode strict needs the whole history.`);
  }
  const seals = (await readCommits(...SEALS, commit)).filter(trustsSeal);
  const commits = await readCommits(commit, "--not", ...seals.map((seal) => `${seal.commit}^@`));
  return { commit, tag, expiresAt, commits };
}

/** Verifies the tag that has just been fetched. Undefined for a lightweight one, which is only a name for its commit. */
async function readFetchedTag(git: GitClient, tag: string, folder: string): Promise<TagSignature | undefined> {
  if ((await git.run(["cat-file", "-t", "FETCH_HEAD"], folder)).trim() !== "tag") return undefined;
  const exit = await git.attempt([...ONLY_OPENPGP, "verify-tag", "--raw", "FETCH_HEAD"], folder);
  return { tag, ...parseTagSignature(exit) };
}
