import { expect } from "vitest";
import { paint } from "../../../src/fronts/cli/render/line.ts";
import { renderWhy } from "../../../src/fronts/cli/render/why.ts";
import type { Explanation } from "../../../src/index.ts";
import { eventually, type TestApp } from "../../support/app.ts";

export function ask(app: TestApp, target: string, client = app.client) {
  return client.why({ target, namespace: app.namespace });
}

/** As the command line prints it. */
export function textOf(explanation: Explanation): string {
  return renderWhy(explanation, Date.now())
    .map((line) => paint(line, false))
    .join("\n");
}

/** Asks until the answer has this text, as the cluster takes a moment to show a fault. */
export function askUntil(app: TestApp, target: string, wanted: string | RegExp) {
  return eventually(async () => {
    const explanation = await ask(app, target);
    const text = textOf(explanation);
    expect(text).toMatch(wanted);
    return { ...explanation, text };
  });
}
