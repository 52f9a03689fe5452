/** One side of a preview, the base or the work tree. It renders only what is asked for, and shares what is the same. */

import { relative } from "node:path";
import { createTreeFetcher } from "../check/applicationset.ts";
import {
  OfflineError,
  type OfflineRenderer,
  type OfflineRenderRequest,
  type OfflineRenderResult,
} from "../check/renderer.ts";
import {
  followRoots,
  type IsOwn,
  type RepoScan,
  type ScanDeps,
  type ScanRoots,
  THIS_REPOSITORY,
  toRequestKey,
} from "../check/scan.ts";
import type { WorkTree } from "../check/work-tree.ts";
import { memoize } from "../core/collections.ts";
import { FairleadError } from "../core/errors.ts";
import { getTargetRevision } from "../core/revision.ts";
import { isChartSource } from "../source/fetch/fetch.ts";
import { isLocalRemote } from "../source/fetch/git/refs.ts";
import { type FetchedDir, isWithin } from "../source/fetch/source-dir.ts";
import type { RepoSource } from "../source/resolve.ts";
import type { RenderContext, Source } from "../source/source.ts";
import type { InputSurvey } from "../source/workspace/workspace.ts";
import { type AppInputs, type ChangedPaths, followLinks, TextIndex, type TextTest } from "./inputs.ts";
import { mayBeParent } from "./parents.ts";
import { toBranchName } from "./revisions.ts";

/** What both sides have. */
export interface SideDeps extends Pick<ScanDeps, "given" | "signal" | "openRemote"> {
  readonly renderer: OfflineRenderer;
  readonly changed: ChangedPaths;
  readonly mayFetch: boolean;
  readonly plugins: Pick<RenderContext, "plugins" | "pluginTimeout">;
  /** The files of any other revision, if the clone has it. */
  openRevision(revision: string): Promise<WorkTree | undefined>;
  /** A folder with nothing in it. */
  readonly emptyDir: string;
}

/** What makes a side the one that it is. */
export interface SideOptions {
  readonly workTree: WorkTree;
  /** What stands for its commit, as in `$ARGOCD_APP_REVISION`. */
  readonly revision: string;
  readonly isOwn: IsOwn;
  /** The revisions of this repository that the merge moves. */
  readonly followed: readonly string[];
  /** The base and the repositories that its Applications name, if this is the work tree. */
  readonly base?: { readonly files: RepoSide; readonly repoURLs: ReadonlySet<string> };
}

export class RepoSide {
  readonly texts: TextIndex;
  /** The file or folder that was asked about. */
  readonly scope: string;
  readonly #options: SideOptions;
  readonly #work: WorkTree;
  readonly #deps: SideDeps;
  readonly #base: RepoSide | undefined;
  readonly #inputs = new Map<string, Promise<AppInputs>>();
  readonly #renders = new Map<string, Promise<OfflineRenderResult>>();
  readonly #tests = new Map<string, TextTest>();

  constructor(options: SideOptions, deps: SideDeps) {
    this.texts = new TextIndex(options.workTree);
    this.scope = options.workTree.scope;
    this.#options = options;
    this.#work = options.workTree;
    this.#deps = deps;
    this.#base = options.base?.files;
  }

  /** Finds every Application and set. Of the apps, it renders only the known `parents` and those that may be one. */
  scan(roots: ScanRoots, parents: ReadonlySet<string>): Promise<RepoScan> {
    const { given, signal, mayFetch, openRemote } = this.#deps;
    const fetchTree = createTreeFetcher(signal);
    return followRoots(roots, {
      workTree: this.#work,
      given,
      signal,
      openRemote,
      render: async (request) => {
        const inputs = await this.listInputs(request, { withPinned: true });
        const isWanted = parents.has(request.name) || (await mayBeParent(request, inputs, this.texts));
        return isWanted ? this.render(request) : undefined;
      },
      openTree: async (wanted) => {
        const own = await this.#findWorkTree(wanted.repoURL, wanted.revision);
        if (own) return own.tree;
        if (!mayFetch) throw new OfflineError(wanted.repoURL);
        return fetchTree(wanted);
      },
    });
  }

  /** The sources in this repository that stay at a revision of their own. */
  listPinned({ sources }: OfflineRenderRequest): Source[] {
    return sources.filter(
      (source) => this.#isHere(source) && !this.#follows(source.repoURL, getTargetRevision(source)),
    );
  }

