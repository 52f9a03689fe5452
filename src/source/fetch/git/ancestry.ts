/** Asks git how the commits that repositories are at stand to one commit: in the user's clone, or else by a fetch. */
import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import { FairleadError } from "../../../core/errors.ts";
import { Limiter } from "../../../core/limiter.ts";
import { toRepoIdentity } from "../../url.ts";
import type { ProgramExit } from "../../workspace/program.ts";
import type { Workspace } from "../../workspace/workspace.ts";
import { type GitSetting, prepareGitEnv } from "./client.ts";
import { COMMIT, findTip, isLocalRemote, parseGitRemote, parseRefs, toRefPatterns } from "./refs.ts";

/** A commit that a branch, a tag or a range of a repository was seen to mean. */
export interface AncestryQuery {
  readonly repoURL: string;
  readonly revision: string;
  readonly id: string;
}

/**
 * How a commit that was seen stands to the one that is wanted.
 * - `contains`: it is that one, or descends from it.
 * - `behind`: it does not, but the tip of its branch does.
 * - `off-branch`: nor does that tip.
 * - `pinned`: the revision is a tag or a commit, and no branch.
 * - `unknown`: git could not tell.
 */
export type Ancestry =
  | {
      readonly type: "contains" | "behind" | "off-branch" | "pinned";
      /** Whether this shows that the repository has the wanted commit. */
      readonly isInRepository: boolean;
    }
  | { readonly type: "unknown"; readonly reason: string };

/** An address of a repository, with the settings that log in to it. */
interface Route {
  readonly url: string;
  readonly settings?: readonly GitSetting[];
}

const CONTAINS: Ancestry = { type: "contains", isInRepository: true };
const TIP = "refs/fairlead/tip";
/** The settings of a clone by which it logs in. CI systems put their token in these, and not in the user's own. */
const LOGIN_SETTINGS = "^(http\\.|credential\\.|url\\.|core\\.sshcommand$)";
/** Keeps a partial clone from fetching what it lacks, and replacements from changing what a commit's parents are. */
const OFFLINE = { GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "none", GIT_NO_REPLACE_OBJECTS: "1" };

/** Answers for one commit. It never writes to the clone, and what it fetches goes with the workspace. */
export class AncestryReader {
  readonly #commit: string;
  readonly #clone: string;
  readonly #workspace: Workspace;
  /** A copy of the history of each repository that is fetched, by its identity, with the queue of its users. */
  readonly #copies = new Map<string, { readonly queue: Limiter; folder?: string }>();

  /** `commit` may be short. `clone` need not be in a repository. */
  constructor(commit: string, clone: string, workspace: Workspace) {
    this.#commit = commit;
    this.#clone = clone;
    this.#workspace = workspace;
  }

