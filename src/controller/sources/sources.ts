import type { Revision } from "../../appset/world.ts";
import type { Manifest } from "../../resource/object.ts";
import type { StoredRender } from "../../resource/release.ts";
import type { ReleaseOptions } from "../../source/render/helm/chart.ts";
import type { Capabilities, Source, SourceType } from "../../source/render/source.ts";
import type { Tree } from "../../source/tree.ts";
import type { Config, Repositories } from "../settings/settings.ts";

/** All that decides an Application's manifests. */
export interface Recipe {
  /** As the log names it. */
  readonly application?: string;
  readonly name: string;
  /** The destination's. */
  readonly namespace: string;
  readonly project: string;
  /** As the user wrote them, and not yet checked. */
  readonly sources: readonly Source[];
  /** The annotation `manifest-generate-paths`. */
  readonly generatePaths?: string;
  /** The annotation `fairlead.dev/patches`, not yet checked. */
  readonly patches?: string;
  readonly repositories: Repositories;
  readonly config: Pick<Config, "kustomizeBuildOptions" | "pollEvery">;
  /** Called only for a chart. */
  capabilities(): Promise<Capabilities>;
  readonly releaseOptions?: ReleaseOptions;
  /** Whether these renders of charts still stand, by their releases and by what they looked up. */
  verifyRenders?(renders: readonly StoredRender[]): Promise<boolean>;
}

/** What the sources declare. The lists go by the order of the sources. */
export interface Desired {
  /** Where sources declare the same object, only the last one's. */
  readonly manifests: readonly Manifest[];
  /** Commits, and charts' versions. */
  readonly revisions: readonly string[];
  /** Undefined for a source that only lends value files. */
  readonly types: readonly (SourceType | undefined)[];
  /** A sentence for each object that more than one source declares. */
  readonly repeated: readonly string[];
}

export interface ReadOptions {
  /**
   * Without it, the revisions are those of the last poll. `normal` asks the repositories again, after this call has
   * begun, and `hard` renders again too.
   */
  readonly refresh?: "normal" | "hard";
  readonly signal: AbortSignal;
}

/** One Application's line to its repositories. */
export interface Subscription {
  /**
   * While the recipe and its revisions are the same, it gives the very same object and does no work. It rejects with
   * a `FairleadError` that is fit for a condition.
   */
  read(recipe: Recipe, options: ReadOptions): Promise<Desired>;
  close(): void;
}

export interface BrowseOptions extends ReadOptions {
  readonly repositories: Repositories;
  readonly pollEvery: number;
}

export interface CommitTree extends Tree {
  readonly commit: string;
}

/** One ApplicationSet's line to its repositories. */
export interface Browser {
  /** Runs `work`, and from then on follows just the revisions that it opened. Calls must not overlap. */
  browse<T>(
    options: BrowseOptions,
    work: (open: (revision: Revision) => Promise<CommitTree>) => Promise<T>,
  ): Promise<T>;
  close(): void;
}

/** A push, as a Git host tells of it. */
export interface Push {
  /** Any of the repository's addresses. */
  readonly urls: readonly string[];
}

/** Polls, fetches and renders for all Applications. A slow or broken repository holds up no other. */
export interface Sources {
  /** `onChange` is called when reading the last recipe again may give something else, be it a success or an error. */
  subscribe(onChange: () => void): Subscription;
  /** For an operation that names its own sources or revisions. Names are resolved afresh, and nothing is polled. */
  readOnce(recipe: Recipe, signal: AbortSignal): Promise<Desired>;
  /** `onChange` is called when a revision that was opened has moved, failed or recovered. */
  browser(onChange: () => void): Browser;
  pushed(push: Push): void;
  close(): void;
}