  /** The files that an app is rendered from. With `withPinned`, its pinned sources count as if they were not. */
  listInputs(request: OfflineRenderRequest, { withPinned = false } = {}): Promise<AppInputs> {
    const isAsIf = withPinned && this.listPinned(request).length > 0;
    return memoize(this.#inputs, `${isAsIf} ${toRequestKey(request)}`, async () => {
      const before = await this.#base?.listInputs(request, { withPinned });
      return before && !this.#isChanged(before) ? before : this.#survey(request, isAsIf);
    });
  }

  /** Whether these sources may give other manifests on the two sides. */
  async isReached(request: OfflineRenderRequest, options?: { readonly withPinned: boolean }): Promise<boolean> {
    return this.#isChanged(await (this.#base ?? this).listInputs(request, options));
  }

  /** Renders an app once. Where the change does not reach it, the base's render serves both sides. */
  render(request: OfflineRenderRequest): Promise<OfflineRenderResult> {
    return memoize(this.#renders, toRequestKey(request), async () => {
      // The base is trusted, and would read what a branch may not.
      const isShared = !request.sources.some(({ repoURL }) => this.#isOffLimits(repoURL));
      return this.#base && isShared && !(await this.isReached(request))
        ? this.#base.render(request)
        : this.renderUncached(request);
    });
  }

  /** Renders an app afresh. `extras` go into the context, as a cluster's capabilities may. */
  renderUncached(request: OfflineRenderRequest, extras?: Partial<RenderContext>): Promise<OfflineRenderResult> {
    const { renderer, plugins } = this.#deps;
    return renderer.render({ ...request, ...plugins }, (source) => this.#open(source), extras);
  }

  #isChanged(inputs: AppInputs): boolean {
    // A link that leads out of the repository stops every render.
    const hasNewLinkError = this.#base !== undefined && this.#work.linkError !== this.#base.#work.linkError;
    return this.#deps.changed.affects(inputs) || (hasNewLinkError && inputs.paths.length > 0);
  }

  #isHere(source: Source): boolean {
    return !isChartSource(source) && (source.repoURL === THIS_REPOSITORY || this.#options.isOwn(source.repoURL ?? ""));
  }

  #follows(url: string | undefined, revision: string): boolean {
    return url === THIS_REPOSITORY || this.#options.followed.includes(toBranchName(revision));
  }

  /** A branch must not get a repository of this machine into the report, unless the base names it. */
  #isOffLimits(url: string | undefined): boolean {
    const { base } = this.#options;
    if (!base || url === undefined || url === THIS_REPOSITORY) return false;
    return !base.repoURLs.has(url) && isLocalRemote({ url });
  }

  /** The files that a repository has at a revision, if they are on this machine. */
  async #findWorkTree(repoURL: string, revision: string): Promise<WorkTree | undefined> {
    if (this.#isHere({ repoURL }))
      return this.#follows(repoURL, revision) ? this.#work : this.#deps.openRevision(revision);
    if (this.#isOffLimits(repoURL))
      throw new FairleadError("refused", `${repoURL} is on this machine, outside the repository, and is not read.`);
    return undefined;
  }

  async #open({ source, isGit, revision }: RepoSource): Promise<FetchedDir | undefined> {
    const { renderer, mayFetch } = this.#deps;
    const workTree = isGit ? await this.#findWorkTree(source.repoURL, revision) : undefined;
    if (workTree)
      return renderer.checkOut(workTree, workTree === this.#work ? this.#options.revision : revision.slice(0, 12));
    if (!mayFetch && this.#isHere(source)) throw new OfflineError(`the revision ${revision}, which this clone lacks`);
    return undefined;
  }

  async #survey(request: OfflineRenderRequest, withPinned: boolean): Promise<AppInputs> {
    const { renderer, plugins, emptyDir } = this.#deps;
    const { root } = this.#work;
    const paths = new Set<string>();
    let isUnbounded = false;
    let hasRemoteSource = false;
    const survey: InputSurvey = {
      recordRead: (path) => void (isWithin(root, path) && paths.add(relative(root, path) || ".")),
      recordFetch: () => {},
      markUnbounded: () => {
        isUnbounded = true;
      },
      mentions: (word) => this.texts.some(followLinks(paths, this.#work), this.#toTest(word)),
    };
    const open = async ({ source, revision }: RepoSource): Promise<FetchedDir> => {
      const isRead = this.#isHere(source) && (withPinned || this.#follows(source.repoURL, revision));
      hasRemoteSource ||= !isRead;
      return {
        root: isRead ? root : emptyDir,
        path: isRead ? root : emptyDir,
        revision: this.#options.revision,
        isWorkTree: true,
      };
    };
    await renderer.survey({ ...request, ...plugins }, open, survey);
    return { paths: followLinks(paths, this.#work), isUnbounded: isUnbounded && paths.size > 0, hasRemoteSource };
  }

  #toTest(word: string): TextTest {
    return memoize(this.#tests, word, () => (text) => text.includes(word));
  }
}
