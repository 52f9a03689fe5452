import type { Application } from "../../argo/api/application.ts";
import { ANNOTATIONS, NOTIFICATION_WARNING } from "../../argo/api/names.ts";
import { parseApplicationStatus } from "../../argo/api/schema.ts";
import { decideCommitStatuses } from "../../argo/notifications/commit-status.ts";
import { decideNotifications, isTakingOver } from "../../argo/notifications/decide.ts";
import { fitState, parseNotificationState, toStoredState } from "../../argo/notifications/state.ts";
import { listSubscriptions, type Subscriptions } from "../../argo/notifications/subscriptions.ts";
import type { ResolvedApplication } from "../../argo/resolve.ts";
import { withConditions } from "../../argo/status/build.ts";
import type { LastComparison } from "../../argo/status/comparison.ts";
import { truncateList } from "../../core/errors.ts";
import { toJson } from "../../core/json.ts";
import { formatCount } from "../../core/wording.ts";
import { computeFingerprint } from "../../plan/apply/controller-fields.ts";
import type { ReconcileContext } from "./context.ts";
import { predictApplication, type StatusPatch } from "./status-patcher.ts";

/** What commit statuses go by, where it is known. */
interface Comparison {
  readonly resolved?: ResolvedApplication;
  readonly last?: LastComparison;
}

/** Kubernetes' limit on the annotations of an object, less some room for what others add. */
const MAX_ANNOTATIONS_BYTES = 240 * 1024;

/** Adds the messages that a status calls for to the write of that status. The dispatcher sends them from there. */
export class Notifier {
  readonly #context: ReconcileContext;
  /** The last subscriptions, and what they were read from. */
  #subscriptions: { readonly from: string; readonly value: Subscriptions } | undefined;

  constructor(context: ReconcileContext) {
    this.#context = context;
  }

  amend(
    before: Application,
    given: StatusPatch,
    now: number,
    { resolved, last }: Comparison = {},
  ): { patch: StatusPatch; notifyAt?: number } {
    const { all, problems } = this.#listSubscriptions(before);
    const isEnabled = (url: string): boolean => resolved?.projectContext.findCommitStatusTarget(url) !== undefined;
    const patch = withoutWarning(given);
    const hasState = before.metadata.annotations?.[ANNOTATIONS.notifications] !== undefined;
    if (
      all.length + problems.length === 0 &&
      !hasState &&
      !last?.tried.commits.some(({ repoURL }) => isEnabled(repoURL))
    )
      return { patch };

    const application = predictApplication(before, patch, now);
    const settings = this.#context.services.settings.getNotificationSettings(before);
    const stored = parseNotificationState(before);
    const { state: decided, marks, wakeAt } = decideNotifications(application, stored, all, settings, now);
    const notified = isTakingOver(before, application) ? stored : decided;
    const wanted = last ? decideCommitStatuses({ before, application, last, isEnabled, now }, notified) : notified;
    const marked = marks.size > 0 ? Object.fromEntries(marks) : undefined;
    const others = {
      ...application.metadata.annotations,
      [ANNOTATIONS.notified]: marked,
      [ANNOTATIONS.notifications]: "",
    };
    const state = fitState(wanted, MAX_ANNOTATIONS_BYTES - Buffer.byteLength(toJson(others)));
    const dropped = wanted.outbox.length - state.outbox.length;
    if (dropped > 0)
      this.#context.onWarning(`Its outbox is full, and has lost its oldest ${formatCount(dropped, "message")}.`);

    const lines = new Set([
      ...problems.map(({ message }) => message),
      ...state.outbox.flatMap(({ error }) => error ?? []),
    ]);
    const warnings =
      lines.size > 0 ? [{ type: NOTIFICATION_WARNING, message: truncateList([...lines]).join("\n") }] : [];
    const status = withConditions(patch.status, warnings, parseApplicationStatus(before.status), now);
    const annotations = {
      ...patch.annotations,
      ...(all.length > 0 && { [ANNOTATIONS.notified]: marked }),
      [ANNOTATIONS.notifications]: toStoredState(state),
    };
    return { patch: { ...patch, status, annotations }, notifyAt: wakeAt };
  }

  #listSubscriptions(application: Application): Subscriptions {
    const { settings } = this.#context.services;
    const from = `${computeFingerprint(application)} ${settings.generation}`;
    if (this.#subscriptions?.from === from) return this.#subscriptions.value;
    const { config, project } = settings.getNotificationSettings(application);
    this.#subscriptions = { from, value: listSubscriptions(application.metadata, project?.annotations, config) };
    return this.#subscriptions.value;
  }
}

/** A status that was built with no new comparison still has the last one's warning. */
function withoutWarning(patch: StatusPatch): StatusPatch {
  const kept = patch.status.conditions?.filter(({ type }) => type !== NOTIFICATION_WARNING);
  if (kept?.length === patch.status.conditions?.length) return patch;
  return { ...patch, status: { ...patch.status, conditions: kept?.length ? kept : undefined } };
}
