/** The folder in which sources are fetched and rendered, and the limits on that work. */

import { lstatSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { FairleadError, getMessage } from "../../core/errors.ts";
import type { FetchedDir } from "../fetch/source-dir.ts";
import type { SourceHost } from "../generate.ts";
import { checkRepoSources, type RepoAccess, type RepoSource } from "../resolve.ts";
import type { RenderContext, Source } from "../source.ts";
import { withoutCredentials } from "../url.ts";
import { createProcessLimiter, FETCHING, RENDERING } from "./limiter.ts";
import { withScope } from "./scope.ts";
import {
  getTemporaryPrefix,
  type InputRecorder,
  type RenderTenant,
  removeLeftovers,
  runInWorkspace,
  Workspace,
  type WorkspaceTask,
} from "./workspace.ts";

export interface RenderPoolOptions {
  readonly allowLocalRepos: boolean;
  /** The time limit for one poll, fetch or render, in milliseconds. */
  readonly timeLimit: number;
}

/** What one Application brings to the pool. */
export interface TenantOptions {
  readonly repositories: RepoAccess;
  readonly recorder: InputRecorder;
  readonly signal: AbortSignal;
  fetch(source: RepoSource, index: number): Promise<FetchedDir>;
}

const MAX_BYTES = 16 * 1024 * 1024;

export class RenderPool {
  readonly #options: RenderPoolOptions;
  #folder = makeFolder(tmpdir());
  #isClosed = false;
  readonly #limiters = { Fetching: createProcessLimiter(FETCHING), Rendering: createProcessLimiter(RENDERING) };

  constructor(options: RenderPoolOptions) {
    this.#options = options;
    void removeLeftovers(dirname(this.#folder), "sources");
  }

  async createFolder(): Promise<string> {
    return mkdtemp(join(this.#ensureFolder(), "files-"));
  }

  /** Runs a fetch. Applications share it, so it has nothing of theirs but the source's own credentials. */
  fetch<T>(repoSource: RepoSource, signal: AbortSignal, work: WorkspaceTask<T>): Promise<T> {
    const { credentials } = repoSource;
    const access = { forbids: () => undefined, credentialsFor: () => credentials, findFetched: () => undefined };
    return this.#run("Fetching", repoSource, { name: "", namespace: "", signal }, access, work);
  }

  /** The host that renders for a tenant: within the pool's limits, and with none of this machine's logins. */
  createHost({ repositories, recorder, signal, fetch }: TenantOptions): SourceHost<RepoSource> {
    return {
      resolve: (sources) => checkRepoSources({ sources, repositories }, this.#options.allowLocalRepos),
      async fetch(sources) {
        const fetched = new Map<Source, FetchedDir>();
        for (const [index, each] of sources.entries()) fetched.set(each.source, await fetch(each, index));
        return fetched;
      },
      run: (repoSource, fetched, context, work) => {
        const access = { ...repositories, recorder, findFetched: (source: Source) => fetched.get(source) };
        return this.#run("Rendering", repoSource, { ...context, sources: [...fetched.keys()], signal }, access, work);
      },
    };
  }

  close(): void {
    this.#isClosed = true;
    try {
      rmSync(this.#folder, { recursive: true, force: true, maxRetries: 3 });
    } catch {
      // The next controller on this machine removes it.
    }
  }

  /** The pool's folder. If a cleaner has removed it, it gets a new name, since anyone may have taken the old. */
  #ensureFolder(): string {
    try {
      const stats = lstatSync(this.#folder, { throwIfNoEntry: false });
      const isOwn = stats?.isDirectory() && stats.uid === (process.geteuid?.() ?? stats.uid);
      if (!isOwn && !this.#isClosed) this.#folder = makeFolder(dirname(this.#folder));
    } catch {
      // The work that needs the folder fails, says why, and is tried again.
    }
    return this.#folder;
  }

  async #run<T>(
    task: "Fetching" | "Rendering",
    { source }: RepoSource,
    context: RenderContext & { signal: AbortSignal },
    access: Pick<RenderTenant, "forbids" | "credentialsFor" | "findFetched" | "recorder">,
    work: WorkspaceTask<T>,
  ): Promise<T> {
    const { allowLocalRepos, timeLimit } = this.#options;
    const url = withoutCredentials(source.repoURL);
    const what = `${task} ${task === "Rendering" ? source.chart || source.path || url : url}`;
    return withScope([context.signal], async (scope) => {
      const clock = startCountdown(timeLimit, scope.signal, () =>
        scope.abort(new FairleadError("failed", `${what} took more than ${timeLimit / 1000} s, which is the limit.`)),
      );
      // Waiting behind others is not held against it.
      const runLimited: RenderTenant["runLimited"] = (launch) => {
        clock.pause();
        return this.#limiters[task](url, () => {
          clock.resume();
          return launch();
        });
      };
      const tenant = { ...access, folder: this.#ensureFolder(), allowLocalRepos, maxBytes: MAX_BYTES, runLimited };
      const workspace = new Workspace({ ...context, signal: scope.signal }, tenant);
      return runInWorkspace(workspace, work).catch((error: unknown) => {
        // curl's timing would make the same failure a new message, and so a write of every status.
        const message = getMessage(error).replace(/ after \d+ ms/g, "");
        if (error instanceof FairleadError) throw new FairleadError(error.code, message);
        throw new FairleadError("failed", `${what} failed: ${message}`, { cause: error });
      });
    });
  }
}

function makeFolder(parent: string): string {
  mkdirSync(parent, { recursive: true });
  return realpathSync(mkdtempSync(join(parent, getTemporaryPrefix("sources"))));
}

function startCountdown(milliseconds: number, until: AbortSignal, onEnd: () => void) {
  let left = milliseconds;
  let since = 0;
  let timer: NodeJS.Timeout | undefined;
  const pause = () => {
    clearTimeout(timer);
    left -= performance.now() - since;
  };
  const resume = () => {
    since = performance.now();
    if (!until.aborted) timer = setTimeout(onEnd, Math.max(left, 0));
  };
  until.addEventListener("abort", pause);
  resume();
  return { pause, resume };
}
