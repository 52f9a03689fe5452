import type { Labels } from "../resource/object.ts";
import type { Tree } from "../source/tree.ts";

/** What a cluster's Secret tells a template. It holds no credential. */
export interface ClusterFacts {
  readonly name: string;
  readonly server: string;
  readonly project: string;
  readonly labels: Labels;
  readonly annotations: Labels;
}

export interface Revision {
  readonly repoURL: string;
  readonly revision: string;
  /** In milliseconds, where the generator asks for a pace of its own. */
  readonly pollEvery?: number;
}

/** All that generators read outside their set. */
export interface World {
  /** Those that have a Secret. */
  clusters(): readonly ClusterFacts[];
  tree(revision: Revision): Promise<Tree>;
  /** Argo CD's new Git file globbing, in which only `**` crosses folders. */
  readonly hasStrictGlobs: boolean;
}
