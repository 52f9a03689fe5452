/** Finds out what a sync or a rollback of an Application would do. */

import { type Application, getRevisions, getSources, toResourceRef } from "../../argo/api/application.ts";
import { type HistoryEntry, parseHistory } from "../../argo/api/history.ts";
import { getAutomation } from "../../argo/api/operation.ts";
import { pinSources } from "../../argo/resolve.ts";
import { toResourceKey } from "../../argo/status/results.ts";
import { hashSpec } from "../../argo/status/staleness.ts";
import { findOutOfSync, getReportedSync } from "../../argo/status/summary.ts";
import { FairleadError } from "../../core/errors.ts";
import { formatRefs, toKey } from "../../core/identity.ts";
import { formatUnifiedDiff } from "../../core/unified-diff.ts";
import type { SyncReview } from "../../engine/review.ts";
import { SYNC_PHASES } from "../../plan/desired/annotations.ts";
import type { Difference } from "../../plan/diff/difference.ts";
import { FULL_COMMIT } from "../../source/fetch/git/refs.ts";
import type { Source } from "../../source/source.ts";
import { withoutCredentials } from "../../source/url.ts";
import { reviewApplication } from "../inspect/diff.ts";
import type { ApplicationAccess, RenderedSources } from "./access.ts";
import { cutLines } from "./display.ts";
import { maskHelmChanges } from "./helm-values.ts";
import type { PreviewedChange, PreviewedRevision, SyncPreview } from "./protocol.ts";

type Findings = Omit<SyncPreview, "specHash" | "prunesByPolicy">;

const LONGEST_MESSAGE = 4000;

/** The Application with these sources at these revisions. An empty revision leaves its source as it is. */
export function withRevisions(
  application: Application,
  sources: readonly Source[],
  revisions: readonly string[],
): Application {
  const pinned = pinSources(sources, revisions);
  const isSingle = pinned.length === 1 && !application.spec.sources?.length;
  const fields = isSingle ? { source: pinned[0] } : { source: undefined, sources: pinned };
  return { ...application, spec: { ...application.spec, ...fields } };
}

/** Tries a sync that prunes. What could not be dry-run shows no change where the controller has seen none. */
export async function reviewSources(
  { inspected, rendered }: RenderedSources,
  stored: Application,
  signal: AbortSignal,
): Promise<SyncReview> {
  const review = await reviewApplication(inspected, rendered, { prune: true, confirmDeletion: true, signal });
  const isCompared =
    getReportedSync(stored) !== "Unknown" && getRevisions(stored.status?.sync).join() === rendered.revisions.join();
  const isAsStored = isCompared && hashSpec(inspected.application) === hashSpec(stored);
  const differing = new Set(findOutOfSync(stored).map(toResourceKey));
  const untried = new Set(isAsStored ? review.untried.map(toKey) : []);
  const isReal = ({ ref, action }: Difference) =>
    action !== "update" || !untried.has(toKey(ref)) || differing.has(toKey(ref));
  return { ...review, differences: review.differences.filter(isReal) };
}

function toChange(difference: Difference): PreviewedChange {
  const { ref, action } = difference;
  return {
    key: toKey(ref),
    ref,
    action: action === "recreate" ? "update" : action,
    lines: cutLines(formatUnifiedDiff(maskHelmChanges(difference))),
  };
}

async function describeRevision(
  source: Source | undefined,
  revision: string,
  { readCommit }: Partial<RenderedSources>,
) {
  const repoURL = source?.repoURL ?? "";
  const commit = FULL_COMMIT.test(revision) ? await readCommit?.(repoURL, revision).catch(() => undefined) : undefined;
  const told = commit && {
    author: commit.author,
    date: commit.date,
    message: commit.message.slice(0, LONGEST_MESSAGE),
  };
  return { repoURL: withoutCredentials(repoURL), revision, ...told } satisfies PreviewedRevision;
}

