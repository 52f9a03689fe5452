/** All the Applications and sets of an installation, as a gate reads them. */
import type { Application } from "../api/application.ts";
import type { SourceCommit } from "../api/progress.ts";
import type { FleetObject } from "../handover/member.ts";
import type { RolloutGraph, RolloutNode } from "./graph.ts";
import type { RolloutParent } from "./parent.ts";

export interface RolloutView {
  readonly graph: RolloutGraph;
  /** A parent Application or a set, by `Kind/namespace/name`. */
  findParent(key: string | undefined): RolloutParent | undefined;
  /** Whether it has told the controller to leave it alone. */
  isSkipped(application: Application): boolean;
  /** Whether two Applications have one owner, so that one may quote the other's status, or hold up its deletion. */
  isSameTenant(a: Application, b: Application): boolean;
  /** The commit that a branch is at, by this replica's last poll. */
  resolve(commit: SourceCommit): string | undefined;
  /** Whether a branch of it is, by this replica's last poll, at another commit than it has seen. */
  isBehind(object: FleetObject, commits: readonly SourceCommit[]): boolean;
}

/** Whether it is being deleted, or its parent or set no longer declares it. No stage waits for such a one. */
export function isTerminatingOrObsolete({ key, application, parent }: RolloutNode, view: RolloutView): boolean {
  return application.metadata.deletionTimestamp !== undefined || view.findParent(parent)?.obsolete.has(key) === true;
}

/** A parent's key as a message has it, as in "ApplicationSet argocd/web". */
export function formatParent(key: string): string {
  return key.replace("/", " ");
}
