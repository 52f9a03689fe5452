import type { GroupKind } from "./identity.ts";

/** One version of a kind, as the server serves it. */
export interface ApiKind extends GroupKind {
  readonly version: string;
  readonly plural: string;
  readonly namespaced: boolean;
  /** Whether it has a status subresource. */
  readonly hasStatus: boolean;
  readonly verbs: readonly string[];
}

/** What discovery found, at one moment. */
export interface Catalog {
  /** Every served version of every kind, each kind's preferred version first. */
  readonly kinds: readonly ApiKind[];
  /** API groups that are registered and do not answer, with the reason. */
  readonly unavailable: ReadonlyMap<string, string>;
  /** The kind in this version, or in its preferred one. */
  find(kind: GroupKind, version?: string): ApiKind | undefined;
  /** The kind that a person means by `deploy`, `Deployment`, `deployments` or `deployments.apps`. */
  named(name: string): ApiKind | undefined;
}
