/** A message that this replica has taken from an outbox, and how it is sent with the settings of the moment. */
import { type Application, getSources, toInstanceName } from "../../argo/api/application.ts";
import { type Batchable, findGroup } from "../../argo/notifications/batches.ts";
import type { NotificationConfig } from "../../argo/notifications/config.ts";
import { TROUBLES } from "../../argo/notifications/events.ts";
import { restoreSnapshot } from "../../argo/notifications/snapshot.ts";
import type {
  NotificationState,
  QueuedCommitStatus,
  QueuedMessage,
  QueuedNotification,
} from "../../argo/notifications/state.ts";
import { findSubscriptionProblem } from "../../argo/notifications/subscriptions.ts";
import { type Occurrence, toApplicationUrl, toOccurrence } from "../../argo/notifications/summary.ts";
import { formatApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import { getText, isSameJson } from "../../core/json.ts";
import { capitalize } from "../../core/wording.ts";
import type { SendContext } from "../../notifications/services/driver.ts";
import type { RepoAccess } from "../../source/resolve.ts";
import { parseRepoAddress } from "../../source/url.ts";
import type { ControllerServices } from "../runtime/services.ts";

export interface Delivery extends Batchable {
  readonly message: QueuedMessage;
  /** The Application as it was first seen with this message, and its key. */
  readonly application: Application;
  readonly key: string;
  /** What a notification is about. */
  readonly occurrence?: Occurrence;
  /** How often the receiver has rejected it in a row. */
  rejections: number;
  retryAt?: number;
  /** Whether it is on its way, has been sent or has been given up. */
  hasGone?: boolean;
}

export type DeliveryServices = Pick<ControllerServices, "settings" | "sources" | "namespace">;

/** Who gets a message, as the log and the conditions name it. One receiver's trouble holds up no other's messages. */
export function nameReceiver(message: QueuedMessage): string {
  if (message.type === "notification") return [message.service, message.recipient].filter(Boolean).join(":");
  const { host, path = "" } = parseRepoAddress(message.repoURL) ?? {};
  // Each repository may have its own token, with its own rate limit.
  return `${host}/${path.replace(/^\/|\.git$/g, "")}`;
}

export function describeMessage(message: QueuedMessage): string {
  const what = message.type === "notification" ? `The notification ${message.trigger} to` : "A commit status for";
  return `${what} ${nameReceiver(message)}`;
}

export function toDelivery(
  message: QueuedMessage,
  application: Application,
  { snapshots }: NotificationState,
  { settings }: DeliveryServices,
): Delivery {
  const common = { message, application, key: formatApp(application.metadata), time: message.time, rejections: 0 };
  if (message.type === "commitStatus") return common;
  const snapshot = (Object.hasOwn(snapshots, message.snapshot) && snapshots[message.snapshot]) || {
    status: {},
    commits: [],
  };
  const occurrence = toOccurrence(message, restoreSnapshot(application, snapshot), snapshot);
  const { config } = settings.getNotificationSettings(application);
  const service = config.services.get(message.service);
  const group =
    service && !(service instanceof FairleadError) ? findGroup(message, occurrence, service, config) : undefined;
  const isTrouble = TROUBLES.some((each) => each === occurrence.event);
  return {
    ...common,
    occurrence,
    group,
    failedAt: isTrouble ? occurrence.revisions.map(({ revision }) => revision) : [],
  };
}

type Transport = Omit<SendContext, "config">;

/** That service writes to an Application's repository with the administrator's App. */
function refuseForbiddenSources({ spec }: Application, { forbids }: RepoAccess): void {
  const refusal = getSources(spec)
    .map((source) => forbids(getText(source, "repoURL") ?? ""))
    .find(Boolean);
  if (refusal) throw new FairleadError("denied", `${capitalize(refusal)}.`);
}

/** Whoever may edit an Application may edit its outbox. So a message gets no template that its trigger does not send. */
function chooseTemplates({ trigger, templates }: QueuedNotification, config: NotificationConfig): readonly string[] {
  const conditions = config.triggers.get(trigger);
  if (!Array.isArray(conditions)) return [trigger.replace(/^on-/, "app-")];
  return (conditions.find(({ send }) => isSameJson(send, templates)) ?? conditions[0])?.send ?? [];
}

async function sendNotification(
  message: QueuedNotification,
  occurrences: readonly [Occurrence, ...Occurrence[]],
  { settings, sources, namespace }: DeliveryServices,
  transport: Transport,
): Promise<void> {
  const { application } = occurrences[0];
  const { config, project } = settings.getNotificationSettings(application);
  const [problem, service] = [findSubscriptionProblem(message, config), config.services.get(message.service)];
  if (problem || !service || service instanceof FairleadError) throw new FairleadError("input", problem ?? "");
  if (service.type === "github") refuseForbiddenSources(application, settings.resolveProject(application).repositories);
  const readCommit = async (repoURL: string, commit: string) =>
    sources.readCommit(repoURL, commit, settings.resolveProject(application).repositories);
  const { prepareMessage } = await import("../../notifications/prepare.ts");
  const prepared = await prepareMessage({
    ...message,
    templates: chooseTemplates(message, config),
    config,
    project,
    service,
    occurrences,
    namespace,
    readCommit,
    now: Date.now(),
  });
  await prepared.send({ ...transport, config });
}

async function sendStatus(
  message: QueuedCommitStatus,
  application: Application,
  { settings, namespace }: DeliveryServices,
  { signal }: Transport,
) {
  const target = settings.resolveProject(application).findCommitStatusTarget(message.repoURL);
  // They have been switched off meanwhile.
  if (!target) return;
  const baseUrl = settings.getNotificationSettings(application).config.context.argocdUrl;
  const { sendCommitStatus } = await import("../../notifications/commit-status.ts");
  const subject = {
    name: toInstanceName(application.metadata, namespace),
    url: toApplicationUrl(baseUrl, application),
  };
  await sendCommitStatus(message, subject, target, signal);
}

/** Sends deliveries of one group as one message. */
export async function sendBatch(
  [first, ...others]: readonly [Delivery, ...Delivery[]],
  services: DeliveryServices,
  transport: Transport,
): Promise<void> {
  const { message, application, occurrence } = first;
  if (message.type === "commitStatus") return sendStatus(message, application, services, transport);
  const more = others.flatMap((each) => each.occurrence ?? []);
  if (occurrence) await sendNotification(message, [occurrence, ...more], services, transport);
}
