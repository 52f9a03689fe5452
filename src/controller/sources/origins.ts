/** Checks a recipe's sources, and says where each one's files come from. */
import valid from "semver/functions/valid.js";
import { FairleadError } from "../../resource/errors.ts";
import { digestOf } from "../../resource/json.ts";
import { isChartSource } from "../../source/render/fetch.ts";
import { FULL_COMMIT, gitRemoteOf, isLocal, patternsFor } from "../../source/render/git/revision.ts";
import { checkSource } from "../../source/render/schema.ts";
import type { RepositoryCredentials, Source } from "../../source/render/source.ts";
import { withoutCredentials } from "../../source/render/url.ts";
import type { Repositories } from "../settings/settings.ts";
import type { Recipe } from "./sources.ts";

export interface Origin {
  readonly source: Source & { readonly repoURL: string };
  readonly isChart: boolean;
  /** As asked for: a name, a range, a commit or a version. */
  readonly revision: string;
  /** Whether that can only ever mean one thing, so that there is nothing to poll. */
  readonly isFixed: boolean;
  readonly credentials: RepositoryCredentials | undefined;
  /** Of the repository or chart together with its credentials. Nothing is shared but under this. */
  readonly key: string;
}

export function originsOf(
  { sources, repositories }: Pick<Recipe, "sources" | "repositories">,
  allowLocalRepos: boolean,
): Origin[] {
  const origins = sources.map((given, index) => {
    const label = sources.length > 1 ? `Source ${index + 1}` : "The source";
    const source = checkSource(given, label);
    try {
      return originOf(source, repositories, allowLocalRepos);
    } catch (error) {
      if (!(error instanceof FairleadError)) throw error;
      throw new FairleadError(error.code, withoutCredentials(`${label}: ${error.message}`));
    }
  });
  const refs = origins.flatMap(({ source }) => source.ref || []);
  const twice = refs.find((ref, index) => refs.indexOf(ref) < index);
  if (twice) throw refusal(`More than one source has the ref ${twice}.`);
  if (origins.some(({ source, isChart }) => source.path || isChart)) return origins;
  throw refusal("The Application needs a source with a path or a chart.");
}

export function originOf(source: Source, repositories: Repositories, allowLocalRepos: boolean): Origin {
  const { repoURL, path, chart, ref, targetRevision, helm } = source;
  if (!repoURL) throw refusal("repoURL is missing.");
  const isChart = isChartSource(source);
  if (!path && !ref && !isChart)
    throw refusal('path, chart or ref is needed. The path of a repository\'s root is ".".');
  if (ref && isChart) throw refusal("ref cannot go with a chart, since only Git repositories lend value files.");
  if (ref && !/^[\w-]+$/.test(ref)) throw refusal("ref may hold only letters, digits, _ and -.");
  const revision = targetRevision || "HEAD";
  if (!isChart) {
    const remote = inField("repoURL", () => gitRemoteOf(repoURL));
    inField("targetRevision", () => patternsFor(revision));
    if (isLocal(remote) && !allowLocalRepos) {
      throw refusal("repoURL is on the controller's own machine, which needs --allow-local-repos.");
    }
  }
  const why = repositories.forbids(repoURL);
  if (why) throw new FairleadError("refused", `repoURL cannot be used: ${why}.`);
  const credentials = repositories.credentialsFor(repoURL);
  return {
    source: { ...source, repoURL },
    isChart,
    revision,
    isFixed: isChart ? valid(revision) !== null : FULL_COMMIT.test(revision),
    credentials,
    key: digestOf([repoURL, credentials, isChart && [chart, chart ? "" : path, helm?.passCredentials]]),
  };
}

function inField<T>(field: string, check: () => T): T {
  try {
    return check();
  } catch (error) {
    throw error instanceof FairleadError ? refusal(`${field} is not valid. ${error.message}`) : error;
  }
}

function refusal(message: string): FairleadError {
  return new FairleadError("input", message);
}
