/** Keeps Helm's Secrets in step with a sync, so that `helm` sees what Fairlead deploys. */
import { hasStatus } from "../cluster/api-error.ts";
import { findDeployed, type ReleaseState } from "../release/state.ts";
import { listRevisions } from "../release/storage.ts";
import { deleteRelease, failPending, type ReleaseWriter, supersede, writeRevision } from "../release/writer.ts";
import { formatRelease, type ReleaseAction } from "../resource/release.ts";
import type { Ending } from "./execution.ts";
import type { Order } from "./order.ts";
import type { Prepared } from "./prepared.ts";
import type { DeclaredRelease } from "./releases.ts";
import type { Session } from "./session.ts";

const NAMES: Readonly<Record<ReleaseAction, string>> = { install: "Install", upgrade: "Upgrade", rollback: "Rollback" };

type Caller = Pick<Order, "onEvent" | "rollback">;

/** A deploy does not depend on Helm's Secrets, so a lack of rights on them is only a warning. */
async function withWriter(
  session: Session,
  { release }: ReleaseState,
  { onEvent }: Caller,
  work: (writer: ReleaseWriter) => Promise<void>,
): Promise<void> {
  const { cluster, lock, lastCall } = session;
  const warn = (message: string): void => onEvent?.({ type: "warning", message });
  await lock
    .guard((signal) => work({ cluster, release, signal, warn }), lastCall)
    .catch((error) => {
      if (hasStatus(error, 403))
        warn(`Helm's Secrets for ${formatRelease(release)} are not up to date: ${error.message}`);
      // The namespace is among the declared objects, or has just been deleted.
      else if (!hasStatus(error, 404)) throw error;
    });
}

/** Those that Helm's Secrets do not show as deployed yet. */
function findUnwritten({ releases, renders, isPartial }: Prepared): DeclaredRelease[] {
  const isWritten = ({ state, render }: DeclaredRelease): boolean =>
    findDeployed(state.revisions)?.version === render.version &&
    renders?.find(({ id }) => id === render.id)?.isDeployed === true;
  return isPartial ? [] : releases.filter((release) => release.state.isInHelm && !isWritten(release));
}

/** Adds each release's new revision as pending, which keeps Helm out until the sync has ended. */
export async function openRevisions(session: Session, prepared: Prepared, caller: Caller): Promise<void> {
  for (const { state } of prepared.releases.filter((each) => each.state.obstacle)) {
    const message = `Helm will not know of the release ${formatRelease(state.release)}: ${state.obstacle}.`;
    caller.onEvent?.({ type: "warning", message });
  }
  for (const draft of findUnwritten(prepared)) {
    const { state, render } = draft;
    await withWriter(session, state, caller, async (writer) => {
      await failPending(
        writer,
        state.revisions.filter(({ version }) => version !== render.version),
      );
      const status = { status: `pending-${render.action}`, description: `${NAMES[render.action]} under way` };
      await writeRevision(writer, draft, state.revisions, status);
    });
  }
}

export async function closeRevisions(
  session: Session,
  prepared: Prepared,
  { outcome, message }: Ending,
  caller: Caller,
): Promise<void> {
  const isDeployed = outcome === "succeeded" || outcome === "suspended";
  for (const draft of findUnwritten(prepared)) {
    const { action, version } = draft.render;
    const success = caller.rollback ? `Rollback to ${caller.rollback.of}` : `${NAMES[action]} complete`;
    const description = isDeployed ? success : `${NAMES[action]} failed: ${message}`;
    await withWriter(session, draft.state, caller, async (writer) => {
      const revisions = await listRevisions(writer);
      await writeRevision(writer, draft, revisions, { status: isDeployed ? "deployed" : "failed", description });
      if (isDeployed)
        await supersede(
          writer,
          revisions.filter((each) => each.version < version),
        );
    });
  }
}

export async function deleteReleases(session: Session, states: readonly ReleaseState[], caller: Caller): Promise<void> {
  for (const state of states.filter(({ revisions }) => revisions.length > 0))
    await withWriter(session, state, caller, deleteRelease);
}
