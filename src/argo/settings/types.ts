/** What the settings give to an Application and to an ApplicationSet. */
import type { Installation } from "../../core/app.ts";
import type { ObjectRef } from "../../core/identity.ts";
import type { SyncTarget } from "../../engine/target.ts";
import type { HealthCheck } from "../../health/verdict.ts";
import type { KindFilter } from "../../plan/desired/exclusions.ts";
import type { IgnoreRule } from "../../plan/diff/ignore/rules.ts";
import type { RepoAccess } from "../../source/resolve.ts";
import type { RenderLimits } from "../../source/source.ts";
import type { Application } from "../api/application.ts";
import type { GeneratorCluster } from "../appset/generators/params.ts";
import type { SourceIntegrity } from "../integrity/policy.ts";
import type { NotificationSettings } from "../notifications/config.ts";
import type { CommitStatusTarget } from "./commit-statuses.ts";
import type { SettingsData } from "./objects.ts";
import type { AppSetConfig, ScmConfig } from "./parameters.ts";
import type { ProjectKeys } from "./sops-keys.ts";
import type { WebhookHost } from "./webhooks.ts";

/** What the administrator keeps in the controller's first namespace, followed by watch. */
export interface ControllerSettings {
  /** A number that rises whenever an answer below may have changed. */
  readonly generation: number;
  readonly resolveProject: ProjectResolver<DestinationCluster>;
  /**
   * What the generators may read for an ApplicationSet in this namespace, whose template has this project. It throws as
   * `resolveProject` does.
   */
  getGeneratorAccess(namespace: string, project: string): GeneratorAccess;
  getAppSetConfig(): AppSetConfig;
  getNotificationSettings(application: Application): NotificationSettings;
  /** Whether an Application, or the Secret of its cluster, says that it is not to be reconciled. */
  isPaused(application: Application): boolean;
  /** The secret that a Git host signs its webhooks with. */
  webhookSecret(host: WebhookHost): string | undefined;
  close(): void;
}

/**
 * Gives an Application's project context. It sends no request, and throws a `FairleadError` that says why if the
 * Application may not run at all.
 */
export type ProjectResolver<T extends ClusterAddress> = (application: Application) => ProjectContext<T>;

/** What one ApplicationSet's generators may read. */
export interface GeneratorAccess {
  /** A digest that changes whenever something below does. */
  readonly digest: string;
  readonly repositories: RepoAccess;
  /** The demands of the template's project on signatures. Undefined if that project is itself a template. */
  readonly integrity?: SourceIntegrity;
  readonly clusters: readonly GeneratorCluster[];
  readonly hasStrictGlobs: boolean;
  readonly scm: ScmConfig;
  /** The certificate authorities to trust, in PEM, by host name. */
  readonly authorities: SettingsData;
  /** Why no Git generator may run, as a clause. */
  readonly gitRefusal?: string;
  readonly pollEvery: number;
}

/** What one Application is given, and held to. */
export interface ProjectContext<T extends ClusterAddress = DestinationCluster> {
  /** A digest that changes whenever something below would behave differently for this Application. */
  readonly digest: string;
  readonly target: T;
  /** What Argo CD's build environment calls the Application. */
  readonly instanceName?: string;
  readonly repositories: RepoAccess;
  /** Where the statuses of a repository's commits go, if its Secret asks for them. */
  findCommitStatusTarget(url: string): CommitStatusTarget | undefined;
  readonly integrity: SourceIntegrity;
  readonly sopsKeys: ProjectKeys;
  readonly config: AppConfig;
  readonly limits: RenderLimits;
  readonly installation?: Installation;
  /** The label by which Argo CD was set to know its objects. */
  readonly trackingLabel?: string;
  /** The kinds, as `fairlead.dev/include` names them, that the project lets an app manage although they are ruled out. */
  readonly includableKinds: readonly string[];
  /** Why the app may not have this object, as a clause: "the project shop does not allow the namespace other". */
  forbids(ref: ObjectRef): string | undefined;
  allowsNamespace(namespace: string): boolean;
  /** Whether the sync windows let a sync start or, given the time at which it started, go on. */
  windowAt(now: number, sync: "manual" | "automated", startedAt?: number): SyncWindowState;
  /** How long an operation may take, with its retries, in milliseconds. */
  readonly syncTimeout?: number;
  /** Sentences on what the app's project, cluster or repositories ask for and the controller does not do. */
  readonly unsupported: readonly string[];
}

export interface ClusterAddress {
  /** The API server's URL, as projects and exclusions name it. */
  readonly server: string;
}

/** The cluster that an Application deploys to. */
export interface DestinationCluster extends ClusterAddress {
  /**
   * The client that acts as the controller itself. All apps of a cluster get the very same one, until its Secret
   * changes.
   */
  readonly reader: SyncTarget["cluster"];
  /** The client that acts as the project's service account for this destination. Without one, it is `reader`. */
  readonly writer: SyncTarget["cluster"];
}

export interface SyncWindowState {
  /** Why no sync may start now, as a sentence. */
  readonly closed?: string;
  /** When to ask again, in epoch milliseconds. */
  readonly changesAt?: number;
}

/** The part of `argocd-cm` that every Application is given. It is the very same object until that changes. */
export interface AppConfig {
  readonly healthCheck?: HealthCheck;
  readonly ignoreDifferences: readonly IgnoreRule[];
  readonly kindFilter: KindFilter;
  readonly kustomizeBuildOptions: readonly string[];
  /** How often repositories are asked for their revisions, in milliseconds. 0 is never. */
  readonly pollEvery: number;
}
