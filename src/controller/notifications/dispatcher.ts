import { type Application, getRevisions } from "../../argo/api/application.ts";
import { ANNOTATIONS } from "../../argo/api/names.ts";
import { isRunning } from "../../argo/api/operation.ts";
import { parseApplicationStatus } from "../../argo/api/schema.ts";
import { abandonChange } from "../../argo/notifications/commit-status.ts";
import { decideNotifications } from "../../argo/notifications/decide.ts";
import { type NotificationState, parseNotificationState, type QueuedMessage } from "../../argo/notifications/state.ts";
import { listSubscriptions } from "../../argo/notifications/subscriptions.ts";
import { formatMessage } from "../../argo/status/wording.ts";
import { raceAbort } from "../../core/abort.ts";
import { formatApp } from "../../core/app.ts";
import { memoize } from "../../core/collections.ts";
import { getMessage } from "../../core/errors.ts";
import { formatTimestamp, SECOND } from "../../core/units.ts";
import type { ControllerServices } from "../runtime/services.ts";
import type { Shard } from "../runtime/sharded-controller.ts";
import { type Delivery, describeMessage, nameReceiver, sendBatch, toDelivery } from "./delivery.ts";
import { OutboxWriter } from "./outbox-writer.ts";
import { type Batch, Receiver } from "./receiver.ts";

/** How long a message that is under way may take to end when the controller stops. */
const STOP_WITHIN = 3 * SECOND;
const LONGEST_ERROR = 500;

/**
 * Delivers what is in the Applications' outboxes. The replicas share the receivers, and not the Applications. So one of
 * them sees all that a receiver is to get, can make one message of one cause, and keeps to the receiver's rate limit.
 */
export class Dispatcher {
  readonly #services: ControllerServices;
  readonly #shard: Pick<Shard, "includes">;
  readonly #writer: OutboxWriter;
  readonly #closing = new AbortController();
  readonly #receivers = new Map<string, Receiver>();
  /** What has been taken from each Application's outbox, by ID. It stays until the watch shows it gone, so that it goes once. */
  readonly #taken = new Map<string, Map<string, Delivery>>();
  readonly #lastErrors = new WeakMap<Delivery, string>();
  #syncing = { at: 0, revisions: new Set<string>() };
  #isClosed = false;

  constructor(services: ControllerServices, shard: Pick<Shard, "includes">) {
    this.#services = services;
    this.#shard = shard;
    this.#writer = new OutboxWriter(services);
  }

