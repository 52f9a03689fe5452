/** Makes a trigger's messages for an Application as its controller would, and sends them on request. */
import type { Application } from "../../argo/api/application.ts";
import { parseApplicationStatus } from "../../argo/api/schema.ts";
import {
  NOTIFICATIONS_CONFIG_MAP,
  NOTIFICATIONS_SECRET,
  type NotificationSettings,
  parseNotificationConfig,
} from "../../argo/notifications/config.ts";
import { evaluateTrigger } from "../../argo/notifications/decide.ts";
import { EVENT_NAMES } from "../../argo/notifications/events.ts";
import { parseService } from "../../argo/notifications/services.ts";
import { takeSnapshot } from "../../argo/notifications/snapshot.ts";
import { parseNotificationState } from "../../argo/notifications/state.ts";
import {
  findSubscriptionProblem,
  listSubscriptions,
  parseDestination,
  type Subscription,
} from "../../argo/notifications/subscriptions.ts";
import { toOccurrence } from "../../argo/notifications/summary.ts";
import { createRepoAccess } from "../../argo/settings/repositories.ts";
import { SETTINGS_SELECTORS } from "../../argo/settings/selectors.ts";
import { FairleadError } from "../../core/errors.ts";
import { getText, mapStrings } from "../../core/json.ts";
import { MASK } from "../../core/redact.ts";
import { MINUTE } from "../../core/units.ts";
import { type MessageRequest, prepareMessage } from "../../notifications/prepare.ts";
import { RenderPool } from "../../source/workspace/pool.ts";
import { readApplication } from "../applications.ts";
import type { UserConnection } from "./destinations.ts";
import { createUserCommitReader } from "./fetch.ts";
import { getControllerNamespace } from "./inspector.ts";
import type { NotificationTest, TestedMessage, TestNotificationOptions } from "./options.ts";
import { readSettings, readSettingsObjects } from "./settings.ts";
import { getProjectName } from "./stand-ins.ts";

type Options = TestNotificationOptions & { readonly signal: AbortSignal };

/** Its message is plain text. */
const NOBODY = parseService("email", "email", { host: "nobody.invalid", from: "nobody" });

async function readNotificationSettings(
  { cluster }: UserConnection,
  application: Application,
  { send, signal }: Options,
) {
  const namespace = getControllerNamespace(application);
  const [{ snapshot }, configMaps, secrets] = await Promise.all([
    readSettings(cluster, namespace, signal),
    readSettingsObjects(cluster, SETTINGS_SELECTORS.notifications, namespace, signal),
    readSettingsObjects(cluster, SETTINGS_SELECTORS.notificationsSecret, namespace, signal),
  ]);
  const denied = (!configMaps && NOTIFICATIONS_CONFIG_MAP) || (send && !secrets && NOTIFICATIONS_SECRET);
  if (denied) throw new FairleadError("denied", `You may not read ${denied} in ${namespace}.`);
  const name = getProjectName(application);
  return {
    config: parseNotificationConfig(
      configMaps?.[0]?.data ?? {},
      secrets && (secrets[0]?.data ?? {}),
      snapshot.trust.authorities,
    ),
    project: snapshot.projects.find((each) => each.name === name),
    repositories: createRepoAccess(name, snapshot.secrets, snapshot.trust),
  };
}

function chooseReceivers(
  application: Application,
  { config, project }: NotificationSettings,
  { trigger, recipients }: Options,
  warn: (message: string) => void,
): Subscription[] {
  if (recipients?.length) return recipients.map((each) => ({ trigger, ...parseDestination(each) }));
  const { usable, problems } = listSubscriptions(application.metadata, project?.annotations, config);
  for (const { message } of problems) warn(message);
  return usable.filter((each) => each.trigger === trigger);
}

async function tryMessage(
  subscription: Subscription,
  request: Omit<MessageRequest, "service" | "recipient">,
  { send, signal }: Options,
): Promise<TestedMessage> {
  const { config } = request;
  const { service: name, recipient } = subscription;
  const [problem, service] = [findSubscriptionProblem(subscription, config), config.services.get(name)];
  let tested: TestedMessage = { service: name, recipient, isSent: false, error: problem };
  if (problem || !service || service instanceof FairleadError) return tested;
  try {
    const message = await prepareMessage({ ...request, service, recipient });
    // A template may turn a secret into a text that no search finds, so what is shown is made with none.
    const secrets = Object.fromEntries(Object.keys(config.secrets).map((key) => [key, MASK]));
    const shown = await prepareMessage({ ...request, config: { ...config, secrets }, service, recipient }).catch(
      () => undefined,
    );
    tested = { ...tested, payload: shown && (mapStrings(shown.payload, config.redact) as object) };
    if (send) await message.send({ config, threads: new Map(), signal });
    return { ...tested, isSent: send === true };
  } catch (error) {
    if (!(error instanceof FairleadError) || signal.aborted) throw error;
    return { ...tested, error: config.redact(error.message) };
  }
}

function refuseTrigger(trigger: string, { config }: NotificationSettings): never {
  const known = config.triggers.get(trigger);
  if (known instanceof FairleadError) throw known;
  const names = new Set([...config.triggers.keys(), ...EVENT_NAMES.map((name) => `on-${name}`)]);
  const problem = known
    ? `The trigger ${trigger} has no condition.`
    : `There is no trigger ${trigger}. The triggers are ${[...names].sort().join(", ")}.`;
  throw new FairleadError("input", problem);
}

export async function testNotification(user: UserConnection, options: Options): Promise<NotificationTest> {
  const { trigger, send, signal } = options;
  const application = await readApplication(user.cluster, options);
  const { repositories, ...settings } = await readNotificationSettings(user, application, options);
  const [now, { incident }] = [Date.now(), parseNotificationState(application)];
  const input = { application, status: parseApplicationStatus(application.status), incident, now };
  const results = evaluateTrigger(trigger, input, settings);
  const {
    holds,
    templates,
    error: conditionError,
  } = results.find((each) => each.holds) ?? results[0] ?? refuseTrigger(trigger, settings);
  const receivers = chooseReceivers(application, settings, options, user.warn);
  if (send && receivers.length === 0)
    throw new FairleadError("input", `Nobody subscribes to ${trigger} for this Application, so name a recipient.`);
  const occurrence = toOccurrence({ trigger, templates, time: now }, application, takeSnapshot(application, incident));
  const pool = new RenderPool({ allowLocalRepos: true, timeLimit: MINUTE });
  try {
    const request = {
      ...settings,
      templates,
      occurrences: [occurrence] as const,
      namespace: getControllerNamespace(application),
      readCommit: createUserCommitReader(pool, repositories, signal),
      now,
    };
    const messages = await Promise.all(receivers.map((each) => tryMessage(each, request, options)));
    const plain =
      receivers.length > 0 ? undefined : await prepareMessage({ ...request, service: NOBODY, recipient: "" });
    return { holds, conditionError, text: getText(plain?.payload, "text"), messages };
  } finally {
    pool.close();
  }
}
