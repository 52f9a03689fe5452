/** The folder in which sources are fetched and rendered, and the limits on that work. */

import { randomUUID } from "node:crypto";
import { lstatSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { FairleadError, getMessage } from "../../core/errors.ts";
import type { FetchedDir } from "../fetch/source-dir.ts";
import type { SourceHost } from "../generate.ts";
import { checkRepoSources, type RepoAccess, type RepoSource } from "../resolve.ts";
import { createProjectKeyring, type SopsKeyring } from "../sops/keyring.ts";
import type { RenderContext, Source } from "../source.ts";
import { parseRepoAddress, toRepoIdentity, withoutCredentials } from "../url.ts";
import { getTemporaryPrefix, removeLeftovers } from "./leftovers.ts";
import { FETCHING, type LimitedWork, ProcessLimiter, RENDERING } from "./limiter.ts";
import { createMemoryGuard } from "./memory.ts";
import { rewordError, runProgram } from "./program.ts";
import { runInRenderServer } from "./render-server.ts";
import { withScope } from "./scope.ts";
import { type InputRecorder, type RenderTenant, runInWorkspace, Workspace, type WorkspaceTask } from "./workspace.ts";

export interface RenderPoolOptions {
  readonly allowLocalRepos: boolean;
  /** The time limit for one poll, fetch or render, in milliseconds. */
  readonly timeLimit: number;
  /** The folder of a render server, which then runs the programs that render. */
  readonly renderServer?: string;
}

/** What one Application brings to the pool. */
export interface TenantOptions {
  readonly repositories: RepoAccess;
  readonly recorder: InputRecorder;
  /** Default: it has no key. */
  readonly keyring?: SopsKeyring;
  readonly signal: AbortSignal;
  fetch(source: RepoSource, index: number): Promise<FetchedDir>;
}

/** One fetch or render. */
interface PoolTask extends Omit<LimitedWork, "signal"> {
  readonly kind: "Fetching" | "Rendering";
  /** What errors call the thing that is fetched or rendered. */
  readonly subject: string;
  readonly context: RenderContext & { signal: AbortSignal };
  readonly access: Omit<RenderTenant, "folder" | "tmpfs" | "keyring" | "allowLocalRepos" | "maxBytes" | "run">;
  readonly keyring?: SopsKeyring;
  /** Where its scratch folder goes. */
  readonly folder: PoolFolder;
  readonly launch: RenderTenant["run"];
}

const MAX_BYTES = 16 * 1024 * 1024;
const NO_KEYS = createProjectKeyring("*", () => []);
/** The folder within a render server's that is in memory. */
const SHARED_TMPFS = "memory";

export class RenderPool {
  readonly #options: RenderPoolOptions;
  /** Holds the scratch folders of fetches, and so their keys. A render server cannot see it. */
  readonly #private = new PoolFolder(tmpdir());
  /** Holds what was fetched, and the scratch folders of renders. */
  readonly #shared: PoolFolder;
  readonly #limiters = { Fetching: new ProcessLimiter(FETCHING), Rendering: new ProcessLimiter(RENDERING) };
  readonly #memory = createMemoryGuard();
  readonly #launchHere: RenderTenant["run"] = (program, args, options) =>
    runProgram(program, args, { ...options, memory: this.#memory });

  constructor(options: RenderPoolOptions) {
    this.#options = options;
    this.#shared = options.renderServer === undefined ? this.#private : new PoolFolder(options.renderServer);
  }

  async createFolder(): Promise<string> {
    return mkdtemp(join(this.#shared.ensure(), "files-"));
  }

  /** A path that is free, and that no render server can see. */
  choosePrivatePath(): string {
    return join(this.#private.ensure(), `git-${randomUUID()}`);
  }

  /**
   * Runs a fetch. Applications share it, so it has nothing of theirs but the source's own credentials. `work` may be
   * stopped and run again. A poll is timed apart from a checkout, which takes far longer.
   */
  fetch<T>(
    purpose: "poll" | "checkout",
    repoSource: RepoSource,
    signal: AbortSignal,
    work: WorkspaceTask<T>,
  ): Promise<T> {
    const { credentials, source } = repoSource;
    const subject = withoutCredentials(source.repoURL);
    const key = `${purpose} ${repoSource.key} ${purpose === "poll" ? "" : repoSource.revision}`;
    const group = parseRepoAddress(subject)?.host ?? "";
    const context = { name: "", namespace: "", signal };
    const access = { forbids: () => undefined, credentialsFor: () => credentials, findFetched: () => undefined };
    return this.#run(
      { kind: "Fetching", subject, key, group, context, access, folder: this.#private, launch: this.#launchHere },
      work,
    );
  }

  /** The host that renders for a tenant: within the pool's limits, and with none of this machine's logins. */
  createHost({ repositories, recorder, keyring, signal, fetch }: TenantOptions): SourceHost<RepoSource> {
    return {
      resolve: (sources) => checkRepoSources({ sources, repositories }, this.#options.allowLocalRepos),
      async fetch(sources) {
        const fetched = new Map<Source, FetchedDir>();
        for (const [index, each] of sources.entries()) fetched.set(each.source, await fetch(each, index));
        return fetched;
      },
      run: ({ source }, fetched, given, work) => {
        const access = { ...repositories, recorder, findFetched: (source: Source) => fetched.get(source) };
        const context = { ...given, sources: [...fetched.keys()], signal };
        const group = toRepoIdentity(source.repoURL);
        const subject = source.chart || source.path || withoutCredentials(source.repoURL);
        const key = [given.project, given.namespace, given.name, group, subject].join(" ");
        const launch = this.#createLauncher([...fetched.values()].map(({ root }) => root));
        return this.#run(
          { kind: "Rendering", subject, key, group, context, access, keyring, folder: this.#shared, launch },
          work,
        );
      },
    };
  }

  close(): void {
    this.#private.remove();
    this.#shared.remove();
  }

  /** Starts the programs of a render whose sources are in `roots`. */
  #createLauncher(roots: readonly string[]): RenderTenant["run"] {
    const { renderServer } = this.#options;
    if (renderServer === undefined) return this.#launchHere;
    return (program, args, options, own) => {
      // The keys stay with the controller.
      if (program === "sops") return this.#launchHere(program, args, options, own);
      const { signal, ...rest } = options;
      return runInRenderServer(renderServer, { ...rest, program, args, folders: [...own, ...roots] }, signal);
    };
  }

  async #run<T>(task: PoolTask, work: WorkspaceTask<T>): Promise<T> {
    const { kind, key, group, context, access, keyring = NO_KEYS, folder, launch } = task;
    const { allowLocalRepos, timeLimit, renderServer } = this.#options;
    const tmpfs = renderServer && kind === "Rendering" ? join(renderServer, SHARED_TMPFS) : undefined;
    const what = `${kind} ${task.subject}`;
    return this.#limiters[kind].run({ key, group, signal: context.signal }, (runLimited, signal) =>
      withScope([signal], async (scope) => {
        const clock = startCountdown(timeLimit, scope.signal, () =>
          scope.abort(new FairleadError("failed", `${what} took more than ${timeLimit / 1000} s, which is the limit.`)),
        );
        // Waiting behind others is not held against it.
        const run: RenderTenant["run"] = (...given) => {
          clock.pause();
          return runLimited(() => {
            clock.resume();
            return launch(...given);
          });
        };
        const tenant = {
          ...access,
          folder: folder.ensure(),
          tmpfs,
          keyring,
          allowLocalRepos,
          maxBytes: MAX_BYTES,
          run,
        };
        const workspace = new Workspace({ ...context, signal: scope.signal }, tenant);
        return runInWorkspace(workspace, work).catch((error: unknown) => {
          // curl's timing would make the same failure a new message, and so a write of every status.
          const message = getMessage(error).replace(/ after \d+ ms/g, "");
          if (error instanceof FairleadError) throw rewordError(error, message);
          throw new FairleadError("failed", `${what} failed: ${message}`, { cause: error });
        });
      }),
    );
  }
}

/** A folder of this process's, which is made again if a cleaner removes it. */
class PoolFolder {
  #path: string;
  #isRemoved = false;

  constructor(parent: string) {
    this.#path = makeFolder(parent);
    void removeLeftovers(dirname(this.#path), "sources");
  }

  /** Its path. If it has gone, it gets a new name, since anyone may have taken the old. */
  ensure(): string {
    try {
      const stats = lstatSync(this.#path, { throwIfNoEntry: false });
      const isOwn = stats?.isDirectory() && stats.uid === (process.geteuid?.() ?? stats.uid);
      if (!isOwn && !this.#isRemoved) this.#path = makeFolder(dirname(this.#path));
    } catch {
      // The work that needs the folder fails, says why, and is tried again.
    }
    return this.#path;
  }

  remove(): void {
    this.#isRemoved = true;
    try {
      rmSync(this.#path, { recursive: true, force: true, maxRetries: 3 });
    } catch {
      // The next controller on this machine removes it.
    }
  }
}

function makeFolder(parent: string): string {
  mkdirSync(parent, { recursive: true });
  return realpathSync(mkdtempSync(join(parent, getTemporaryPrefix("sources"))));
}

/** Programs that overlap may each pause it and resume it, and a second call changes nothing. */
function startCountdown(milliseconds: number, until: AbortSignal, onEnd: () => void) {
  let left = milliseconds;
  let since = 0;
  let timer: NodeJS.Timeout | undefined;
  const pause = () => {
    if (timer) left -= performance.now() - since;
    clearTimeout(timer);
    timer = undefined;
  };
  const resume = () => {
    if (timer || until.aborted) return;
    since = performance.now();
    timer = setTimeout(onEnd, Math.max(left, 0));
  };
  until.addEventListener("abort", pause);
  resume();
  return { pause, resume };
}
