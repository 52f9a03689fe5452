/** Renders sources as the controller would, from files on this machine and with no cluster. */
import { relative } from "node:path";
import { ANNOTATIONS } from "../argo/api/names.ts";
import { FairleadError } from "../core/errors.ts";
import { Limiter } from "../core/limiter.ts";
import type { Manifest } from "../core/object.ts";
import { MINUTE } from "../core/units.ts";
import { fetchSource } from "../source/fetch/fetch.ts";
import { type FetchedDir, isWithin } from "../source/fetch/source-dir.ts";
import { generateManifests, type SourceHost, surveyInputs } from "../source/generate.ts";
import { checkRepoSources, type RepoAccess, type RepoSource } from "../source/resolve.ts";
import { createUserKeyring, NO_MACHINE_IDENTITY, type SopsKeyring } from "../source/sops/keyring.ts";
import type {
  DependencyAccess,
  DependencyRef,
  RenderContext,
  Rendered,
  RenderLimits,
  Source,
} from "../source/source.ts";
import { parseAlias, withoutCredentials } from "../source/url.ts";
import { requireChart } from "../source/values-from.ts";
import { RenderPool, type TenantOptions } from "../source/workspace/pool.ts";
import { type ProgramEnv, ProgramError } from "../source/workspace/program.ts";
import { type InputSurvey, runInWorkspace, Workspace } from "../source/workspace/workspace.ts";
import type { CheckFinding } from "./report.ts";
import { copyAsCheckedOut, type WorkTree } from "./work-tree.ts";

export interface OfflineRenderRequest extends Pick<RenderContext, "plugins" | "pluginTimeout"> {
  readonly name: string;
  readonly instanceName?: string;
  readonly namespace: string;
  readonly project: string;
  readonly sources: readonly Source[];
  readonly kustomizeBuildOptions: readonly string[];
  readonly limits?: RenderLimits;
  /** The annotation `fairlead.dev/patches`, not yet checked. */
  readonly patches?: string;
  /** The annotation `fairlead.dev/values-from`, whose values there is no cluster to ask for. */
  readonly valuesFrom?: string;
  /** The URLs of the repositories that a chart's dependency may refer to by name. */
  readonly aliases?: Readonly<Record<string, string>>;
  /** What the project lets the sources' files name. The digest stands for the rules. */
  readonly rules?: Pick<RepoAccess, "forbids" | "forbidsDownload"> & { readonly digest: string };
}

export interface OfflineRenderOutput extends Pick<Rendered, "unread" | "unparsed"> {
  readonly manifests: readonly Manifest[];
  /** The files and folders of the work tree that went into it. */
  readonly read: readonly string[];
  readonly repeated: readonly string[];
  readonly skipped: readonly string[];
  /** A sentence for each input whose values were made up or left out. */
  readonly missingInputs: readonly string[];
}

/** One of the two is set. */
export type OfflineRenderResult = { readonly output?: OfflineRenderOutput; readonly failure?: CheckFinding };

const AT_ONCE = 8;
const UNRESTRICTED = { forbids: () => undefined, credentialsFor: () => undefined };

/** An offline render's proxy, as a schema or a plugin can name a URL that no scan finds. Port 0 fails at once. */
const DEAD_END = "http://127.0.0.1:0";
const PROXIES = { HTTP_PROXY: DEAD_END, HTTPS_PROXY: DEAD_END, http_proxy: DEAD_END };
const STOPPED_REQUEST = /"(https?:[^"]+)": proxyconnect/;

/** The environment of an offline render. A plugin is the user's own program, and needs the user's variables. */
function buildOfflineEnv({ plugins = [] }: Pick<RenderContext, "plugins">): RenderContext["env"] {
  const own = Object.entries(process.env).filter(([name]) =>
    plugins.length > 0 ? !/_proxy$/i.test(name) : name === "PATH",
  );
  return { ...Object.fromEntries(own), ...PROXIES };
}

/** The user's variables for sops, with every way to a key service closed. age and PGP keys need none. */
function toOfflineKeyEnv(env: ProgramEnv): ProgramEnv {
  const local = Object.entries(env).filter(([name]) => !/_proxy$|^(?:AWS|AZURE|GOOGLE|HUAWEICLOUD|VAULT)_/i.test(name));
  return { ...Object.fromEntries(local), ...NO_MACHINE_IDENTITY, ...PROXIES, SOPS_HC_VAULT_ALLOWLIST: "none" };
}

