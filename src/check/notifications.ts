/** Checks that what an Application subscribes to can be sent. */
import { NOTIFICATIONS_CONFIG_MAP } from "../argo/notifications/config.ts";
import { describeUnsupportedType, UNSUPPORTED_TYPES } from "../argo/notifications/services.ts";
import {
  listSubscriptions,
  parseSubscriptionAnnotations,
  type SubscriptionProblem,
} from "../argo/notifications/subscriptions.ts";
import { getText } from "../core/json.ts";
import { type Labels, locateField, type Manifest } from "../core/object.ts";
import type { CheckFinding } from "./report.ts";
import type { OfflineSettings } from "./settings.ts";

/** What is wrong whatever the ConfigMap has. A service that goes by the name of a type is taken to be of that type. */
function findEvidentProblems(annotations: readonly (Labels | undefined)[], assume: (assumption: string) => void) {
  const { requests, problems } = parseSubscriptionAnnotations(...annotations);
  if (requests.length > 0) assume(`${NOTIFICATIONS_CONFIG_MAP} was not found, and has what the subscriptions name.`);
  const unsupported = requests.filter(({ service }) => UNSUPPORTED_TYPES.includes(service));
  return [
    ...problems,
    ...unsupported.map(({ service, annotation }) => ({ message: describeUnsupportedType(service), annotation })),
  ];
}

export function checkSubscriptions(
  app: Manifest,
  { notifications, projects }: OfflineSettings,
  assume: (assumption: string) => void,
): CheckFinding[] {
  const { metadata, spec } = app.object;
  const project = projects.find(({ name }) => name === (getText(spec, "project") || "default"));
  const problems: readonly SubscriptionProblem[] = notifications
    ? listSubscriptions(metadata, project?.annotations, notifications).problems
    : findEvidentProblems([metadata.annotations, project?.annotations], assume);
  // A key that cannot be used is told once, where it stands.
  const isTold = (message: string) => notifications?.problems.some((each) => each.message === message);
  return problems
    .filter(({ message }) => !isTold(message))
    .map(({ message, annotation = "" }) => ({
      type: "unsupported",
      message,
      origin: locateField(app, ["metadata", "annotations", annotation]),
    }));
}
