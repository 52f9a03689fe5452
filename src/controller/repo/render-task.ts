/** One render of an Application's sources, and whether it still stands. */
import { ANNOTATIONS } from "../../argo/api/names.ts";
import { FairleadError } from "../../core/errors.ts";
import { toDigest } from "../../core/json.ts";
import type { Limiter } from "../../core/limiter.ts";
import { collectRenders } from "../../core/release.ts";
import type { ClusterValues } from "../../core/values-reference.ts";
import { generateManifests, type ManifestResponse } from "../../source/generate.ts";
import type { RepoAccess } from "../../source/resolve.ts";
import { createProjectKeyring } from "../../source/sops/keyring.ts";
import { readClusterValues } from "../../source/values-from.ts";
import type { RenderPool } from "../../source/workspace/pool.ts";
import type { Log } from "../options.ts";
import type { ArtifactCache, RefreshRequest } from "./artifacts.ts";
import type { Artifact, ArtifactListing, ResolvedSource } from "./fetch.ts";
import { hasChangedInputs, type InputRequest, listReadPaths, RenderInputPaths } from "./render-inputs.ts";
import type { ManifestRequest } from "./types.ts";
import type { SignatureVerifier } from "./verifier.ts";

/** What all subscriptions and tree readers share. */
export interface RepoDeps {
  readonly cache: ArtifactCache;
  readonly verifier: SignatureVerifier;
  readonly pool: RenderPool;
  /** Spreads out the news for the apps that a commit has not touched, so that those it has touched get the thread. */
  readonly untouchedPace: Limiter;
  readonly log: Log;
  readonly allowLocalRepos: boolean;
  readonly pollEvery?: number;
  readonly pluginSockets?: string;
  /** A signal that aborts when the sources are closed. */
  readonly scope: AbortSignal;
}

export interface RenderTaskOptions {
  readonly refresh?: RefreshRequest;
  /**
   * The render of the same request at other revisions. Its manifests stand if nothing that they came from has changed.
   */
  readonly earlier?: RenderTask;
  /** Whether the values and the release of the earlier render are taken to be as it was. */
  readonly trustsWatches?: boolean;
}

interface RenderTaskResult {
  readonly response: ManifestResponse;
  readonly request: InputRequest;
  readonly files: readonly ArtifactListing[];
  readonly inputs: RenderInputPaths;
}

/** The digests of values from the cluster, or what keeps them from the app. Undefined if the cluster gave no answer. */
function summarizeValues(reading: Promise<readonly ClusterValues[]>): Promise<string | undefined> {
  const isAnswer = (error: unknown): error is FairleadError =>
    error instanceof FairleadError && !["unreachable", "failed"].includes(error.code);
  return reading.then(
    (values) => values.map(({ digest }) => digest).join(),
    (error: unknown) => (isAnswer(error) ? error.message : undefined),
  );
}

/** One render of a request, which holds its files until `scope` aborts. */
export class RenderTask {
  readonly response: Promise<ManifestResponse>;
  /**
   * Digests of what it has asked of the request on the way: about the repositories that its files name, and the
   * cluster.
   */
  #repositories = new Map<string, { ask(access: RepoAccess): unknown; digest: string }>();
  #capabilities: string | undefined;
  #sopsKeys: string | undefined;
  #values: Promise<readonly ClusterValues[]> | undefined;
  #result: RenderTaskResult | undefined;

  constructor(
    request: ManifestRequest,
    resolved: readonly ResolvedSource[],
    deps: RepoDeps,
    scope: AbortSignal,
    options: RenderTaskOptions,
  ) {
    this.response = this.#run(request, resolved, deps, scope, options);
  }

