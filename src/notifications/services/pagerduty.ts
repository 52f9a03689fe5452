/** PagerDuty's Events API, version 2. */
import type { MessageContent } from "../../argo/notifications/content.ts";
import { getText } from "../../core/json.ts";
import { trimSlashes } from "../../source/url.ts";
import { callService, JSON_TYPE } from "../http.ts";
import type { ServiceDriver } from "./driver.ts";

const TYPE = "pagerdutyv2";
const CLIENT = "Fairlead";
const LONGEST_SUMMARY = 1024;

function buildOwnEvent(content: MessageContent) {
  const { url, dedupKey, summary = content.renderText(), ...rest } = content.renderMap([TYPE]);
  const payload = { severity: "error", source: CLIENT, ...rest, summary: summary.slice(0, LONGEST_SUMMARY) };
  return {
    path: "/v2/enqueue",
    event: { event_action: "trigger", client: CLIENT, client_url: url, dedup_key: dedupKey, payload },
  };
}

/** Trouble opens an incident. Anything else is a change event, which wakes nobody. */
function buildDefaultEvent({ summary: details }: MessageContent) {
  const { title, cause, severity, url } = details;
  const summary = [title, cause].filter(Boolean).join(": ").slice(0, LONGEST_SUMMARY);
  const common = { summary, source: CLIENT, custom_details: details };
  const links = url ? [{ href: url, text: CLIENT }] : undefined;
  if (severity !== "error") return { path: "/v2/change/enqueue", event: { payload: common, links } };
  return {
    path: "/v2/enqueue",
    event: { event_action: "trigger", client: CLIENT, payload: { ...common, severity }, links },
  };
}

export const preparePagerDuty: ServiceDriver<typeof TYPE> = ({ options }, content) => {
  const { path, event } = content.get(TYPE) ? buildOwnEvent(content) : buildDefaultEvent(content);
  const body = JSON.stringify({ routing_key: getText(options.serviceKeys, content.recipient), ...event });
  const request = { url: trimSlashes(options.apiURL) + path, method: "POST", headers: JSON_TYPE, body };
  return { payload: event, send: async (context) => void (await callService(request, context)) };
};
