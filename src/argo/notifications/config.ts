/** Reads `argocd-notifications-cm` and its Secret. A key that is wrong spoils only the subscriptions that need it. */
import * as z from "zod/mini";
import { FairleadError } from "../../core/errors.ts";
import { type Fields, getFields, isFields, mapStrings } from "../../core/json.ts";
import type { Labels } from "../../core/object.ts";
import { createValueRedactor, type Redact, walkScalars } from "../../core/redact.ts";
import { matchesSelector, parseSelector } from "../../core/view.ts";
import { tryParseYaml } from "../../source/parse/manifests.ts";
import { parseSettingsField, type SettingsData, type SettingsObject } from "../settings/objects.ts";
import { formatValue } from "../template/values.ts";
import { parseService, type Service } from "./services.ts";
import { type NotificationTemplate, parseNotificationTemplate } from "./templates.ts";
import { parseTrigger, type TriggerCondition } from "./triggers.ts";

export const NOTIFICATIONS_CONFIG_MAP = "argocd-notifications-cm";
export const NOTIFICATIONS_SECRET = "argocd-notifications-secret";

/** An item of `subscriptions`, which is for every Application that its selector takes. */
export interface GlobalSubscription {
  /** Each is `service` or `service:recipient`. */
  readonly recipients: readonly string[];
  readonly triggers: readonly string[];
  selects(labels: Labels | undefined): boolean;
}

export interface NotificationConfig {
  readonly services: ReadonlyMap<string, Service | FairleadError>;
  readonly triggers: ReadonlyMap<string, readonly TriggerCondition[] | FairleadError>;
  readonly templates: ReadonlyMap<string, NotificationTemplate | FairleadError>;
  readonly subscriptions: readonly GlobalSubscription[];
  /** By the name of a service, and for any other under "". */
  readonly defaultTriggers: ReadonlyMap<string, readonly string[]>;
  readonly context: SettingsData;
  readonly secrets: SettingsData;
  /** The certificate authorities to trust, in PEM, by host name. */
  readonly authorities: SettingsData;
  /** Masks the Secret's values, and the logins that are written into the ConfigMap. */
  readonly redact: Redact;
  readonly problems: readonly { readonly key: string; readonly message: string }[];
}

/** What the administrator has set up for one Application's notifications. */
export interface NotificationSettings {
  readonly config: NotificationConfig;
  readonly project: SettingsObject | undefined;
}

const NAMES = z.array(z.string());
const SUBSCRIPTIONS = z.array(
  z.object({
    recipients: z._default(NAMES, []),
    triggers: z._default(NAMES, []),
    selector: z._default(z.string(), ""),
  }),
);
const REFERENCE = /\$([\w-]+)/g;
const LOGIN_OPTION = /token|password|privateKey|^value$/i;

function refuse(problem: string): never {
  throw new FairleadError("input", problem);
}

/** Parses a key's YAML. The parser's own error is left out, since it would quote a line that may hold a token. */
function parseKey(yaml: string): unknown {
  return (tryParseYaml(yaml) ?? refuse("It is not valid YAML."))[0];
}

/** Fills in each `$key`. As in Argo CD, a `$` within a text stays if the Secret has no such key. */
function withSecrets(options: unknown, secrets: SettingsData | undefined): unknown {
  return mapStrings(options, (value, path) =>
    value.replace(REFERENCE, (whole, key: string, offset: number) => {
      // What stands in for a Secret that cannot be read must pass for a number or for an address.
      if (!secrets) return offset === 0 && /url/i.test(path.join()) ? "https://secret.invalid" : "1";
      if (Object.hasOwn(secrets, key)) return secrets[key]?.trim() ?? "";
      const isMeant = value.replace(/^(?:bearer|token|basic) /i, "") === whole;
      return isMeant ? refuse(`It refers to ${whole}, and ${NOTIFICATIONS_SECRET} has no such key.`) : whole;
    }),
  );
}

function parseSubscriptions(value: unknown): GlobalSubscription[] {
  return parseSettingsField(SUBSCRIPTIONS, value ?? [], "subscriptions").map(({ selector, ...rest }) => {
    const parsed = parseSelector(selector) ?? refuse(`${JSON.stringify(selector)} is no label selector.`);
    return { ...rest, selects: (labels) => matchesSelector(parsed, labels) };
  });
}

function parseContext(value: unknown): SettingsData {
  const fields: Fields = value === undefined || isFields(value) ? getFields(value) : refuse("It must be a mapping.");
  return Object.fromEntries(Object.entries(fields).map(([key, each]) => [key, formatValue(each ?? "")]));
}

/** `secrets` is undefined where the Secret cannot be read. Such a configuration can be checked, and must not be sent with. */
export function parseNotificationConfig(
  data: SettingsData,
  secrets: SettingsData | undefined,
  authorities: SettingsData = {},
): NotificationConfig {
  const problems: { key: string; message: string }[] = [];
  const report = (key: string, problem: string): FairleadError => {
    const message = `${key} in ${NOTIFICATIONS_CONFIG_MAP} cannot be used. ${problem}`;
    problems.push({ key, message });
    return new FairleadError("input", message);
  };
  const read = <T>(key: string, parse: (value: unknown) => T): T | FairleadError => {
    try {
      return parse(parseKey(data[key] ?? ""));
    } catch (error) {
      if (error instanceof FairleadError) return report(key, error.message);
      throw error;
    }
  };
  /** Reads the keys that match a pattern, whose group `name` is what each is known by. */
  const readAll = <T>(pattern: RegExp, parse: (value: unknown, name: string, key: string) => T) =>
    new Map(
      Object.keys(data).flatMap((key) => {
        const groups = pattern.exec(key)?.groups;
        const name = groups?.name ?? "";
        return groups ? [[name, read(key, (value) => parse(value, name, key))] as const] : [];
      }),
    );
  const orElse = <T>(value: T | FairleadError, fallback: T): T => (value instanceof FairleadError ? fallback : value);

  const services = readAll(/^service\.(?:[^.]+\.)?(?<name>.+)/, (value, name, key) =>
    parseService(key.split(".")[1] ?? "", name, withSecrets(value, secrets)),
  );
  const defaults = readAll(/^defaultTriggers(?:\.(?<name>.+))?$/, (value, _name, key) =>
    parseSettingsField(NAMES, value ?? [], key),
  );
  if (data["config.yaml"]?.trim())
    report("config.yaml", "That form is not supported. Give each item a key of its own.");
  const logins = [...services.values()]
    .flatMap((each) => (each instanceof FairleadError ? [] : [...walkScalars(each.options)]))
    .flatMap(({ key, text }) => (LOGIN_OPTION.test(key) && !/^(?:application|text)\//.test(text) ? text : []));
  return {
    services,
    triggers: readAll(/^trigger\.(?<name>.+)/, parseTrigger),
    templates: readAll(/^template\.(?<name>.+)/, (value, name, key) =>
      parseNotificationTemplate(name, value, (problem) => report(key, problem)),
    ),
    subscriptions: orElse(read("subscriptions", parseSubscriptions), []),
    defaultTriggers: new Map(Array.from(defaults, ([name, triggers]) => [name, orElse(triggers, [])])),
    context: orElse(read("context", parseContext), {}),
    secrets: secrets ?? {},
    authorities,
    redact: createValueRedactor([...Object.values(secrets ?? {}), ...logins]),
    problems,
  };
}
