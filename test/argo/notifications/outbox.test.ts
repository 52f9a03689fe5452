import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { parseNotificationConfig } from "../../../src/argo/notifications/config.ts";
import { decideOutbox } from "../../../src/argo/notifications/outbox.ts";
import { listSubscriptions } from "../../../src/argo/notifications/subscriptions.ts";
import { toJson } from "../../../src/core/json.ts";
import { application, NOW } from "./apps.ts";

const SERVICE = { "service.webhook.chat": "url: http://127.0.0.1/" };

/** Gives a function that stores one status after another as the controller does, and lists the triggers so far. */
function store(triggers: string[]) {
  const annotations = Object.fromEntries(
    triggers.map((each) => [`notifications.argoproj.io/subscribe.${each}.chat`, ""]),
  );
  let [before, now] = [{ metadata: { ...application().metadata, annotations } }, NOW];
  return (next, data, isUnchanged = false) => {
    now += 5000;
    const config = parseNotificationConfig(data, {});
    const wanted = { ...next, ...{ metadata: before.metadata }, status: { ...next.status, reconciledAt: `${now}` } };
    const subscriptions = listSubscriptions(before.metadata, undefined, config);
    const input = { before, application: wanted, subscriptions, settings: { config }, isUnchanged, now };
    const decided = Object.entries(decideOutbox(input).annotations).map(([key, each]) => [key, toJson(each)]);
    const merged = { ...before.metadata.annotations, ...Object.fromEntries(decided) };
    if (!isUnchanged || !isDeepStrictEqual(merged, before.metadata.annotations))
      before = { ...wanted, metadata: { ...before.metadata, annotations: merged } };
    return JSON.parse(merged["fairlead.dev/notifications"] ?? "{}").outbox?.map(({ trigger }) => trigger);
  };
}

test("an incident outlasts a fault in the settings", () => {
  const [step, degraded] = [store(["on-health-degraded", "on-recovered"]), application({ health: "Degraded" })];
  for (const data of [SERVICE, {}, SERVICE]) step(degraded, data);
  step(application(), {});
  expect(step(application(), SERVICE)).toEqual(["on-health-degraded", "on-recovered"]);
});

test("a trigger that goes by reconciledAt does not set itself off", () => {
  const trigger = JSON.stringify([{ when: "true", oncePer: "app.status.reconciledAt", send: ["app-deployed"] }]);
  const [step, data] = [store(["on-x"]), { ...SERVICE, "trigger.on-x": trigger }];
  expect([false, true, true].map((isUnchanged) => step(application(), data, isUnchanged).length)).toEqual([1, 1, 1]);
});
