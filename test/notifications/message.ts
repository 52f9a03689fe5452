import { parseNotificationConfig } from "../../src/argo/notifications/config.ts";
import { parseDestination } from "../../src/argo/notifications/subscriptions.ts";
import { toOccurrence } from "../../src/argo/notifications/summary.ts";
import { prepareMessage } from "../../src/notifications/prepare.ts";
import { failed, NOW } from "../argo/notifications/apps.ts";

export const COMMIT = {
  author: "Ada <ada@example.com>",
  message: "Bump <!channel>\n\nMore.",
  date: "2030-01-31T11:00:00Z",
  tags: ["v2"],
};

/** Makes the message of the template `x` if there is one, and otherwise the built-in one. */
export async function prepare(data: Record<string, string>, to: string, options = {}) {
  const {
    apps = [failed()],
    trigger = "on-sync-failed",
    secrets = {},
    commits = [],
    threads = new Map(),
    readCommit = async () => COMMIT,
  } = options;
  const { templates = "template.x" in data ? ["x"] : [trigger.replace("on-", "app-")] } = options;
  const config = parseNotificationConfig(data, secrets);
  if (config.problems.length > 0) throw new Error(config.problems[0].message);
  const { service, recipient } = parseDestination(to);
  const occurrences = apps.map((app) => toOccurrence({ trigger, templates, time: NOW }, app, { commits }));
  const request = {
    config,
    service: config.services.get(service),
    recipient,
    templates,
    occurrences,
    namespace: "argocd",
    readCommit,
    now: NOW,
  };
  const { payload, send } = await prepareMessage(request);
  return { payload, send: () => send({ config, threads, signal: new AbortController().signal }) };
}

export const send = async (...args: Parameters<typeof prepare>) => (await prepare(...args)).send();