function describeRevisions(
  { spec }: Application,
  revisions: readonly string[],
  sources: Partial<RenderedSources> = {},
) {
  return Promise.all(revisions.map((each, index) => describeRevision(getSources(spec)[index], each, sources)));
}

async function compareSources(sources: RenderedSources, stored: Application, signal: AbortSignal): Promise<Findings> {
  const [review, revisions] = await Promise.all([
    reviewSources(sources, stored, signal),
    describeRevisions(sources.inspected.application, sources.rendered.revisions, sources),
  ]);
  const { differences, kept, refusals, unread, untried, state } = review;
  const hooks = state.manifests.filter(
    ({ placement }) => placement.hook && placement.phases.some((each) => SYNC_PHASES.includes(each)),
  );
  const notTried = new Set(untried.map(toKey));
  const recreated = differences.flatMap(({ ref, action }) => (action === "recreate" ? ref : []));
  const guarded = stored.status?.resources?.filter((each) => each.requiresDeletionConfirmation) ?? [];
  const notes = [
    sources.inspected.resolved.projectContext.windowAt(sources.inspected.target.cluster.now(), "manual").closed,
    guarded.length > 0 &&
      `The sync will wait for a confirmation before it prunes ${formatRefs(guarded.map(toResourceRef))}.`,
    state.excluded,
    recreated.length > 0 && `These would be deleted and made again: ${formatRefs(recreated)}.`,
    differences.some(({ ref }) => notTried.has(toKey(ref))) &&
      "These changes could not be tried on the API server, so it may still refuse one, and a default of its may show as a change.",
    unread.length > 0 && `These cannot be read, so nothing is known of them: ${formatRefs(unread)}.`,
  ];
  return {
    revisions,
    changes: differences.map(toChange),
    kept,
    refusals: refusals.map(({ ref, message }) => ({ ref, message })),
    hooks: hooks.map(({ ref }) => ref),
    notes: notes.flatMap((each) => each || []),
  };
}

/** What the status says, for a reader who cannot render the sources where the controller can. */
async function previewFromStatus(
  wanted: Application,
  entry: HistoryEntry | undefined,
  error: unknown,
): Promise<Findings> {
  const revisions = getRevisions(entry ?? wanted.status?.sync);
  const isKnown = revisions.length > 0 && (entry !== undefined || getReportedSync(wanted) !== "Unknown");
  if (!(error instanceof FairleadError) || !isKnown) throw error;
  const changes = (entry ? [] : findOutOfSync(wanted)).map((status): PreviewedChange => {
    const ref = toResourceRef(status);
    const action = status.requiresPruning ? "prune" : status.health?.status === "Missing" ? "create" : "update";
    return { key: toKey(ref), ref, action, lines: [] };
  });
  const outcome = entry ? "so what would change is not known" : "so this is what the controller has last reported";
  const notes = [`The sources cannot be compared here, ${outcome}. ${withoutCredentials(error.message)}`];
  return { revisions: await describeRevisions(wanted, revisions), changes, kept: [], refusals: [], hooks: [], notes };
}

/** With `historyId`, it is of the rollback to that entry. */
export async function readPreview(
  access: ApplicationAccess,
  application: Application,
  historyId: number | undefined,
  signal: AbortSignal,
): Promise<SyncPreview> {
  const entry = parseHistory(application).find(({ id }) => id === historyId);
  if (historyId !== undefined && !entry)
    throw new FairleadError("refused", `Its history has no sync with the ID ${historyId}.`);
  const wanted = entry ? withRevisions(application, getSources(entry), getRevisions(entry)) : application;
  const findings = await access
    .withRender(wanted, signal, (sources) => compareSources(sources, application, signal))
    .catch((error: unknown) => previewFromStatus(wanted, entry, error));
  return { ...findings, specHash: hashSpec(application), prunesByPolicy: getAutomation(application)?.prune === true };
}