  onApplicationChange(application: Application, isDeleted: boolean): void {
    const key = formatApp(application.metadata);
    const hasOutbox = application.metadata.annotations?.[ANNOTATIONS.notifications] !== undefined;
    if (this.#isClosed || !(hasOutbox || isDeleted || this.#taken.has(key))) return;
    try {
      if (isDeleted) this.#takeLast(application);
      else this.#take(application, parseNotificationState(application));
    } catch (error) {
      // This runs within the watch of all Applications, which one of a strange shape must not end.
      this.#services.log({
        level: "error",
        application: key,
        message: `Its outbox cannot be read: ${getMessage(error)}`,
      });
    }
  }

  /** Called after the shard has changed. */
  reassign(): void {
    for (const application of this.#services.index.applications.values()) this.onApplicationChange(application, false);
  }

  /** Called after the settings have changed. */
  retry(): void {
    for (const receiver of this.#receivers.values()) receiver.retry();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    const ended = Promise.all([...this.#receivers.values()].map((receiver) => receiver.close()));
    await raceAbort(ended, AbortSignal.timeout(STOP_WITHIN)).catch(() => undefined);
    this.#closing.abort();
    await this.#writer.close();
  }

  /** Makes the receivers' queues match an outbox. */
  #take(application: Application, state: NotificationState): void {
    const { namespace } = application.metadata;
    const key = formatApp(application.metadata);
    const taken = this.#taken.get(key) ?? new Map<string, Delivery>();
    const isOwn = (message: QueuedMessage) =>
      this.#shard.includes({ metadata: { namespace, name: nameReceiver(message) } });
    const listed = new Map(state.outbox.map((message) => [message.id, message]));
    for (const [id, delivery] of taken) {
      // One that has gone out must not be taken again, even if this replica is out of its shard for a moment.
      if (listed.has(id) && (isOwn(delivery.message) || delivery.hasGone)) continue;
      this.#receivers.get(nameReceiver(delivery.message))?.remove(delivery);
      taken.delete(id);
    }
    for (const message of state.outbox) {
      if (taken.has(message.id) || !isOwn(message)) continue;
      const delivery = toDelivery(message, application, state, this.#services);
      taken.set(message.id, delivery);
      this.#ensureReceiver(nameReceiver(message)).add(delivery);
    }
    if (taken.size > 0) this.#taken.set(key, taken);
    else this.#taken.delete(key);
  }

  /** An Application that has gone has no outbox. So what waits, and what its deletion calls for, lives in memory alone. */
  #takeLast(last: Application): void {
    const { settings, cluster } = this.#services;
    const now = cluster.now();
    const application = { ...last, metadata: { deletionTimestamp: formatTimestamp(now), ...last.metadata } };
    const given = settings.getNotificationSettings(application);
    const { usable } = listSubscriptions(application.metadata, given.project?.annotations, given.config);
    const subscriptions = settings.isPaused(application) ? [] : usable;
    const stored = parseNotificationState(application);
    const { state } = decideNotifications(application, { state: stored, subscriptions, settings: given, now });
    this.#take(application, abandonChange(state, now));
    this.#taken.delete(formatApp(application.metadata));
  }

  #ensureReceiver(name: string): Receiver {
    const create = (): Receiver => {
      for (const [each, receiver] of this.#receivers)
        if (receiver.isIdle && this.#receivers.delete(each)) void receiver.close();
      return new Receiver({
        send: (batch, threads) => sendBatch(batch, this.#services, { threads, signal: this.#closing.signal }),
        onDone: (deliveries, error) => this.#handleDone(deliveries, error),
        onFailed: (batch, error) => this.#handleFailure(batch, error),
        isSyncing: (revision) => this.#listSyncing().has(revision),
        now: () => this.#services.cluster.now(),
      });
    };
    return memoize(this.#receivers, name, create);
  }

  #handleDone(deliveries: readonly Delivery[], error: string | undefined): void {
    const { log, telemetry } = this.#services;
    if (deliveries[0] && error === undefined) telemetry.recordDelivery(this.#nameService(deliveries[0]), true);
    for (const delivery of deliveries) {
      const { key: application, message } = delivery;
      delivery.hasGone = true;
      this.#writer.record(delivery, "done");
      if (error === undefined) log({ level: "info", application, message: `${describeMessage(message)} was sent.` });
      else
        log({ level: "warn", application, message: `${describeMessage(message)} is given up after a day of tries.` });
    }
  }

  #handleFailure(batch: Batch, failure: unknown): void {
    if (this.#closing.signal.aborted) return;
    const { log, telemetry, settings } = this.#services;
    const [{ message, application, key }] = batch;
    const cause = settings.getNotificationSettings(application).config.redact(getMessage(failure));
    const error = formatMessage(`${describeMessage(message)} is not sent yet. ${cause}`, LONGEST_ERROR);
    telemetry.recordDelivery(this.#nameService(batch[0]), false);
    // A refusal may have a new time or request ID at each try, which is no news. Another HTTP status is.
    const gist = error.replace(/(?<![\w-])(?!\d{3}\b)[\w-]*\d[\w-]*/g, "");
    const news = batch.filter((each) => this.#lastErrors.get(each) !== gist);
    if (news.length > 0) log({ level: "warn", application: key, message: error });
    for (const delivery of news) {
      this.#lastErrors.set(delivery, gist);
      this.#writer.record(delivery, { error });
    }
  }

  /** The label of a metric. An outbox can be edited, so only a name that the settings have is taken. */
  #nameService({ message, application }: Delivery): string {
    if (message.type === "commitStatus") return "commit-status";
    const { config } = this.#services.settings.getNotificationSettings(application);
    return config.services.has(message.service) ? message.service : "unknown";
  }

  /** The revisions that any Application is syncing, as of the last second. */
  #listSyncing(): ReadonlySet<string> {
    const { cluster, index } = this.#services;
    if (this.#syncing.at > cluster.now() - SECOND) return this.#syncing.revisions;
    const revisions = [...index.applications.values()].flatMap((application) => {
      const state = application.operation && parseApplicationStatus(application.status).operationState;
      return isRunning(state) && !state?.retryCount
        ? [state?.syncResult, state?.operation.sync].flatMap(getRevisions)
        : [];
    });
    this.#syncing = { at: cluster.now(), revisions: new Set(revisions) };
    return this.#syncing.revisions;
  }
}
