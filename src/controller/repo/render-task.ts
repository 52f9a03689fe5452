/** One render of an Application's sources, and whether a later commit can have changed its manifests. */
import { posix, relative, resolve } from "node:path";
import { ANNOTATIONS } from "../../argo/api/names.ts";
import { FairleadError } from "../../core/errors.ts";
import { toDigest } from "../../core/json.ts";
import { collectRenders } from "../../core/release.ts";
import type { ClusterValues } from "../../core/values-reference.ts";
import type { CommitListing } from "../../source/fetch/git/refs.ts";
import { isWithin } from "../../source/fetch/source-dir.ts";
import { compileFolderGlob, getAncestors } from "../../source/fetch/tree.ts";
import { generateManifests, type ManifestResponse } from "../../source/generate.ts";
import type { RepoAccess } from "../../source/resolve.ts";
import { createProjectKeyring } from "../../source/sops/keyring.ts";
import { readClusterValues } from "../../source/values-from.ts";
import type { RenderPool } from "../../source/workspace/pool.ts";
import type { InputRecorder } from "../../source/workspace/workspace.ts";
import type { Log } from "../options.ts";
import type { ArtifactCache, RefreshRequest } from "./artifacts.ts";
import type { Artifact, ArtifactListing, ResolvedSource } from "./fetch.ts";
import type { ManifestRequest } from "./types.ts";
import type { SignatureVerifier } from "./verifier.ts";

const ROOT = "";
const GLOB = /[*?[{]/;

/** The paths that one render has read. */
export class RenderInputPaths implements InputRecorder {
  /** The paths in each source, from its root. */
  readonly paths: readonly Set<string>[];
  /** Whether more than those may have gone into it. */
  isPartial = false;
  readonly #roots: readonly string[];

  constructor(files: readonly Artifact[]) {
    this.#roots = files.map(({ root }) => root);
    this.paths = files.map(() => new Set());
  }

  recordRead(path: string): void {
    for (const [index, root] of this.#roots.entries()) {
      if (isWithin(root, path)) this.paths[index]?.add(relative(root, resolve(path)));
    }
  }

  markUnbounded(): void {
    this.isPartial = true;
  }

  /** Counts a download as an unknown input. It may have changed, and people push a commit to get it anew. */
  recordFetch(): void {
    this.isPartial = true;
  }
}

/** The parts of a request that say which paths count. */
type InputRequest = Pick<ManifestRequest, "sources" | "generatePaths">;

/** For each source, the files and folders that a render has read. Undefined where that may be more. */
function listReadPaths(inputs: RenderInputPaths, files: readonly ArtifactListing[]): (string[] | undefined)[] {
  return files.map(({ listing }, index) => {
    const read = [...(inputs.paths[index] ?? [])];
    if (inputs.isPartial || !listing || read.some((path) => isNearLink(path, listing))) return undefined;
    const listed = read.flatMap((path) => findListed(path, listing) ?? []);
    return listed.length === read.length ? listed : undefined;
  });
}

/**
 * Whether new revisions can have changed the manifests. `manifest-generate-paths` vouches for what the recorded paths
 * cannot show. It adds to what was read and never takes away, since an app that ignored a change to its own base would
 * be Synced at a commit that it does not run.
 */
export function hasChangedInputs(
  inputs: RenderInputPaths,
  request: InputRequest,
  before: readonly ArtifactListing[],
  after: readonly ArtifactListing[],
): boolean {
  const named = request.generatePaths?.split(";").flatMap((entry) => entry.trim() || []) ?? [];
  if (inputs.isPartial && named.length === 0) return true;
  return request.sources.some(({ path: folder }, index) => {
    const [old, fresh] = [before[index], after[index]];
    if (old?.revision === fresh?.revision) return false;
    if (!old?.listing || !fresh?.listing) return true;
    const listings = [old.listing, fresh.listing] as const;
    const read = [...(inputs.paths[index] ?? [])];
    if (read.some((path) => isNearLink(path, listings[0]))) return true;
    const declared = named.flatMap((entry) => resolveGeneratePath(entry, folder) ?? []);
    return (
      read.some((path) => hasChangedAt(path, ...listings)) ||
      declared.some((path) => hasChangedUnder(path, ...listings))
    );
  });
}

/**
 * An entry of `manifest-generate-paths`, from the repository's root. A source that only lends value files has no folder
 * for a relative entry to start from.
 */
function resolveGeneratePath(entry: string, folder: string | undefined): string | undefined {
  const start = entry.startsWith("/") ? "." : folder;
  return start ? posix.join("/", start, entry).replace(/^\/|\/$/g, "") : undefined;
}

function isNearLink(path: string, { links }: CommitListing): boolean {
  return links.some((link) => isWithin(link, path) || isWithin(path, link));
}

/** A path that no commit lists may be a glob, or be inside a submodule. Then the nearest that one does stands for it. */
function findListed(path: string, ...listings: readonly CommitListing[]): string | undefined {
  const isListed = (each: string): boolean => listings.some(({ ids }) => ids.has(each));
  return isListed(path) ? path : getAncestors(path).findLast(isListed);
}

function hasChangedAt(path: string, old: CommitListing, fresh: CommitListing): boolean {
  const listed = findListed(path, old, fresh);
  return listed === undefined || old.ids.get(listed) !== fresh.ids.get(listed);
}

function hasChangedUnder(pattern: string, old: CommitListing, fresh: CommitListing): boolean {
  if (pattern === ROOT || !GLOB.test(pattern)) return hasChangedAt(pattern, old, fresh);
  const matches = compileFolderGlob(pattern);
  const lacks = (one: CommitListing, other: CommitListing) =>
    [...one.ids].some(([path, id]) => other.ids.get(path) !== id && matches(path));
  return lacks(old, fresh) || lacks(fresh, old);
}

/** What all subscriptions and tree readers share. */
export interface RepoDeps {
  readonly cache: ArtifactCache;
  readonly verifier: SignatureVerifier;
  readonly pool: RenderPool;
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
  /** Whether what the earlier render asked of the cluster is taken to be as it was. */
  readonly trustsCluster?: boolean;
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
  async isValidFor(request: ManifestRequest, trustsCluster = false): Promise<boolean> {
    const asked = [...this.#repositories.values()];
    if (asked.some(({ ask, digest }) => toDigest([ask(request.repositories)]) !== digest)) return false;
    if (this.#sopsKeys !== undefined && this.#sopsKeys !== toDigest([request.sopsKeys?.digest])) return false;
    if (trustsCluster) return true;
    if (!(await this.#hasSameValues(request))) return false;
    if (this.#capabilities === undefined) return true;
    // A cluster that does not answer has not changed.
    if ((await request.capabilities().then(toDigest, () => this.#capabilities)) !== this.#capabilities) return false;
    const renders = collectRenders(this.#result?.response.manifests ?? []);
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
    { refresh, earlier, trustsCluster }: RenderTaskOptions,
  ) {
    const files = await Promise.all(resolved.map((each) => deps.cache.fetchListing(each, signal, refresh)));
    const mayReuse = earlier?.isUntouchedBy(files) && (await earlier.isValidFor(request, trustsCluster));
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
