/** Who is to hear of what, by the annotations of an Application and of its project, and by the ConfigMap. */
import * as z from "zod/mini";
import { FairleadError } from "../../core/errors.ts";
import { toJson } from "../../core/json.ts";
import type { Labels, ObjectMeta } from "../../core/object.ts";
import { tryParseYaml } from "../../source/parse/manifests.ts";
import { NOTIFICATIONS_CONFIG_MAP, type NotificationConfig } from "./config.ts";
import { findEventName } from "./events.ts";
import { describeUnsupportedType, listRecipients, UNSUPPORTED_TYPES } from "./services.ts";

export interface Subscription {
  readonly trigger: string;
  readonly service: string;
  readonly recipient: string;
}

/** Why something that is asked for will not be sent. */
export interface SubscriptionProblem {
  readonly message: string;
  /** The annotation that asks for it, if one does. */
  readonly annotation?: string;
}

export interface Subscriptions {
  readonly usable: readonly Subscription[];
  readonly problems: readonly SubscriptionProblem[];
}

/** Subscriptions as they are written. With no triggers, they are to the default ones. */
interface SubscriptionRequest {
  readonly triggers: readonly string[];
  readonly service: string;
  readonly recipients: readonly string[];
  readonly annotation?: string;
}

const SUBSCRIBE = "notifications.argoproj.io/subscribe.";
const SUBSCRIPTIONS = "notifications.argoproj.io/subscriptions";
const LEGACY = "recipients.argocd-notifications.argoproj.io";
/** The marks of what was sent must fit in an annotation. */
const MOST_SUBSCRIPTIONS = 100;
const LONGEST_RECIPIENT = 300;

const names = z.nullish(z.array(z.coerce.string()));
const LISTED = z.array(
  z.object({ trigger: names, destinations: z.array(z.object({ service: z.string(), recipients: names })) }),
);

function parseAnnotation(annotation: string, value: string): SubscriptionRequest[] | string {
  if (annotation.endsWith(LEGACY))
    return `The annotation ${annotation} is not supported. Use ${SUBSCRIBE}TRIGGER.SERVICE.`;
  if (annotation.startsWith(SUBSCRIBE)) {
    const [first = "", second] = annotation.slice(SUBSCRIBE.length).split(".");
    const recipients = value
      .split(";")
      .map((each) => each.trim())
      .filter(Boolean);
    const triggers = second === undefined ? [] : [first];
    return [{ triggers, service: second ?? first, recipients: recipients.length > 0 ? recipients : [""], annotation }];
  }
  if (!annotation.startsWith(SUBSCRIPTIONS)) return [];
  const { data } = LISTED.safeParse(tryParseYaml(value)?.[0]);
  if (!data) return `The annotation ${annotation} must be a list, in which each item has trigger and destinations.`;
  return data.flatMap(({ trigger, destinations }) =>
    destinations.map(({ service, recipients }) => ({
      triggers: trigger ?? [],
      service,
      recipients: recipients ?? [""],
      annotation,
    })),
  );
}

/** Parses `service` or `service:recipient`. */
export function parseDestination(text: string): Omit<Subscription, "trigger"> {
  const [service = "", recipient = ""] = text.split(":");
  return { service, recipient };
}

function findTemplateProblem(name: string, type: string, { templates }: NotificationConfig): string | undefined {
  const template = templates.get(name);
  if (template instanceof FairleadError) return template.message;
  if (template) return (template.problems.get("message") ?? template.problems.get(type))?.message;
  return findEventName("app-", name) ? undefined : `${NOTIFICATIONS_CONFIG_MAP} has no template.${name}.`;
}

/** Why a subscription cannot be served, if that is so. */
export function findSubscriptionProblem(
  { trigger, service: name, recipient }: Subscription,
  config: NotificationConfig,
): string | undefined {
  const [service, conditions] = [config.services.get(name), config.triggers.get(trigger)];
  if (service instanceof FairleadError) return service.message;
  if (!service && UNSUPPORTED_TYPES.includes(name)) return describeUnsupportedType(name);
  if (!service) return `It subscribes to the service ${name}, which ${NOTIFICATIONS_CONFIG_MAP} does not have.`;
  if (recipient.length > LONGEST_RECIPIENT) return `A recipient may have at most ${LONGEST_RECIPIENT} characters.`;
  if (listRecipients(service)?.includes(recipient) === false)
    return `The service ${name} in ${NOTIFICATIONS_CONFIG_MAP} has no recipient ${JSON.stringify(recipient)}.`;
  if (!recipient && ["slack", "email"].includes(service.type)) return `A subscription to ${name} needs a recipient.`;
  if (conditions instanceof FairleadError) return conditions.message;
  const event = findEventName("on-", trigger);
  if (!conditions && !event)
    return `It subscribes to the trigger ${trigger}, which is neither built in nor in ${NOTIFICATIONS_CONFIG_MAP}.`;
  const templates = conditions?.flatMap(({ send }) => send) ?? [`app-${event}`];
  return templates.map((each) => findTemplateProblem(each, service.type, config)).find(Boolean);
}

/** What the annotations of an Application and of its project ask for. */
export function parseSubscriptionAnnotations(...all: readonly (Labels | undefined)[]) {
  const requests: SubscriptionRequest[] = [];
  const problems: SubscriptionProblem[] = [];
  for (const [annotation, value] of all.flatMap((each) => Object.entries(each ?? {}))) {
    const parsed = parseAnnotation(annotation, String(value ?? ""));
    if (typeof parsed === "string") problems.push({ message: parsed, annotation });
    else requests.push(...parsed);
  }
  return { requests, problems };
}

export function listSubscriptions(
  { labels, annotations }: Pick<ObjectMeta, "labels" | "annotations">,
  projectAnnotations: Labels | undefined,
  config: NotificationConfig,
): Subscriptions {
  const { requests, problems } = parseSubscriptionAnnotations(annotations, projectAnnotations);
  const global: SubscriptionRequest[] = config.subscriptions
    .filter(({ selects }) => selects(labels))
    .flatMap(({ triggers, recipients }) =>
      recipients
        .map(parseDestination)
        .map(({ service, recipient }) => ({ triggers, service, recipients: [recipient] })),
    );
  const all = new Map<string, Subscription>();
  for (const { triggers: named, service, recipients, annotation } of [...global, ...requests]) {
    // As in Argo CD, a service's own defaults are for annotations only.
    const defaults = (annotation && config.defaultTriggers.get(service)) || config.defaultTriggers.get("") || [];
    const triggers = named.length > 0 ? named : defaults;
    if (triggers.length === 0) {
      const message = `A subscription to ${service} names no trigger, and ${NOTIFICATIONS_CONFIG_MAP} has no defaultTriggers.`;
      problems.push({ message, annotation });
    }
    if (all.size + triggers.length * recipients.length > MOST_SUBSCRIPTIONS) {
      problems.push({
        message: `It has more than ${MOST_SUBSCRIPTIONS} subscriptions, which is the limit.`,
        annotation,
      });
      continue;
    }
    for (const each of triggers.flatMap((trigger) =>
      recipients.map((recipient) => ({ trigger, service, recipient })),
    )) {
      const message = findSubscriptionProblem(each, config);
      if (message) problems.push({ message, annotation });
      else all.set(toJson(each), each);
    }
  }
  return { usable: [...all.values()], problems: [...new Map(problems.map((each) => [each.message, each])).values()] };
}