/** Something is not on this machine, and may not be fetched. */
export class OfflineError extends FairleadError {
  readonly finding: CheckFinding;

  constructor(url: string) {
    super("input", "It needs the network.");
    this.finding = { type: "needs-network", message: `It needs ${withoutCredentials(url)}.` };
  }
}

export interface OfflineRendererOptions {
  readonly mayFetch: boolean;
  readonly signal: AbortSignal;
  /** Whether the files are a stranger's. They then get nothing decrypted, and no base from this machine. */
  readonly isUntrusted?: boolean;
}

/** Gives the files of a source that is on this machine, or undefined for one that has to be fetched. */
export type OpenSource = (source: RepoSource) => Promise<FetchedDir | undefined>;

/** What a render has learnt on its way. */
interface RenderLog {
  readonly read: string[];
  readonly missingInputs: string[];
  /** The first thing that it wanted from the network, and could not have. */
  refused?: string;
  missingPlugin?: string;
}

export class OfflineRenderer {
  readonly #options: OfflineRendererOptions;
  readonly #pool: RenderPool;
  readonly #limit = new Limiter(AT_ONCE);
  readonly #running = new Set<Promise<unknown>>();
  readonly #roots = new Map<WorkTree, Promise<string>>();

  constructor(options: OfflineRendererOptions) {
    this.#options = options;
    this.#pool = new RenderPool({ allowLocalRepos: !options.isUntrusted, timeLimit: 5 * MINUTE });
  }

  /** Renders an Application's sources. `extras` go into the context, as a cluster's capabilities may. */
  render(
    request: OfflineRenderRequest,
    open: OpenSource,
    extras?: Partial<RenderContext>,
  ): Promise<OfflineRenderResult> {
    return this.#queue(() => this.#attempt(request, open, extras));
  }

