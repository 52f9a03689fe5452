import type { Application } from "../../argo/api/application.ts";
import { ANNOTATIONS, NOTIFICATION_WARNING } from "../../argo/api/names.ts";
import { parseApplicationStatus } from "../../argo/api/schema.ts";
import { decideOutbox } from "../../argo/notifications/outbox.ts";
import { listSubscriptions, type Subscriptions } from "../../argo/notifications/subscriptions.ts";
import type { ResolvedApplication } from "../../argo/resolve.ts";
import { withConditions } from "../../argo/status/build.ts";
import type { LastComparison } from "../../argo/status/comparison.ts";
import { getMessage, truncateList } from "../../core/errors.ts";
import { formatCount } from "../../core/wording.ts";
import { computeFingerprint } from "../../plan/apply/controller-fields.ts";
import type { ReconcileContext } from "./context.ts";
import { isSameStatus, predictApplication, type StatusPatch } from "./status-patcher.ts";

/** What commit statuses go by, where it is known. */
interface Comparison {
  readonly resolved?: ResolvedApplication;
  readonly last?: LastComparison;
}

/** Adds the messages that a status calls for to the write of that status. The dispatcher sends them from there. */
export class Notifier {
  readonly #context: ReconcileContext;
  /** The last subscriptions, and what they were read from. */
  #subscriptions: { readonly from: string; readonly value: Subscriptions } | undefined;

  constructor(context: ReconcileContext) {
    this.#context = context;
  }

  addMessages(
    before: Application,
    given: StatusPatch,
    now: number,
    comparison: Comparison = {},
  ): { patch: StatusPatch; notifyAt?: number } {
    const patch = withoutWarning(given);
    const decision = this.#decide(before, patch, now, comparison);
    if (!decision) return { patch };
    const { annotations, problems, dropped, wakeAt } = decision;
    if (dropped > 0)
      this.#context.onWarning(`Its outbox is full, and has lost its oldest ${formatCount(dropped, "message")}.`);
    const warnings =
      problems.length > 0 ? [{ type: NOTIFICATION_WARNING, message: truncateList(problems).join("\n") }] : [];
    const status = withConditions(patch.status, warnings, parseApplicationStatus(before.status), now);
    return { patch: { ...patch, status, annotations: { ...patch.annotations, ...annotations } }, notifyAt: wakeAt };
  }

  #decide(before: Application, patch: StatusPatch, now: number, { resolved, last }: Comparison) {
    const isEnabled = (url: string): boolean => resolved?.projectContext.findCommitStatusTarget(url) !== undefined;
    try {
      const subscriptions = this.#listSubscriptions(before);
      const isInUse =
        subscriptions.usable.length + subscriptions.problems.length > 0 ||
        before.metadata.annotations?.[ANNOTATIONS.notifications] !== undefined ||
        last?.tried.commits.some(({ repoURL }) => isEnabled(repoURL));
      if (!isInUse) return undefined;
      const { settings, namespace } = this.#context.services;
      const stored = withoutWarning({ ...patch, status: parseApplicationStatus(before.status) }).status;
      return decideOutbox({
        ...{ before, application: predictApplication(before, patch, now), last, subscriptions, isEnabled, now },
        isUnchanged: isSameStatus({ ...patch.status, controllerNamespace: namespace }, stored),
        settings: settings.getNotificationSettings(before),
      });
    } catch (error) {
      // No fault of a message may keep the status from being written, and so the app from syncing.
      const problems = [`Its notifications cannot be decided: ${getMessage(error)}`];
      return { annotations: {}, problems, dropped: 0, wakeAt: undefined };
    }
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
