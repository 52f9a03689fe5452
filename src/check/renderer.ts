/** Renders sources as the controller would, with the work tree for every revision of its own repository. */
import { relative } from "node:path";
import { ANNOTATIONS } from "../argo/api/names.ts";
import { FairleadError } from "../core/errors.ts";
import { toDigest } from "../core/json.ts";
import { Limiter } from "../core/limiter.ts";
import type { Manifest } from "../core/object.ts";
import { MINUTE } from "../core/units.ts";
import { fetchSource } from "../source/fetch/fetch.ts";
import type { FetchedDir } from "../source/fetch/source-dir.ts";
import { generateManifests } from "../source/generate.ts";
import type { RepoAccess } from "../source/resolve.ts";
import { createUserKeyring, NO_MACHINE_IDENTITY } from "../source/sops/keyring.ts";
import type { DependencyAccess, DependencyRef, RenderContext, RenderLimits, Source } from "../source/source.ts";
import { parseAlias, withoutCredentials } from "../source/url.ts";
import { requireChart } from "../source/values-from.ts";
import { RenderPool } from "../source/workspace/pool.ts";
import { type ProgramEnv, ProgramError } from "../source/workspace/program.ts";
import { runInWorkspace, Workspace } from "../source/workspace/workspace.ts";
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

export interface OfflineRenderOutput {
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

type IsOwn = (url: string) => boolean;

/** Stands for the commit, as in `$ARGOCD_APP_REVISION`. */
const REVISION = "HEAD";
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

export class WorkTreeRenderer {
  readonly #work: WorkTree;
  readonly #signal: AbortSignal;
  readonly #mayFetch: boolean;
  readonly #pool = new RenderPool({ allowLocalRepos: true, timeLimit: 5 * MINUTE });
  readonly #limit = new Limiter(AT_ONCE);
  readonly #results = new Map<string, Promise<OfflineRenderResult>>();
  #root: Promise<string> | undefined;

  constructor(workTree: WorkTree, { mayFetch, signal }: { readonly mayFetch: boolean; readonly signal: AbortSignal }) {
    this.#work = workTree;
    this.#signal = signal;
    this.#mayFetch = mayFetch;
  }

  /** Renders an Application's sources. The same request is rendered once. */
  render(request: OfflineRenderRequest, isOwn: IsOwn): Promise<OfflineRenderResult> {
    const key = toDigest({ ...request, rules: request.rules?.digest });
    const rendered = this.#results.get(key) ?? this.#limit.add(() => this.#attempt(request, isOwn));
    this.#results.set(key, rendered);
    return rendered;
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#results.values());
    this.#pool.close();
  }

  async #attempt(request: OfflineRenderRequest, isOwn: IsOwn): Promise<OfflineRenderResult> {
    let refused: string | undefined;
    const recordFetch = (url: string): void => {
      if (this.#mayFetch) return;
      refused ??= url;
      throw new OfflineError(url);
    };
    const { sources, patches: yaml = "", aliases = {}, rules, valuesFrom, ...app } = request;
    const missingInputs = valuesFrom
      ? [`Its values in ${valuesFrom} are in the cluster, so it was checked without them.`]
      : [];
    const onMissingKey = (problem: string): void => {
      missingInputs.push(
        `${problem}. It could not be decrypted here, so it was checked with made-up values. The controller needs one of those keys.`,
      );
    };
    const resolveDependency = ({ repository }: DependencyRef): DependencyAccess => {
      const name = parseAlias(repository);
      const url = name === undefined ? repository : Object.entries(aliases).find(([each]) => each === name)?.[1];
      if (url !== undefined) return { url };
      // Many Secrets are made elsewhere, so this is no fault of the chart.
      refused ??= `the repository Secret for ${repository}`;
      throw new OfflineError(refused);
    };
    const read: string[] = [];
    let root = this.#work.root;
    const recordRead = (path: string): void => void read.push(relative(root, path) || ".");
    const signal = this.#signal;
    // Fetching is done as the user, whose logins reach private repositories. Rendering has none of theirs.
    const user = new Workspace({ name: "", namespace: "", signal });
    const host = this.#pool.createHost({
      repositories: { ...UNRESTRICTED, ...rules, resolveDependency },
      keyring: { ...createUserKeyring(this.#mayFetch ? process.env : toOfflineKeyEnv(process.env)), onMissingKey },
      recorder: { recordRead, recordFetch, markUnbounded: () => {} },
      signal,
      fetch: async ({ source, isGit }) => {
        const isLocal = isGit && isOwn(source.repoURL);
        if (!isLocal) recordFetch(source.repoURL);
        if (isLocal && this.#work.flaw) throw new FairleadError("input", this.#work.flaw);
        root = await this.#ownRoot();
        if (isLocal) return { root, path: root, revision: REVISION, isWorkTree: true };
        return (await fetchSource(source, user)) as FetchedDir;
      },
    });
    let missing: CheckFinding | undefined;
    const onMissingPlugin = (wanted: string): void => {
      missing = { type: "needs-plugin", message: `It needs the plugin.yaml of ${wanted}.` };
    };
    const context = { ...app, onMissingPlugin, env: this.#mayFetch ? undefined : buildOfflineEnv(app) };
    const patches = { yaml, name: ANNOTATIONS.patches };
    try {
      const {
        manifests,
        repeated,
        skipped = [],
        types,
      } = await runInWorkspace(user, () => generateManifests({ sources, context, patches }, host));
      if (valuesFrom) requireChart(types);
      return { output: { manifests, repeated, skipped, missingInputs, read } };
    } catch (error) {
      if (!(error instanceof FairleadError)) throw error;
      if (missing) return { failure: missing };
      const { message } = error;
      refused ??= this.#mayFetch ? undefined : STOPPED_REQUEST.exec(message)?.[1];
      // A chart may well refuse a value that is made up or missing.
      if (!refused && missingInputs.length > 0 && error instanceof ProgramError)
        return { failure: { type: "needs-secrets", message: [...missingInputs, message].join("\n") } };
      return { failure: refused ? new OfflineError(refused).finding : { type: "broken", message } };
    }
  }

  /** The folder to render from: the work tree itself, unless it has files that would not reach the controller. */
  #ownRoot(): Promise<string> {
    const copy = async (): Promise<string> => {
      const folder = await this.#pool.createFolder();
      await copyAsCheckedOut(this.#work, folder);
      return folder;
    };
    this.#root ??= this.#work.ignored.length > 0 ? copy() : Promise.resolve(this.#work.root);
    return this.#root;
  }
}
