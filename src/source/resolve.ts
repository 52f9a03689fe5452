/** Checks an Application's sources, and says where each one's files come from. */
import valid from "semver/functions/valid.js";
import { FairleadError } from "../core/errors.ts";
import { toDigest } from "../core/json.ts";
import { getTargetRevision } from "../core/revision.ts";
import { isChartSource } from "./fetch/fetch.ts";
import { FULL_COMMIT, isLocalRemote, parseGitRemote, toRefPatterns } from "./fetch/git/refs.ts";
import { isOciSource, parseDigest, parseManifestQuery } from "./fetch/oci/reference.ts";
import { checkSource } from "./schema.ts";
import type { DependencyAccess, DependencyRef, RepositoryCredentials, Source } from "./source.ts";
import { withoutCredentials } from "./url.ts";

/** One project's access to repositories. */
export interface RepoAccess {
  /** Why the project may not use this one as a source, as a clause. */
  forbids(url: string): string | undefined;
  /** Why the file at this URL may not be read, as a clause. Default: as for a repository. */
  forbidsDownload?(url: string): string | undefined;
  /** The credentials for a repository. They are never another project's. */
  credentialsFor(url: string): RepositoryCredentials | undefined;
  /** How a chart's dependency is reached. Default: where the chart says, with no credentials. */
  resolveDependency?(dependency: DependencyRef): DependencyAccess;
}

/** A source that has been checked, with the repository or chart that its files come from. */
export interface RepoSource {
  readonly source: Source & { readonly repoURL: string };
  /** Whether it is in Git, and so is neither a packaged chart nor an OCI artifact. */
  readonly isGit: boolean;
  /** The revision as asked for: a name, a range, a commit, a version or a digest. */
  readonly revision: string;
  /** Whether that can only ever mean one thing, so that there is nothing to poll. */
  readonly isFixed: boolean;
  readonly credentials: RepositoryCredentials | undefined;
  /** A digest of the repository or chart together with its credentials. Nothing is shared but under this. */
  readonly key: string;
}

export function checkRepoSources(
  { sources, repositories }: { readonly sources: readonly Source[]; readonly repositories: RepoAccess },
  allowLocalRepos: boolean,
): RepoSource[] {
  const repoSources = sources.map((given, index) => {
    const label = sources.length > 1 ? `Source ${index + 1}` : "The source";
    const source = checkSource(given, label);
    try {
      return checkRepoSource(source, repositories, allowLocalRepos);
    } catch (error) {
      if (!(error instanceof FairleadError)) throw error;
      throw new FairleadError(error.code, withoutCredentials(`${label}: ${error.message}`));
    }
  });
  const refs = repoSources.flatMap(({ source }) => source.ref || []);
  const twice = refs.find((ref, index) => refs.indexOf(ref) < index);
  if (twice) throw createInputError(`More than one source has the ref ${twice}.`);
  if (repoSources.some(({ source, isGit }) => source.path || !isGit)) return repoSources;
  throw createInputError("The Application needs a source with a path or a chart.");
}

export function checkRepoSource(source: Source, repositories: RepoAccess, allowLocalRepos: boolean): RepoSource {
  const { repoURL, path, chart, ref, targetRevision, helm } = source;
  if (!repoURL) throw createInputError("repoURL is missing.");
  const isGit = !isChartSource(source);
  if (!path && !ref && isGit)
    throw createInputError('path, chart or ref is needed. The path of a repository\'s root is ".".');
  if (ref && !isGit)
    throw createInputError(
      "ref cannot go with a chart or an OCI artifact, since only Git repositories lend value files.",
    );
  if (ref && !/^[\w-]+$/.test(ref)) throw createInputError("ref may hold only letters, digits, _ and -.");
  const revision = isGit ? getTargetRevision(source) : targetRevision || "HEAD";
  if (isGit) {
    const remote = checkField("repoURL", () => parseGitRemote(repoURL));
    checkField("targetRevision", () => toRefPatterns(revision));
    if (isLocalRemote(remote) && !allowLocalRepos) {
      throw createInputError("repoURL is on the controller's own machine, which needs --allow-local-repos.");
    }
  }
  const digest = isGit ? undefined : checkField("targetRevision", () => parseDigest(revision));
  const isOci = isOciSource(source);
  if (isOci) checkField("targetRevision", () => parseManifestQuery(revision));
  // An artifact's tag may move, even if it is a version.
  const isChartVersion = !isOci && valid(revision) !== null;
  const why = repositories.forbids(repoURL);
  if (why) throw new FairleadError("refused", `repoURL cannot be used: ${why}.`);
  const credentials = repositories.credentialsFor(repoURL);
  return {
    source: { ...source, repoURL },
    isGit,
    revision,
    isFixed: isGit ? FULL_COMMIT.test(revision) : digest !== undefined || isChartVersion,
    credentials,
    key: toDigest([repoURL, credentials, !isGit && [chart, chart || isOci ? "" : path, helm?.passCredentials]]),
  };
}

function checkField<T>(field: string, check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw error instanceof FairleadError ? createInputError(`${field} is not valid. ${error.message}`) : error;
  }
}

function createInputError(message: string): FairleadError {
  return new FairleadError("input", message);
}
