/** The options of the notification services, as `service.<type>` has them. */
import * as z from "zod/mini";
import { FairleadError } from "../../core/errors.ts";
import { getFields } from "../../core/json.ts";
import { parseSettingsField } from "../settings/objects.ts";

/** Go reads any scalar into a string. A Secret's value often ends in a line break, which is no part of it. */
const text = z.pipe(
  z.union([z.string(), z.number(), z.boolean()]),
  z.transform((value) => String(value).trim()),
);
const filled = text.check(z.refine((value) => value !== "", "must not be empty"));
const line = text.check(z.refine((value) => /^[ -~]*$/.test(value), "must be one line of ASCII"));
const count = z.pipe(text.check(z.refine((value) => /^\d+$/.test(value), "must be a number")), z.transform(Number));
const url = text.check(
  z.refine((value) => /^https?:\/\//i.test(value) && URL.canParse(value), "must be an http(s) URL"),
);
const flag = z._default(z.boolean(), false);
const basicAuth = z.optional(z.object({ username: z._default(text, ""), password: z._default(text, "") }));
const header = z.object({ name: text.check(z.regex(/^[\w!#$%&'*+.^`|~-]+$/)), value: z._default(line, "") });

const OPTIONS = {
  webhook: z.object({ url, headers: z._default(z.array(header), []), basicAuth, insecureSkipVerify: flag }),
  slack: z.object({
    token: z.optional(line),
    username: z.optional(text),
    icon: z.optional(text),
    apiURL: z._default(url, "https://slack.com/api/"),
    disableUnfurl: flag,
    insecureSkipVerify: flag,
  }),
  email: z.object({
    host: filled,
    port: z._default(count, 25),
    username: z.optional(text),
    password: z.optional(text),
    from: filled,
    html: flag,
    insecure_skip_verify: flag,
  }),
  "teams-workflows": z.object({ recipientUrls: z.record(z.string(), url), insecureSkipVerify: flag }),
  pagerdutyv2: z.object({
    serviceKeys: z.record(z.string(), line),
    apiURL: z._default(url, "https://events.pagerduty.com"),
  }),
  alertmanager: z.object({
    targets: z.array(text.check(z.regex(/^[\w.:[\]-]+$/))).check(z.minLength(1)),
    scheme: z._default(z.enum(["http", "https"]), "http"),
    apiPath: z._default(line.check(z.startsWith("/")), "/api/v2/alerts"),
    basicAuth,
    bearerToken: z.optional(line),
    insecureSkipVerify: flag,
  }),
  github: z.object({
    appID: count,
    installationID: count,
    privateKey: filled,
    enterpriseBaseURL: z.optional(url),
    insecureSkipVerify: flag,
  }),
};

export type ServiceType = keyof typeof OPTIONS;
export type ServiceOptions<T extends ServiceType> = z.infer<(typeof OPTIONS)[T]>;

/** A service that is set up. `name` is what subscriptions call it. */
export type Service<T extends ServiceType = ServiceType> = {
  [K in T]: { readonly type: K; readonly name: string; readonly options: ServiceOptions<K> };
}[T];

export const SERVICE_TYPES = Object.keys(OPTIONS) as readonly ServiceType[];

/** The types that Argo CD has besides. */
export const UNSUPPORTED_TYPES: readonly string[] = [
  ...["awssqs", "gcppubsub", "googlechat", "grafana", "mattermost", "nats", "newrelic", "opsgenie", "pagerduty"],
  ...["pushover", "rocketchat", "teams", "telegram", "webex"],
];

export function describeUnsupportedType(type: string): string {
  return `The service type ${type} is not supported. The types are ${SERVICE_TYPES.join(", ")}.`;
}

/** Checks a service's options. As in Go, the case of an option's name does not count. */
export function parseService(type: string, name: string, given: unknown): Service {
  const known = SERVICE_TYPES.find((each) => each === type);
  if (!known) throw new FairleadError("input", describeUnsupportedType(type));
  const schema: z.ZodMiniObject = OPTIONS[known];
  const toName = (key: string) => Object.keys(schema.shape).find((each) => each.toLowerCase() === key.toLowerCase());
  const fields = Object.entries(getFields(given)).map(([key, value]) => [toName(key) ?? key, value]);
  return { type: known, name, options: parseSettingsField(schema, Object.fromEntries(fields), type) } as Service;
}

/** The recipients that a service knows, if it takes no others. */
export function listRecipients({ type, options }: Service): string[] | undefined {
  if (type === "teams-workflows") return Object.keys(options.recipientUrls);
  return type === "pagerdutyv2" ? Object.keys(options.serviceKeys) : undefined;
}