  /** Tells the survey what a render would read. It does nothing where the sources are refused. */
  survey(request: OfflineRenderRequest, open: (source: RepoSource) => Promise<FetchedDir>, survey: InputSurvey) {
    const { sources, ...context } = this.#toContext(request);
    const host = this.#createHost({ repositories: UNRESTRICTED, recorder: survey, fetch: open });
    return this.#queue(() =>
      surveyInputs({ sources, context }, host, survey).catch((error: unknown) => {
        if (!(error instanceof FairleadError)) throw error;
      }),
    );
  }

  /** A work tree as a source's files: itself, unless it has files that would not reach the controller. */
  async checkOut(workTree: WorkTree, revision = "HEAD"): Promise<FetchedDir> {
    if (workTree.linkError) throw new FairleadError("input", workTree.linkError);
    const copy = async (): Promise<string> => {
      const folder = await this.createFolder();
      await copyAsCheckedOut(workTree, folder);
      return folder;
    };
    const opening =
      this.#roots.get(workTree) ?? (workTree.ignored.length > 0 ? copy() : Promise.resolve(workTree.root));
    this.#roots.set(workTree, opening);
    const root = await opening;
    return { root, path: root, revision, isWorkTree: true };
  }

  /** An empty folder, which lasts until this is closed. */
  createFolder(): Promise<string> {
    return this.#pool.createFolder();
  }

  async close(): Promise<void> {
    this.#limit.clear();
    await Promise.allSettled(this.#running);
    this.#pool.close();
  }

  #queue<T>(task: () => Promise<T>): Promise<T> {
    return this.#limit.add(() => {
      const running = task();
      this.#running.add(running);
      return running.finally(() => this.#running.delete(running));
    });
  }

  #toContext({
    patches: _patches,
    aliases: _aliases,
    rules: _rules,
    valuesFrom: _valuesFrom,
    ...app
  }: OfflineRenderRequest) {
    const { mayFetch, isUntrusted } = this.#options;
    const limits = { ...app.limits, confinesBuiltPlugins: isUntrusted };
    return { ...app, limits, env: mayFetch ? undefined : buildOfflineEnv(app) };
  }

  #createHost(tenant: Omit<TenantOptions, "signal">): SourceHost<RepoSource> {
    const { repositories } = tenant;
    // The repository itself may well go by a path of this machine.
    const resolve = (sources: readonly Source[]) => checkRepoSources({ sources, repositories }, true);
    return { ...this.#pool.createHost({ ...tenant, signal: this.#options.signal }), resolve };
  }

  #createKeyring({ missingInputs }: RenderLog): SopsKeyring {
    const { mayFetch, isUntrusted: isLocked } = this.#options;
    const outcome = "It was not decrypted here, so it was checked with made-up values";
    const onMissingKey = (problem: string): void =>
      void missingInputs.push(`${problem}. ${outcome}. The controller needs one of those keys.`);
    return { ...createUserKeyring(mayFetch ? process.env : toOfflineKeyEnv(process.env)), isLocked, onMissingKey };
  }

  #createTenant({ aliases = {}, rules }: OfflineRenderRequest, open: OpenSource, user: Workspace, log: RenderLog) {
    const refuse = (what: string): never => {
      log.refused ??= what;
      throw new OfflineError(what);
    };
    const recordFetch = (url: string): void => (this.#options.mayFetch ? undefined : refuse(url));
    const resolveDependency = ({ repository }: DependencyRef): DependencyAccess => {
      const name = parseAlias(repository);
      const url = name === undefined ? repository : Object.entries(aliases).find(([each]) => each === name)?.[1];
      // Many Secrets are made elsewhere, so this is no fault of the chart.
      return url === undefined ? refuse(`the repository Secret for ${repository}`) : { url };
    };
    const roots = new Set<string>();
    const recordRead = (path: string): void => {
      for (const root of roots) if (isWithin(root, path)) log.read.push(relative(root, path) || ".");
    };
    const fetch = async (repoSource: RepoSource): Promise<FetchedDir> => {
      const local = await open(repoSource);
      if (local) roots.add(local.root);
      else recordFetch(repoSource.source.repoURL);
      return local ?? ((await fetchSource(repoSource.source, user)) as FetchedDir);
    };
    const repositories = { ...UNRESTRICTED, ...rules, resolveDependency };
    const recorder = { recordRead, recordFetch, markUnbounded: () => {} };
    return { repositories, recorder, fetch, keyring: this.#createKeyring(log) };
  }

  async #attempt(
    request: OfflineRenderRequest,
    open: OpenSource,
    extras?: Partial<RenderContext>,
  ): Promise<OfflineRenderResult> {
    const { valuesFrom, patches: yaml = "" } = request;
    const log: RenderLog = { read: [], missingInputs: [] };
    if (valuesFrom && !extras?.valuesFrom)
      log.missingInputs.push(`Its values in ${valuesFrom} are in the cluster, so it was checked without them.`);
    // Fetching is done as the user, whose logins reach private repositories. Rendering has none of theirs.
    const user = new Workspace({ name: "", namespace: "", signal: this.#options.signal });
    const host = this.#createHost(this.#createTenant(request, open, user, log));
    const onMissingPlugin = (wanted: string): void => {
      log.missingPlugin = wanted;
    };
    const { sources, ...context } = { ...this.#toContext(request), onMissingPlugin, ...extras };
    const patches = { yaml, name: ANNOTATIONS.patches };
    try {
      const response = await runInWorkspace(user, () => generateManifests({ sources, context, patches }, host));
      if (valuesFrom) requireChart(response.types);
      const { manifests, repeated, skipped = [], unread, unparsed } = response;
      return {
        output: { manifests, repeated, skipped, unread, unparsed, missingInputs: log.missingInputs, read: log.read },
      };
    } catch (error) {
      if (!(error instanceof FairleadError)) throw error;
      return { failure: this.#describeFailure(error, log) };
    }
  }

  #describeFailure(error: FairleadError, { missingPlugin, missingInputs, ...log }: RenderLog): CheckFinding {
    const { message } = error;
    if (missingPlugin) return { type: "needs-plugin", message: `It needs the plugin.yaml of ${missingPlugin}.` };
    if (error instanceof OfflineError) return error.finding;
    const refused = log.refused ?? (this.#options.mayFetch ? undefined : STOPPED_REQUEST.exec(message)?.[1]);
    if (refused) return new OfflineError(refused).finding;
    // A chart may well refuse a value that is made up or missing.
    if (missingInputs.length > 0 && error instanceof ProgramError)
      return { type: "needs-secrets", message: [message, ...missingInputs].join("\n") };
    return { type: "broken", message };
  }
}