  /** `isInRepository` says that the repository is known to have the commit, which spares a tag the fetch. */
  async fetchAncestry(query: AncestryQuery, isInRepository: boolean): Promise<Ancestry> {
    try {
      // Only a yes counts, since a clone may be shallow or out of date.
      if (await this.#contains(this.#clone, query.id).catch(ignoreFailure)) return CONTAINS;
      return await this.#askRepository(query, isInRepository);
    } catch (error) {
      if (!(error instanceof FairleadError)) throw error;
      const tagged = await this.#resolve(this.#clone, `refs/tags/${query.revision}`).catch(ignoreFailure);
      if (tagged === query.id && isInRepository) return { type: "pinned", isInRepository };
      return { type: "unknown", reason: this.#workspace.cleanMessage(error.message) };
    }
  }

  async #read(cwd: string, ...args: string[]): Promise<ProgramExit> {
    const env = { ...(await prepareGitEnv(this.#workspace, [], false)), ...OFFLINE };
    return this.#workspace.run("git", args, { cwd, env });
  }

  async #resolve(cwd: string, name: string): Promise<string | undefined> {
    const { ok, stdout } = await this.#read(cwd, "rev-parse", "--quiet", "--verify", `${name}^{commit}`);
    return ok ? stdout.trim() : undefined;
  }

  async #findCommit(cwd: string): Promise<string | undefined> {
    const found = await this.#resolve(cwd, this.#commit);
    // A branch or a tag may have a name that looks like a commit's.
    return found?.startsWith(this.#commit) ? found : undefined;
  }

  async #contains(cwd: string, descendant: string): Promise<boolean> {
    const wanted = await this.#findCommit(cwd);
    const seen = wanted && (await this.#resolve(cwd, descendant));
    if (!wanted || !seen) return false;
    const exit = await this.#read(cwd, "merge-base", "--is-ancestor", wanted, seen);
    if (exit.code !== 1) this.#workspace.requireOutput(exit, "git could not compare two commits");
    return exit.ok;
  }

  async #readCloneSettings(pattern: string): Promise<GitSetting[]> {
    const args = ["config", "--local", "--includes", "--null", "--get-regexp", pattern];
    const exit = await this.#read(this.#clone, ...args).catch(ignoreFailure);
    return [...(exit?.stdout ?? "").matchAll(/([^\0\n]+)\n([^\0]*)\0/g)].map(([, key = "", value = ""]) => [
      key,
      value,
    ]);
  }

  /** The ways to a repository. The clone's comes first, since an Application may name SSH where CI has only HTTPS. */
  async #listRoutes(repoURL: string): Promise<Route[]> {
    const remotes = await this.#readCloneSettings("^remote\\..*\\.url$");
    const [, url] = remotes.find(([, each]) => toRepoIdentity(each) === toRepoIdentity(repoURL)) ?? [];
    if (!url) return [{ url: repoURL }];
    const settings = await this.#readCloneSettings(LOGIN_SETTINGS);
    for (const [key, value] of settings) if (key.endsWith(".extraheader")) this.#workspace.hide(value);
    return [{ url, settings }, ...(url === repoURL ? [] : [{ url: repoURL }])];
  }

  #askRepository(query: AncestryQuery, isInRepository: boolean): Promise<Ancestry> {
    const identity = toRepoIdentity(query.repoURL);
    const copy = this.#copies.get(identity) ?? { queue: new Limiter(1) };
    this.#copies.set(identity, copy);
    return copy.queue.run("bulk", this.#workspace.context.signal, async () => {
      copy.folder ??= await this.#createCopy();
      let failure: unknown;
      for (const route of await this.#listRoutes(query.repoURL)) {
        try {
          return await this.#fetchAndCompare(query, route, copy.folder, isInRepository);
        } catch (error) {
          if (!(error instanceof FairleadError)) throw error;
          failure ??= error;
        }
      }
      throw failure;
    });
  }

  async #createCopy(): Promise<string> {
    const folder = await mkdtemp(join(await this.#workspace.ensureScratch(), "history-"));
    const exit = await this.#read(folder, "init", "--quiet", "--template=");
    this.#workspace.requireOutput(exit, "git could not make a repository");
    return folder;
  }

  async #fetchAndCompare(
    { revision, id }: AncestryQuery,
    route: Route,
    cwd: string,
    isKnown: boolean,
  ): Promise<Ancestry> {
    const remote = parseGitRemote(route.url);
    const settings: GitSetting[] = [...(route.settings ?? []), ["remote.origin.url", remote.url]];
    const env = await prepareGitEnv(this.#workspace, [{ remote, wholeHost: false }], isLocalRemote(remote), settings);
    const run = async (...args: string[]): Promise<string> =>
      this.#workspace.requireOutput(
        await this.#workspace.run("git", args, { cwd, env }),
        `git could not fetch ${remote.url}`,
      );

    const tip = findTip(parseRefs(await run("ls-remote", "--", "origin", ...toRefPatterns(revision))), revision);
    const isPinned = tip ? tip.ref.startsWith("refs/tags/") : COMMIT.test(revision);
    if (isPinned && isKnown) return { type: "pinned", isInRepository: true };
    const refs = [
      "+refs/heads/*:refs/remotes/origin/*",
      "+refs/tags/*:refs/tags/*",
      ...(tip ? [`+${tip.ref}:${TIP}`] : []),
    ];
    // Commits alone, where the server can leave out their files.
    await run(
      "fetch",
      "--quiet",
      "--prune",
      "--no-tags",
      "--no-recurse-submodules",
      "--filter=tree:0",
      "origin",
      ...refs,
    );

    if (await this.#contains(cwd, id)) return CONTAINS;
    const isInRepository = (await this.#findCommit(cwd)) !== undefined;
    if (isPinned) return { type: "pinned", isInRepository };
    return { type: tip && (await this.#contains(cwd, TIP)) ? "behind" : "off-branch", isInRepository };
  }
}

function ignoreFailure(error: unknown): undefined {
  if (!(error instanceof FairleadError)) throw error;
  return undefined;
}
