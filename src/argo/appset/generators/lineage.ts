/** What the ids that an Application has from its generators say about why it is no longer generated. */
import type { KubeObject } from "../../../core/object.ts";
import type { Application } from "../../api/application.ts";
import { ANNOTATIONS } from "../../api/names.ts";

/** What one run of a set's generators has found out about their ids. */
export interface GeneratorIds {
  /** The field of each generator that gave nothing, by its id. A whole list with no pull request is not among them. */
  readonly emptyGenerators: ReadonlyMap<string, string>;
  /** The ids of the other generators, and of the pull requests that they gave. */
  readonly knownIds: ReadonlySet<string>;
  /** Whether a host has listed pull requests, so that one that Argo CD has made an Application for may have closed. */
  readonly hasListedPullRequests: boolean;
}

export function toPullRequestId(generatorId: string, number: string): string {
  return `${generatorId}#${number}`;
}

function getLineage({ metadata }: KubeObject): string[] | undefined {
  return metadata.annotations?.[ANNOTATIONS.generatedBy]?.split(" ");
}

/** The ids of the pull requests that an Application was made for. */
function getPullRequestIds(application: KubeObject): string[] {
  return getLineage(application)?.filter((id) => id.includes("#")) ?? [];
}

/** Whether an Application was made for a pull request that its generator's whole list no longer has. */
export function hasLostPullRequest(application: Application, { knownIds, emptyGenerators }: GeneratorIds): boolean {
  const isLost = (id: string): boolean => !knownIds.has(id) && knownIds.has(id.replace(/#.*/, ""));
  return getPullRequestIds(application).some(isLost) && !getLineage(application)?.some((id) => emptyGenerators.has(id));
}

/**
 * The field of a generator that gave nothing, and may be the one that made this Application. That is any such generator
 * if its own is no longer known: it was edited or moved, or Argo CD ran it. `isSetEmpty` is whether the set has come to
 * no Application at all.
 */
export function findEmptyGenerator(
  application: Application,
  ids: GeneratorIds,
  isSetEmpty: boolean,
): string | undefined {
  const { emptyGenerators, knownIds, hasListedPullRequests } = ids;
  if (hasLostPullRequest(application, ids)) return undefined;
  const lineage = getLineage(application);
  const own = lineage?.findLast((id) => emptyGenerators.has(id));
  if (own !== undefined) return emptyGenerators.get(own);
  const [any] = lineage?.every((id) => knownIds.has(id)) ? [] : emptyGenerators.values();
  const mayHaveClosed = hasListedPullRequests && !lineage;
  return any ?? (isSetEmpty && !mayHaveClosed ? "spec.generators" : undefined);
}
