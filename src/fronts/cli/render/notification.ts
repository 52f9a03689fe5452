/** Lays out what `notify test` has found. */
import { getText, parseJson } from "../../../core/json.ts";
import { toExactYaml } from "../../../core/yaml.ts";
import type { NotificationTest, TestedMessage } from "../../../index.ts";
import { joinBlocks, type Line, renderParagraph, renderSection, toLines } from "./line.ts";

const toTextLines = (text: string): Line[] => toLines(text.trimEnd().split("\n"));

/** A webhook's body of JSON is laid out over several lines. */
function withReadableBody(payload: object): object {
  const document = parseJson(getText(payload, "body") ?? "");
  return document === undefined ? payload : { ...payload, body: JSON.stringify(document, undefined, 2) };
}

function renderMessage({ service, recipient, payload, isSent, error }: TestedMessage): Line[] {
  return renderSection(`To ${[service, recipient].filter(Boolean).join(":")}`, [
    ...(payload ? toTextLines(toExactYaml(withReadableBody(payload))) : []),
    ...(error ? renderParagraph("failed", error) : []),
    ...(isSent ? renderParagraph("done", "It was sent.") : []),
  ]);
}

export function renderNotificationTest(
  trigger: string,
  { holds, conditionError, text, messages }: NotificationTest,
): Line[] {
  const why = conditionError ? `, since it cannot be evaluated: ${conditionError}` : "";
  const state = holds
    ? "holds now."
    : `does not hold now${why}. Its message is made from the present status all the same.`;
  return joinBlocks([
    toLines([`The trigger ${trigger} ${state}`]),
    ...messages.map(renderMessage),
    renderSection("Nobody subscribes to it. Its text", text === undefined ? [] : toTextLines(text)),
  ]);
}
