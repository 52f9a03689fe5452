/** Microsoft Teams, through a workflow that posts Adaptive Cards. */
import type { MessageContent } from "../../argo/notifications/content.ts";
import { listFacts, type Summary } from "../../argo/notifications/summary.ts";
import { formatValue } from "../../argo/template/values.ts";
import { getFields, getIn, getList, getText } from "../../core/json.ts";
import { callService, JSON_TYPE } from "../http.ts";
import type { ServiceDriver } from "./driver.ts";

const TYPE = "teams-workflows";
const COLORS = { error: "Attention", info: "Default", success: "Good" };
const TITLE = { size: "Large", weight: "Bolder" };

/** A `TextRun` is the one element in which Teams reads no Markdown. */
const toRun = (text: string, style: object = {}) => ({ type: "TextRun", text, ...style });
const toParagraph = (...inlines: object[]) => ({ type: "RichTextBlock", inlines });
const toCard = (body: object[], actions: object[]) => ({ type: "AdaptiveCard", version: "1.4", body, actions });

function buildDefaultCard(summary: Summary): object {
  const { title, severity, cause, details, url } = summary;
  const facts = listFacts({ ...summary, url: "" });
  const body = [
    toParagraph(toRun(title, { ...TITLE, color: COLORS[severity] })),
    ...(cause ? [toParagraph(toRun(cause))] : []),
    ...(details ? [toParagraph(toRun(details, { fontType: "Monospace", size: "Small" }))] : []),
    ...facts.map(([label, value]) => toParagraph(toRun(`${label}: `, { weight: "Bolder" }), toRun(value))),
  ];
  return toCard(body, url ? [{ type: "Action.OpenUrl", title: "Open", url }] : []);
}

function toFactSet(given: unknown): object[] {
  const facts = getList(given).map((fact) => ({
    title: getText(fact, "name"),
    value: formatValue(getIn(fact, "value") ?? ""),
  }));
  return facts.length > 0 ? [{ type: "FactSet", facts }] : [];
}

/** The card for a template that has the fields of a message card. */
function buildCard(content: MessageContent): object {
  const [title, color] = [content.render([TYPE, "title"]), content.render([TYPE, "themeColor"])];
  const text = content.renderText({}, [TYPE, "text"]);
  const sections = getList(content.renderJson([TYPE, "sections"])).map((section) => getIn(section, "facts"));
  const actions = getList(content.renderJson([TYPE, "potentialAction"])).flatMap((action) => {
    const url = getText(action, "@type") === "OpenUri" && getText(action, "targets", 0, "uri");
    return url ? { type: "Action.OpenUrl", title: getText(action, "name"), url } : [];
  });
  const body = [
    ...(title ? [{ type: "TextBlock", text: title, ...TITLE, color: color || undefined, wrap: true }] : []),
    ...(text ? [{ type: "TextBlock", text, wrap: true }] : []),
    ...[content.renderJson([TYPE, "facts"]), ...sections].flatMap(toFactSet),
  ];
  return toCard(body, actions);
}

function chooseCard(content: MessageContent): object {
  if (content.isBuiltIn) return buildDefaultCard(content.summary);
  const [own, others] = [content.renderJson([TYPE, "adaptiveCard"]), content.describeOthers()];
  if (own === undefined) return buildCard(content);
  return { ...getFields(own), ...(others && { body: [...getList(own, "body"), toParagraph(toRun(others))] }) };
}

export const prepareTeamsWorkflows: ServiceDriver<typeof TYPE> = ({ options }, content) => {
  const attachment = { contentType: "application/vnd.microsoft.card.adaptive", content: chooseCard(content) };
  const payload = { type: "message", attachments: [attachment] };
  const url = getText(options.recipientUrls, content.recipient) ?? "";
  const request = {
    url,
    method: "POST",
    headers: JSON_TYPE,
    body: JSON.stringify(payload),
    insecure: options.insecureSkipVerify,
  };
  return { payload, send: async (context) => void (await callService(request, context)) };
};
