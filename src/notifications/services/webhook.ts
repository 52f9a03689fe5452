import type { MessageContent } from "../../argo/notifications/content.ts";
import { escapePath, escapeSlack, FORM, isJsonTemplate, type TextFormat } from "../../argo/notifications/escape.ts";
import type { Service } from "../../argo/notifications/services.ts";
import { formatSummary } from "../../argo/notifications/summary.ts";
import { escapeQuery } from "../../argo/template/functions/formats.ts";
import { formatValue } from "../../argo/template/values.ts";
import { FairleadError } from "../../core/errors.ts";
import { trimSlashes } from "../../source/url.ts";
import { callService, JSON_TYPE, toBasicAuth } from "../http.ts";
import type { ServiceDriver } from "./driver.ts";

interface WebhookRequest {
  readonly method: string;
  readonly path: string;
  readonly body: string;
  /** Its media type, if the service names none. */
  readonly type?: string;
}

const FORM_TYPE = "application/x-www-form-urlencoded";
const PAYLOAD = "payload=";

/** Slack's incoming webhooks are set up as plain ones, and take Slack's markup. */
function chooseEscape({ options }: Service<"webhook">): TextFormat["escape"] {
  return /^hooks\.slack(?:-gov)?\.com$/.test(new URL(options.url).hostname) ? escapeSlack : undefined;
}

/** The summary as JSON. Its `text` is what Slack, Mattermost and Google Chat show. */
function buildDefaultRequest(service: Service<"webhook">, { summary }: MessageContent): WebhookRequest {
  const text = formatSummary(summary);
  const body = JSON.stringify({ text: chooseEscape(service)?.(text) ?? text, ...summary });
  return { method: "POST", path: "", body, type: JSON_TYPE["content-type"] };
}

function buildRequest(service: Service<"webhook">, content: MessageContent, given: string): WebhookRequest {
  const block = ["webhook", service.name];
  const bodyPath = content.get(...block) ? [...block, "body"] : ["message"];
  const source = formatValue(content.get(...bodyPath) ?? "");
  // Slack and Mattermost take JSON as the one field of a form.
  const isPayload = source.startsWith(PAYLOAD) && !source.includes("urlquery");
  const isJson = isJsonTemplate(source.slice(isPayload ? PAYLOAD.length : 0));
  const isForm = !isJson && given.includes(FORM_TYPE);
  const text = content.render(bodyPath, isForm ? FORM : { isJson, escape: chooseEscape(service) });
  const body = isJson && isPayload ? PAYLOAD + escapeQuery(text.slice(PAYLOAD.length)) : text;
  const path = content.render([...block, "path"], { escape: escapePath }).trim();
  if (/(?:^|[/\\])(?:\.|%2e){1,2}(?:[/\\?#]|$)/i.test(path))
    throw new FairleadError("input", "The webhook's path has a . or a .. in it, which could lead away from its url.");
  const method = formatValue(content.get(...block, "method") || "GET").toUpperCase();
  if (!/^[A-Z]+$/.test(method)) throw new FairleadError("input", "The webhook's method must be one such as POST.");
  return { method, path, body, type: isJson ? (isPayload ? FORM_TYPE : JSON_TYPE["content-type"]) : undefined };
}

export const prepareWebhook: ServiceDriver<"webhook"> = (service, content) => {
  const { url: base, headers: listed, basicAuth, insecureSkipVerify: insecure } = service.options;
  const given = Object.fromEntries(listed.map(({ name, value }) => [name.toLowerCase(), value]));
  const { method, path, body, type } = content.isBuiltIn
    ? buildDefaultRequest(service, content)
    : buildRequest(service, content, given["content-type"] ?? "");
  const url = path ? `${trimSlashes(base)}/${path.replace(/^\/+/, "")}` : base;
  const headers = { ...(type && { "content-type": type }), ...given, ...toBasicAuth(basicAuth) };
  return {
    payload: { method, ...(path && { path }), body },
    send: async (context) =>
      void (await callService({ url, method, headers, body: body || undefined, insecure }, context)),
  };
};
