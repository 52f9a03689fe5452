/** Keeps Helm's Secrets in step with a sync, so that `helm` sees what Fairlead deploys. */

import { formatRelease } from "../../core/release.ts";
import { capitalize } from "../../core/wording.ts";
import { hasStatus } from "../../kube/errors.ts";
import { findDeployed, type ReleaseState } from "../../release/state.ts";
import {
  deleteRelease,
  failPending,
  listRevisions,
  type ReleaseWriter,
  supersede,
  writeRevision,
} from "../../release/storage.ts";
import type { ExecutionResult } from "../execute/executor.ts";
import type { LockedSession } from "../execute/session.ts";
import type { PreparedSync } from "../prepare/prepared.ts";
import type { RunContext, SyncMode } from "../request.ts";
import type { DeclaredRelease } from "./releases.ts";

/** The releases that Helm's Secrets do not show as deployed yet. */
function findUnwritten({ releases, renders, isPartial }: PreparedSync): DeclaredRelease[] {
  const isWritten = ({ state, render }: DeclaredRelease): boolean =>
    findDeployed(state.revisions)?.version === render.version &&
    renders?.find(({ id }) => id === render.id)?.isDeployed === true;
  return isPartial ? [] : releases.filter((release) => release.state.usesHelmStorage && !isWritten(release));
}

/** Helm's Secrets, for the length of one operation. */
export class HelmStorage {
  readonly #session: LockedSession;
  readonly #context: RunContext;
  readonly #warnings = new Set<string>();

  constructor(session: LockedSession, context: RunContext) {
    this.#session = session;
    this.#context = context;
  }

  /** Adds each release's new revision as pending, which keeps Helm out until the sync has ended. */
  async openRevisions(prepared: PreparedSync): Promise<void> {
    for (const { state } of prepared.releases.filter((each) => each.state.storageProblem)) {
      this.#warn(`Helm will not know of the release ${formatRelease(state.release)}: ${state.storageProblem}.`);
    }
    for (const draft of findUnwritten(prepared)) {
      const { state, render } = draft;
      const others = state.revisions.filter(({ version }) => version !== render.version);
      const status = { status: `pending-${render.action}`, description: `${capitalize(render.action)} under way` };
      await this.#write(state, async (writer) => {
        await failPending(writer, others);
        await writeRevision(writer, draft, state.revisions, status);
      });
    }
  }

  async closeRevisions(prepared: PreparedSync, { outcome, message }: ExecutionResult, mode: SyncMode): Promise<void> {
    const isDeployed = outcome === "succeeded" || outcome === "suspended";
    for (const draft of findUnwritten(prepared)) {
      const { action, version } = draft.render;
      const done = mode.type === "rollback" ? `Rollback to ${mode.to}` : `${capitalize(action)} complete`;
      const status = isDeployed
        ? { status: "deployed", description: done }
        : { status: "failed", description: `${capitalize(action)} failed: ${message}` };
      await this.#write(draft.state, async (writer) => {
        const revisions = await listRevisions(writer);
        const earlier = revisions.filter((each) => each.version < version);
        const isStored = await writeRevision(writer, draft, revisions, status);
        // A revision that was too large to store must leave Helm the one that it has.
        if (isDeployed && isStored) await supersede(writer, earlier);
      });
    }
  }

  async deleteReleases(states: readonly ReleaseState[]): Promise<void> {
    for (const state of states.filter(({ revisions }) => revisions.length > 0)) await this.#write(state, deleteRelease);
  }

  readonly #warn = (message: string): void => {
    if (!this.#warnings.has(message)) this.#context.onEvent?.({ type: "warning", message });
    this.#warnings.add(message);
  };

  /** Writes Helm's Secrets under the lock. A deploy does not depend on them, so a lack of rights is only a warning. */
  async #write({ release }: ReleaseState, work: (writer: ReleaseWriter) => Promise<void>): Promise<void> {
    const { app, cluster, lock, shutdownSignal } = this.#session;
    try {
      await lock.guard((signal) => work({ app, cluster, release, signal, warn: this.#warn }), shutdownSignal);
    } catch (error) {
      // With a 404, the namespace is among the declared objects and has yet to be made.
      if (!hasStatus(error, 403, 404)) throw error;
      if (error.status === 403)
        this.#warn(`Helm's Secrets for ${formatRelease(release)} are not up to date: ${error.message}`);
    }
  }
}