  /** Whether it has succeeded, and would have read the same files at these revisions. A source with none has not moved. */
  isUntouchedBy(moved: readonly (ArtifactListing | undefined)[]): boolean {
    if (!this.#result) return false;
    const { inputs, request, files } = this.#result;
    return !hasChangedInputs(
      inputs,
      request,
      files,
      files.map((each, index) => moved[index] ?? each),
    );
  }

  /** Whether this request would get the same answers about those repositories, its keys and the cluster. */
  async isValidFor(request: ManifestRequest, trustsWatches = false): Promise<boolean> {
    const asked = [...this.#repositories.values()];
    if (asked.some(({ ask, digest }) => toDigest([ask(request.repositories)]) !== digest)) return false;
    if (this.#sopsKeys !== undefined && this.#sopsKeys !== toDigest([request.sopsKeys?.digest])) return false;
    if (!trustsWatches && !(await this.#hasSameValues(request))) return false;
    if (this.#capabilities === undefined) return true;
    // A cluster that does not answer has not changed.
    if ((await request.capabilities().then(toDigest, () => this.#capabilities)) !== this.#capabilities) return false;
    const all = collectRenders(this.#result?.response.manifests ?? []);
    const renders = trustsWatches ? all.filter(({ inputs }) => inputs?.lookups?.length) : all;
    return renders.length === 0 || ((await request.verifyRenders?.(renders).catch(() => true)) ?? true);
  }

  async #hasSameValues(request: ManifestRequest): Promise<boolean> {
    if (!this.#values || !request.valuesFrom?.length) return true;
    const [had, present] = await Promise.all([this.#values, readClusterValues(request)].map(summarizeValues));
    return had === (present ?? had);
  }

  async #run(
    request: ManifestRequest,
    resolved: readonly ResolvedSource[],
    deps: RepoDeps,
    signal: AbortSignal,
    { refresh, earlier, trustsWatches }: RenderTaskOptions,
  ) {
    const files = await Promise.all(resolved.map((each) => deps.cache.fetchListing(each, signal, refresh)));
    const mayReuse = earlier?.isUntouchedBy(files) && (await earlier.isValidFor(request, trustsWatches));
    const reused = earlier && mayReuse ? this.#reuse(earlier, files) : undefined;
    const render = async (whole: readonly Artifact[]) => {
      const leave = await whole[0]?.renders.enter(signal, earlier ? "urgent" : "bulk");
      const value = await this.#render(request, resolved, whole, deps, signal).finally(leave);
      return { value, paths: listReadPaths(value.inputs, whole) };
    };
    this.#result = reused ?? (await deps.cache.readIntact(resolved, signal, refresh, render));
    return this.#result.response;
  }

  #reuse(earlier: RenderTask, files: readonly ArtifactListing[]): RenderTaskResult | undefined {
    const outcome = earlier.#result;
    if (!outcome) return undefined;
    this.#repositories = earlier.#repositories;
    this.#capabilities = earlier.#capabilities;
    this.#sopsKeys = earlier.#sopsKeys;
    this.#values = earlier.#values;
    return { ...outcome, files, response: { ...outcome.response, revisions: files.map(({ revision }) => revision) } };
  }

  async #render(
    request: ManifestRequest,
    resolved: readonly ResolvedSource[],
    files: readonly Artifact[],
    deps: RepoDeps,
    signal: AbortSignal,
  ) {
    const { name, instanceName, namespace, project, config } = request;
    this.#values = readClusterValues({ ...request, signal });
    const clusterValues = await this.#values;
    const inputs = new RenderInputPaths(files);
    const host = deps.pool.createHost({
      repositories: this.#recordAccess(request),
      recorder: inputs,
      keyring: createProjectKeyring(project, () => {
        this.#sopsKeys = toDigest([request.sopsKeys?.digest]);
        return request.sopsKeys?.secrets ?? [];
      }),
      signal,
      fetch: async (_source, index) => files[index] as Artifact,
    });
    const context = {
      name,
      instanceName,
      namespace,
      project,
      ...request.releaseOptions,
      clusterValues,
      kustomizeBuildOptions: config.kustomizeBuildOptions,
      limits: request.limits,
      pluginSockets: deps.pluginSockets,
      onWarning: (message: string) => deps.log({ level: "info", message, application: request.application }),
      capabilities: async () => {
        const capabilities = await request.capabilities();
        this.#capabilities = toDigest(capabilities);
        return capabilities;
      },
    };
    const patches = { yaml: request.patches ?? "", name: ANNOTATIONS.patches };
    // The sources were resolved in order to poll them.
    const resolve = () => resolved.map(({ repoSource }) => repoSource);
    const response = await generateManifests({ sources: request.sources, context, patches }, { ...host, resolve });
    return { response, files, inputs, request: { sources: request.sources, generatePaths: request.generatePaths } };
  }

  #recordAccess({ repositories }: ManifestRequest): RepoAccess {
    const note = <T>(question: readonly unknown[], ask: (access: RepoAccess) => T): T => {
      const answer = ask(repositories);
      this.#repositories.set(toDigest(question), { ask, digest: toDigest([answer]) });
      return answer;
    };
    return {
      forbids: (url) => note(["forbids", url], (access) => access.forbids(url)),
      forbidsDownload: (url) => note(["download", url], (access) => (access.forbidsDownload ?? access.forbids)(url)),
      credentialsFor: (url) => note(["credentials", url], (access) => access.credentialsFor(url)),
      resolveDependency: (dependency) =>
        note(
          ["dependency", dependency],
          (access) => access.resolveDependency?.(dependency) ?? { url: dependency.repository },
        ),
    };
  }
}
