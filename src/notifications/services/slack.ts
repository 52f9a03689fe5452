import type { FetchFunction } from "@slack/web-api";
import type { MessageContent } from "../../argo/notifications/content.ts";
import { escapeSlack } from "../../argo/notifications/escape.ts";
import type { ServiceOptions } from "../../argo/notifications/services.ts";
import { listFacts, type Summary } from "../../argo/notifications/summary.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { type Fields, getIn, getText, mapStrings } from "../../core/json.ts";
import { MINUTE } from "../../core/units.ts";
import { OutageError } from "../errors.ts";
import { callService } from "../http.ts";
import type { SendContext, ServiceDriver } from "./driver.ts";

const SLACK = { escape: escapeSlack };
const ICONS = { error: ":x:", info: ":information_source:", success: ":white_check_mark:" };
const MOST_THREADS = 10_000;
/** The errors of Slack's own, which it gives in an answer of 200. */
const OUTAGES = [
  ...["ratelimited", "rate_limited", "service_unavailable", "internal_error", "fatal_error", "request_timeout"],
  ...["not_authed", "invalid_auth", "account_inactive", "token_revoked", "token_expired"],
  ...["channel_not_found", "not_in_channel", "is_archived"],
];

function formatMarkup(summary: Summary): string {
  const { severity, title, cause, details } = summary;
  const facts = listFacts(summary).map(([label, value]) => `*${label}:* ${escapeSlack(value)}`);
  const chain = details && `\`\`\`\n${escapeSlack(details)}\n\`\`\``;
  return [`${ICONS[severity]} *${escapeSlack(title)}*`, escapeSlack(cause), chain, ...facts].filter(Boolean).join("\n");
}

/** Takes the escaping back in the fields that hold an address, which Slack reads as they are. */
function restoreUrls(value: unknown): unknown {
  return mapStrings(value, (text, path) =>
    /(?:url|_link|_icon)$/.test(path.join()) ? text.replaceAll("&amp;", "&") : text,
  );
}

function buildMessage(options: ServiceOptions<"slack">, content: MessageContent): Fields {
  const icon = content.render(["slack", "icon"]) || options.icon || "";
  return {
    channel: content.recipient,
    text: content.isBuiltIn ? formatMarkup(content.summary) : content.renderText(SLACK),
    attachments: restoreUrls(content.renderJson(["slack", "attachments"], SLACK)),
    blocks: withOthers(restoreUrls(content.renderJson(["slack", "blocks"], SLACK)), content),
    username: content.render(["slack", "username"]) || options.username,
    icon_emoji: /^:.+:$/.test(icon) ? icon : undefined,
    icon_url: /^https?:\/\//.test(icon) ? icon : undefined,
    ...((options.disableUnfurl || content.isBuiltIn) && { unfurl_links: false, unfurl_media: false }),
  };
}

/** Slack shows no `text` beside blocks, so the other Applications of a shared message need a block too. */
function withOthers(blocks: unknown, content: MessageContent): unknown {
  const text = content.describeOthers().slice(0, 3000);
  return text && Array.isArray(blocks) ? [...blocks, { type: "section", text: { type: "plain_text", text } }] : blocks;
}

async function callSlack(
  options: ServiceOptions<"slack">,
  method: string,
  args: Fields,
  context: SendContext,
): Promise<unknown> {
  const { WebClient, LogLevel } = (await import("@slack/web-api")).default;
  const fetch: FetchFunction = (url, { method, headers, body } = {}) =>
    callService(
      { url: String(url), method, headers, body: String(body), insecure: options.insecureSkipVerify },
      context,
    );
  const settings = { slackApiUrl: options.apiURL, fetch, retryConfig: { retries: 0 }, logLevel: LogLevel.ERROR };
  try {
    return await new WebClient(options.token, settings).apiCall(method, args);
  } catch (error) {
    context.signal.throwIfAborted();
    const original = getIn(error, "original");
    if (original instanceof FairleadError) throw original;
    const code = getText(error, "data", "error")?.slice(0, 100) ?? getMessage(error);
    const message = `Slack answered with ${code}.`;
    throw OUTAGES.includes(code)
      ? new OutageError(message, code.startsWith("rate") ? MINUTE : 0)
      : new FairleadError("failed", message);
  }
}

/** As in Argo CD, messages with one `groupingKey` make a thread, whose first message `deliveryPolicy` may update. */
export const prepareSlack: ServiceDriver<"slack"> = ({ options }, content) => {
  const message = buildMessage(options, content);
  const groupingKey = content.render(["slack", "groupingKey"]);
  const policy = content.get("slack", "deliveryPolicy");
  const reply = { reply_broadcast: content.get("slack", "notifyBroadcast") === true || undefined };
  return {
    payload: message,
    async send(context) {
      const { threads } = context;
      const thread = threads.get(groupingKey);
      // The update comes first, since it may be repeated and a post may not.
      if (thread && (policy === "Update" || policy === "PostAndUpdate"))
        await callSlack(options, "chat.update", { ...message, ...thread }, context);
      if (thread && policy === "Update") return;
      const posted = await callSlack(
        options,
        "chat.postMessage",
        { ...message, ...(thread && { ...reply, thread_ts: thread.ts }) },
        context,
      );
      const [channel, ts] = [getText(posted, "channel"), getText(posted, "ts")];
      if (thread || !groupingKey || !channel || !ts) return;
      threads.set(groupingKey, { channel, ts });
      if (threads.size > MOST_THREADS) threads.delete(threads.keys().next().value ?? "");
    },
  };
};
