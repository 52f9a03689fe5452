import type { Application } from "../../application/application.ts";
import type { ClusterFacts } from "../../appset/world.ts";
import type { Cluster } from "../../cluster/cluster.ts";
import type { HealthCheck } from "../../health/verdict.ts";
import type { KindFilter } from "../../plan/exclusions.ts";
import type { IgnoreRule } from "../../plan/ignore/rule.ts";
import type { ObjectRef } from "../../resource/identity.ts";
import type { RepositoryCredentials } from "../../source/render/source.ts";
import type { SetRules } from "./parameters.ts";

/** What the administrator keeps in the controller's first namespace, followed by watch. */
export interface Settings {
  readonly charterFor: CharterFor<Target>;
  /** For an ApplicationSet in this namespace, whose template has this project. It throws as `charterFor` does. */
  outreachFor(namespace: string, project: string): Outreach;
  setRules(): SetRules;
  /** The secret that a Git host signs its webhooks with. */
  webhookSecret(host: "github" | "gitlab"): string | undefined;
  close(): void;
}

/** It sends no request, and throws a `FairleadError` that says why if the Application may not run at all. */
export type CharterFor<T extends Address> = (application: Application) => Charter<T>;

/** What one ApplicationSet's generators may read. */
export interface Outreach {
  /** It changes whenever something below does. */
  readonly digest: string;
  readonly repositories: Repositories;
  readonly clusters: readonly ClusterFacts[];
  readonly hasStrictGlobs: boolean;
  readonly pollEvery: number;
}

/** What one Application is given, and held to. */
export interface Charter<T extends Address = Target> {
  /** It changes whenever something below would behave differently for this Application. */
  readonly digest: string;
  readonly target: T;
  readonly repositories: Repositories;
  readonly config: Config;
  /** Why the app may not have this object, as a clause: "the project shop does not allow the namespace other". */
  forbids(ref: ObjectRef): string | undefined;
  windowAt(now: number, sync: "manual" | "automated"): Window;
  /** Sentences on what the app's project, cluster or repositories ask for and the controller does not do. */
  readonly unsupported: readonly string[];
}

export interface Address {
  /** As projects and exclusions name it. */
  readonly server: string;
}

/** The cluster that an Application deploys to. */
export interface Target extends Address {
  /** As the controller itself. All apps of a cluster get the very same one, until its Secret changes. */
  readonly reader: Cluster;
  /** As the project's service account for this destination. Without one, it is `reader`. */
  readonly writer: Cluster;
}

export interface Window {
  /** Why no sync may start now, as a sentence. */
  readonly closed?: string;
  /** When to ask again, in epoch milliseconds. */
  readonly changesAt?: number;
}

/** One project's access to repositories. */
export interface Repositories {
  /** Why the project may not use this one as a source, as a clause. */
  forbids(url: string): string | undefined;
  /** Never another project's. */
  credentialsFor(url: string): RepositoryCredentials | undefined;
}

/** From `argocd-cm`. It is the very same object until that changes. */
export interface Config {
  readonly healthCheck?: HealthCheck;
  readonly ignoreDifferences: readonly IgnoreRule[];
  readonly kindFilter: KindFilter;
  readonly kustomizeBuildOptions: readonly string[];
  /** How often repositories are asked for their revisions, in milliseconds. 0 is never. */
  readonly pollEvery: number;
}
