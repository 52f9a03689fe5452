/** The history of the user's clone: the merge base, what has changed since, and the files of other commits. */

import { mkdir, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { copyAsCheckedOut, inspectFiles, openWorkTree, runLocalGit, type WorkTree } from "../check/work-tree.ts";
import { memoize } from "../core/collections.ts";
import { FairleadError } from "../core/errors.ts";
import { COMMIT, findTip, type GitRefs, parseListing, parseRefs } from "../source/fetch/git/refs.ts";
import type { RepoTree } from "../source/fetch/tree.ts";
import type { ProgramOptions } from "../source/workspace/program.ts";
import { type Branches, USUAL_BRANCHES } from "./revisions.ts";

/** The commit that a work tree is compared with. */
export interface MergeBase {
  readonly ref: string;
  readonly commit: string;
  readonly branches: Branches;
}

/** A commit's files, and the paths at which the work tree differs from them. */
export interface CommitTree {
  readonly workTree: WorkTree;
  readonly changed: readonly string[];
}

const DEFAULT_BASES = ["origin/HEAD", ...USUAL_BRANCHES.flatMap((name) => [`origin/${name}`, name])];
const BRANCH_REF = /^refs\/(?:heads|remotes\/[^/]+)\//;
const SUBMODULE = "160000";

/** A tree that reads each file once. It is for a copy, which nothing changes. */
function withReadCache(tree: RepoTree): RepoTree {
  const texts = new Map<string, Promise<string>>();
  return { ...tree, read: (file) => memoize(texts, file, () => tree.read(file)) };
}

export class LocalClone {
  readonly #work: WorkTree;
  readonly #signal: AbortSignal;
  #copied: WorkTree | undefined;
  #refs: Promise<GitRefs> | undefined;

  constructor(workTree: WorkTree, signal: AbortSignal) {
    this.#work = workTree;
    this.#signal = signal;
  }

  async findMergeBase(given: string | undefined): Promise<MergeBase> {
    if (!(await this.#findCommit("HEAD")))
      throw new FairleadError("input", `${this.#work.root} is not a Git repository with a commit, so it has no base.`);
    // A clone for CI often has the base only as the remote's branch.
    for (const ref of given === undefined ? DEFAULT_BASES : [given, `origin/${given}`]) {
      const tip = await this.#findCommit(ref);
      if (!tip) continue;
      const commit = await this.#ask("merge-base", "HEAD", tip);
      if (commit) return { ref: given ?? ref, commit, branches: await this.#readBranches(ref) };
      const remedy = "If this clone is shallow, fetch the rest with `git fetch --unshallow`.";
      throw new FairleadError("input", `HEAD and ${ref} have no commit in common. ${remedy}`);
    }
    if (given === undefined)
      throw new FairleadError("input", "Say which branch this is to be merged into, with --base.");
    throw new FairleadError(
      "input",
      `This clone has no branch, tag or commit ${given}. Fetch it, or name another base.`,
    );
  }

  /** The commit that a source's revision means, as far as this clone knows. */
  async resolveRevision(revision: string): Promise<string | undefined> {
    const refs = await this.#readRefs();
    const names = revision === "HEAD" ? ["refs/heads/HEAD", ...USUAL_BRANCHES] : [revision];
    const tip = names.map((name) => findTip(refs, name)).find(Boolean);
    return tip?.commit ?? (COMMIT.test(revision) ? this.#findCommit(revision) : undefined);
  }

  /** Copies the work tree into an empty folder. A branch can then reach neither `.git` nor what Git ignores. */
  async exportWorkTree(parent: string, fetchedCharts: readonly string[]): Promise<WorkTree> {
    const root = await this.#copy(parent, fetchedCharts);
    const copy = await this.#openCopy(root, this.#work.tree.files, fetchedCharts);
    this.#copied = { ...copy, tree: withReadCache(copy.tree) };
    return this.#copied;
  }

  /** The tracked paths at which the work tree differs from a commit. */
  async listChanges(commit: string): Promise<Set<string>> {
    const flags = ["--name-only", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules=none"];
    return new Set((await this.#run(["diff", ...flags, commit, "--"])).split("\0").filter(Boolean));
  }

  /**
   * Writes a commit's files into an empty folder. Those that the work tree has unchanged are copied from there, so that
   * both have the same line ends, filters and submodules.
   */
  async exportCommit(commit: string, parent: string, fetchedCharts: readonly string[] = []): Promise<CommitTree> {
    const [listing, tracked] = await Promise.all([
      this.#run(["ls-tree", "-r", "-z", "--long", commit]).then(parseListing),
      this.listChanges(commit),
    ]);
    const changed = new Set([...tracked, ...this.#work.tree.files.filter((file) => !listing.ids.has(file))]);
    const root = await this.#copy(parent, fetchedCharts, changed);

    const restored = [...changed].filter((path) => listing.ids.has(path));
    const env = { GIT_INDEX_FILE: `${root}.index`, GIT_LFS_SKIP_SMUDGE: "1" };
    await this.#run(["read-tree", "--no-sparse-checkout", commit], { env });
    await this.#run(["checkout-index", "-z", "--stdin", `--prefix=${root}/`], { env, input: restored.join("\0") });
    await rm(env.GIT_INDEX_FILE);
    for (const path of restored) {
      const [mode, id = ""] = listing.ids.get(path)?.split(" ") ?? [];
      if (mode === SUBMODULE) await this.#exportSubmodule(path, id, join(root, path, ".."));
    }
    const copy = await this.#openCopy(root, [...listing.ids.keys()], fetchedCharts);
    const own = withReadCache(copy.tree);
    const isShared = (file: string): boolean => listing.ids.has(file) && !changed.has(file) && !copy.links.has(file);
    const read = (file: string) => ((isShared(file) && this.#copied?.tree) || own).read(file);
    return { workTree: { ...copy, tree: { ...own, read } }, changed: [...changed] };
  }

  async #copy(parent: string, fetchedCharts: readonly string[], omitted?: ReadonlySet<string>): Promise<string> {
    // The folder's name is evidence of which URL means this repository.
    const root = join(parent, basename(this.#work.root));
    await mkdir(root, { recursive: true });
    await copyAsCheckedOut({ ...(this.#copied ?? this.#work), fetchedCharts }, root, {
      omitted,
      shares: Boolean(this.#copied),
    });
    return root;
  }

  async #openCopy(root: string, files: readonly string[], fetchedCharts: readonly string[]): Promise<WorkTree> {
    const { scope, remotes } = this.#work;
    return {
      ...(await inspectFiles(root, files)),
      scope,
      fetchedCharts,
      ignored: [],
      remotes: [...remotes, this.#work.root],
    };
  }

  /** Where the clone lacks that commit, the folder stays empty, and what needs it is not rendered. */
  async #exportSubmodule(path: string, commit: string, parent: string): Promise<void> {
    if (!this.#work.tree.files.includes(path) || this.#work.links.has(path)) return;
    const inner = new LocalClone(await openWorkTree(join(this.#work.root, path), this.#signal), this.#signal);
    if (await inner.#findCommit(commit)) await inner.exportCommit(commit, parent);
  }

  async #readBranches(ref: string): Promise<Branches> {
    const [named, current, remoteDefault] = await Promise.all(
      [ref, "HEAD", "origin/HEAD"].map((each) => this.#findBranch(each)),
    );
    const refs = await this.#readRefs();
    const absent = USUAL_BRANCHES.filter((name) => !refs.has(`refs/heads/${name}`));
    return { base: ref === "HEAD" ? undefined : named, current, remoteDefault, absent };
  }

  async #findBranch(ref: string): Promise<string | undefined> {
    const full = await this.#ask("rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", ref);
    return full && BRANCH_REF.test(full) ? full.replace(BRANCH_REF, "") : undefined;
  }

  #findCommit(ref: string): Promise<string | undefined> {
    return this.#ask("rev-parse", "--verify", "--quiet", "--end-of-options", `${ref}^{commit}`);
  }

  /** The refs as the remote has them. A remote's branch comes later in the list, and so wins over the local one. */
  #readRefs(): Promise<GitRefs> {
    this.#refs ??= this.#ask("show-ref", "--dereference").then((listing = "") =>
      parseRefs(listing.replace(/ refs\/remotes\/[^/]+\//g, " refs/heads/").replaceAll(" ", "\t")),
    );
    return this.#refs;
  }

  /** Git's answer, or undefined if it has none. */
  async #ask(...args: string[]): Promise<string | undefined> {
    const { ok, stdout } = await runLocalGit(this.#work.root, args, { signal: this.#signal });
    return ok ? stdout.trim() : undefined;
  }

  async #run(args: readonly string[], options?: Partial<ProgramOptions>): Promise<string> {
    const { ok, stdout, stderr } = await runLocalGit(this.#work.root, args, { ...options, signal: this.#signal });
    if (ok) return stdout;
    throw new FairleadError("input", `git could not read the base: ${stderr.trim()}`);
  }
}
