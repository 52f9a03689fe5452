/** Works out the sync that takes an app back to an earlier revision. */

import { randomBytes } from "node:crypto";
import { type App, formatApp } from "../core/app.ts";
import { FairleadError, truncateList } from "../core/errors.ts";
import { formatRef, toKey, toRef } from "../core/identity.ts";
import type { Manifest } from "../core/object.ts";
import { type ChartRender, collectRenders, formatRelease, getRender, withRender } from "../core/release.ts";
import type { RevisionRecord } from "../record/state.ts";
import type { AppHistory } from "./history/revisions.ts";
import { DEFAULT_HISTORY_LIMIT } from "./options.ts";
import type { EngineRequest } from "./request.ts";

/** The digests and the numbers that a revision's content has had. A chart gets a new digest at each rollback. */
function listIdentities(revision: RevisionRecord, revisions: readonly RevisionRecord[]): (string | number)[] {
  const { digest, rollbackOf } = revision;
  const original = revisions.find((past) => past.revision === rollbackOf && past.revision < revision.revision);
  return [digest, revision.revision, ...(original ? listIdentities(original, revisions) : [rollbackOf ?? digest])];
}

/** Where a rollback goes if it is given no revision. */
function findDefaultTarget(revisions: readonly RevisionRecord[]): RevisionRecord | undefined {
  const last = revisions.at(-1);
  if (!last) return undefined;
  const current = new Set(listIdentities(last, revisions));
  const isCurrent = (past: RevisionRecord): boolean => listIdentities(past, revisions).some((id) => current.has(id));
  const good = revisions.filter(({ hasSucceeded }) => hasSucceeded);
  if (last.rollbackOf === undefined || last.hasSucceeded) return good.findLast((past) => !isCurrent(past));
  // A rollback that did not succeed is tried again if this same choice leads to it. Any other is undone.
  const chosen = findDefaultTarget(revisions.slice(0, -1));
  if (!chosen || !isCurrent(chosen)) return good.at(-1);
  return revisions.find((past) => past.revision === last.rollbackOf) ?? last;
}

export function chooseTarget(
  app: App,
  { revisions }: Pick<AppHistory, "revisions">,
  revision: number | undefined,
): RevisionRecord {
  const target =
    revision === undefined ? findDefaultTarget(revisions) : revisions.find((past) => past.revision === revision);
  if (target) return target;
  const lack = revision === undefined ? "no other revision that has succeeded" : `no revision ${revision}`;
  const known = revisions.map((past) => past.revision).join(", ") || "none";
  throw new FairleadError("refused", `The app ${formatApp(app)} has ${lack}. Its history has ${known}.`);
}

/** As in Helm, a rollback is a release's next revision, with the old one's manifests and values. */
function withRollbackRenders(manifests: readonly Manifest[], { releases }: AppHistory): Manifest[] {
  const createSuccessor = (render: ChartRender): ChartRender => {
    const state = releases.find(({ release }) => formatRelease(release) === formatRelease(render.release));
    const version = Math.max(state?.version ?? 0, render.version) + 1;
    return { ...render, id: randomBytes(8).toString("hex"), action: "rollback", version };
  };
  const successors = new Map<unknown, ChartRender>(
    collectRenders(manifests).map((render) => [render, createSuccessor(render)]),
  );
  return manifests.map((manifest) => withRender(manifest, successors.get(getRender(manifest))));
}

export function buildRollbackRequest(
  history: AppHistory,
  target: RevisionRecord,
  { desired, policy, context }: EngineRequest,
): EngineRequest {
  const { stored, revisions, loadRevision } = history;
  const last = revisions.at(-1);
  // A rollback of Helm's is not in the record, so there is no run of it to finish.
  const isRetry =
    last?.revision === stored.state.revision &&
    last.rollbackOf !== undefined &&
    !last.hasSucceeded &&
    [last.rollbackOf, last.revision].includes(target.revision);
  const loaded = loadRevision(isRetry ? last.revision : target.revision);
  if (!loaded)
    throw new FairleadError("refused", `The manifests of revision ${target.revision} are not in the record.`);
  if (loaded.sealed) {
    const names = truncateList(loaded.sealed.map(({ object }) => formatRef(toRef(object), ""))).join(", ");
    const why = "the key that their namespace held has gone, or may not be read";
    const loss = `Revision ${target.revision} has Secrets that cannot be restored, as ${why}: ${names}`;
    throw new FairleadError("refused", `${loss}. Sync its manifests instead.`);
  }
  const listKeys = ({ revision }: RevisionRecord): string[] => {
    const { manifests = [], sealed = [] } = loadRevision(revision) ?? {};
    return [...manifests, ...sealed].flatMap((manifest) => {
      const ref = toRef(manifest.object);
      // Helm's manifests leave out the release's namespace.
      return [toKey(ref), toKey({ namespace: getRender(manifest)?.release.namespace, ...ref })];
    });
  };
  const added = revisions.filter(({ revision }) => revision > target.revision).flatMap(listKeys);
  const manifests = isRetry ? loaded.manifests : withRollbackRenders(loaded.manifests, history);
  const exclusions = { ...desired.exclusions, kindFilter: undefined };
  const historyLimit = policy.historyLimit ?? Math.max(revisions.length, DEFAULT_HISTORY_LIMIT);
  return {
    desired: { ...desired, manifests, settings: loaded.settings, exclusions, source: target.source },
    policy: { ...policy, allowEmpty: true, requireOverlap: false, historyLimit },
    mode: { type: "rollback", to: target.revision, added: new Set(added) },
    context,
  };
}
