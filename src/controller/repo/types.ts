/** The interface of the repo service. */

import type { SourceCommit } from "../../argo/api/progress.ts";
import type { RepoRevision } from "../../argo/appset/generators/params.ts";
import type { CommitResolver } from "../../argo/handover/holds.ts";
import type { SourceIntegrity } from "../../argo/integrity/policy.ts";
import type { ProjectKeys } from "../../argo/settings/sops-keys.ts";
import type { AppConfig } from "../../argo/settings/types.ts";
import type { StoredRender } from "../../core/release.ts";
import type { ValuesReference } from "../../core/values-reference.ts";
import type { ChangedRepository } from "../../generators/answer-cache.ts";
import type { CommitReader } from "../../source/fetch/commit-reader.ts";
import type { RepoTree } from "../../source/fetch/tree.ts";
import type { ManifestResponse } from "../../source/generate.ts";
import type { ReleaseOptions } from "../../source/render/helm/chart.ts";
import type { RepoAccess } from "../../source/resolve.ts";
import type { Capabilities, RenderLimits, Source } from "../../source/source.ts";

/** All that decides an Application's manifests. */
export interface ManifestRequest {
  /** The Application, as the log names it. */
  readonly application?: string;
  readonly name: string;
  /** The name that Argo CD's build environment has for it. */
  readonly instanceName?: string;
  /** The destination's namespace. */
  readonly namespace: string;
  readonly project: string;
  /** The sources as the user wrote them, and not yet checked. */
  readonly sources: readonly Source[];
  /** The annotation `manifest-generate-paths`. */
  readonly generatePaths?: string;
  /** The annotation `fairlead.dev/patches`, not yet checked. */
  readonly patches?: string;
  readonly repositories: RepoAccess;
  /** What the project demands of signatures. It is checked at every read, whatever has been rendered before. */
  readonly integrity?: SourceIntegrity;
  readonly sopsKeys?: ProjectKeys;
  readonly valuesFrom?: readonly ValuesReference[];
  readonly config: Pick<AppConfig, "kustomizeBuildOptions" | "pollEvery">;
  readonly limits?: RenderLimits;
  /** What the destination cluster serves. It is called only for a chart. */
  capabilities(): Promise<Capabilities>;
  readonly releaseOptions?: ReleaseOptions;
  /** Whether these renders of charts still stand, by their releases and by what they looked up. */
  verifyRenders?(renders: readonly StoredRender[]): Promise<boolean>;
}

export interface RepoReadOptions {
  /**
   * How fresh the result must be. Without it, the revisions are those of the last poll. `normal` asks the repositories
   * again, after this call has begun, and `hard` renders again too.
   */
  readonly refresh?: "normal" | "hard";
  /** Whether manifests may be reused without reading their values and their release, of whose changes watches tell. */
  readonly trustsWatches?: boolean;
  readonly signal: AbortSignal;
  /** Called with the commits that are about to be rendered. */
  onResolved?(commits: SourceCommit[]): void;
}

/** Why reading again may give something else. */
export interface SourcesChange {
  /** The commits that the sources have moved to, if those are known to give the same manifests. */
  readonly sameManifestsAt?: readonly SourceCommit[];
}

/** One Application's subscription to its repositories. */
export interface RepoSubscription {
  /**
   * Gives the manifests. While the request and its revisions are the same, it gives the very same object and does no
   * work. It rejects with a `FairleadError` that is fit for a condition.
   */
  read(request: ManifestRequest, options: RepoReadOptions): Promise<ManifestResponse>;
  /** Asks its repositories again, as a webhook would. */
  poll(): void;
  close(): void;
}

export interface TreeReadOptions extends RepoReadOptions {
  readonly repositories: RepoAccess;
  readonly integrity?: SourceIntegrity;
  readonly pollEvery: number;
}

export interface CommitTree extends RepoTree {
  readonly commit: string;
}

/** One ApplicationSet's reader of its repositories. */
export interface RepoTreeReader {
  /** Runs `work`, and from then on follows just the revisions that it opened. Calls must not overlap. */
  browse<T>(
    options: TreeReadOptions,
    work: (open: (revision: RepoRevision) => Promise<CommitTree>) => Promise<T>,
  ): Promise<T>;
  close(): void;
}

/** A push or a change to a pull request, as a Git host tells of it. */
export interface PushEvent {
  /** Any of the repository's addresses. */
  readonly urls: readonly string[];
  /** The repository as its host's API names it. Only a webhook has it. */
  readonly repository?: ChangedRepository;
}

/** Polls, fetches and renders for all Applications. A slow or broken repository holds up no other. */
export interface RepoService {
  /**
   * Subscribes an Application. `onChange` is called when reading the last request again may give something else, be it
   * a success or an error.
   */
  subscribe(onChange: (change: SourcesChange) => void): RepoSubscription;
  /**
   * Gives the manifests for an operation that names its own sources or revisions. Names are resolved afresh, and
   * nothing is polled.
   */
  readOnce(request: ManifestRequest, signal: AbortSignal): Promise<ManifestResponse>;
  /** Opens a reader for a set. `onChange` is called when a revision that was opened has moved, failed or recovered. */
  openTreeReader(onChange: () => void): RepoTreeReader;
  /** Polls these repositories now, and then until the signal aborts. It passes over one that may not be used. */
  follow(revisions: readonly SourceCommit[], options: TreeReadOptions, onPolled: () => void): Promise<void>;
  readonly readCommit: CommitReader;
  readonly resolveCommit: CommitResolver;
  onPush(push: PushEvent): void;
  close(): void;
}
