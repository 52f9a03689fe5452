import { expect, test } from "vitest";
import { parseNotificationConfig } from "../../../src/argo/notifications/config.ts";
import { listSubscriptions } from "../../../src/argo/notifications/subscriptions.ts";

const BASE = {
  "service.slack": "token: $slack-token",
  "service.webhook.ci": "url: https://ci.example.com/$hook",
  "service.teams-workflows": "recipientUrls: {ops: $teams}",
};
const SECRETS = { "slack-token": "xoxb-12345678\n", hook: "s3cr3t", teams: "https://teams.example.com/x" };
const on = (name: string, value = "") => ({ [`notifications.argoproj.io/${name}`]: value });

function list(annotations: object, data: object = {}, { labels = {}, project = {} } = {}) {
  const { usable, problems } = listSubscriptions(
    { annotations, labels },
    project,
    parseNotificationConfig({ ...BASE, ...data }, SECRETS),
  );
  return [...usable.map((each) => Object.values(each).join(" ").trim()), ...problems.map(({ message }) => message)];
}

test.for([
  [on("subscribe.on-deployed.slack", " a; b ;"), {}, ["on-deployed slack a", "on-deployed slack b"]],
  [on("subscribe.on-deployed.ci"), {}, ["on-deployed ci"]],
  [on("subscribe.ci"), { defaultTriggers: "[on-created, on-deleted]" }, ["on-created ci", "on-deleted ci"]],
  [
    on("subscribe.ci"),
    { defaultTriggers: "[on-created]", "defaultTriggers.ci": "[on-recovered]" },
    ["on-recovered ci"],
  ],
  [
    on("subscriptions", "- trigger: [on-created, on-deleted]\r\n  destinations: [{service: slack, recipients: [123]}]"),
    {},
    ["on-created slack 123", "on-deleted slack 123"],
  ],
  [
    {},
    { subscriptions: "[{recipients: ['slack:a', ci]}]", defaultTriggers: "[on-created]" },
    ["on-created slack a", "on-created ci"],
  ],
])("%j with %j", ([annotations, data, expected]) => {
  expect(list(annotations, data)).toEqual(expected);
});

test("one that the Application, its project and the ConfigMap all ask for counts once", () => {
  const annotations = on("subscribe.on-created.ci");
  const data = { subscriptions: "[{recipients: [ci], triggers: [on-created]}]" };
  expect(list(annotations, data, { project: annotations })).toEqual(["on-created ci"]);
});

test.for([
  ["env=prod", true],
  ["env == prod, tier!=db", false],
  ["env in (staging, prod),tier", true],
  ["env notin (prod)", false],
  ["!owner", true],
])("the selector %s", ([selector, isTaken]) => {
  const subscriptions = JSON.stringify([{ recipients: ["ci"], triggers: ["on-created"], selector }]);
  expect(list({}, { subscriptions }, { labels: { env: "prod", tier: "db" } })).toHaveLength(Number(isTaken));
});

const sending = (template: string) => ({ "trigger.on-x": "[{when: true, send: [x]}]", "template.x": template });
const ON_X = on("subscribe.on-x.slack", "a");

test.for([
  [on("subscribe.on-created.telegram"), {}, /type telegram is not supported/],
  [
    on("subscribe.on-created.phone"),
    { "service.opsgenie.phone": "{}" },
    /service.opsgenie.phone .* opsgenie is not supported/,
  ],
  [on("subscribe.on-created.email", "a"), {}, /service email, which argocd-notifications-cm does not have/],
  [on("subscribe.on-created.slack"), {}, /needs a recipient/],
  [on("subscribe.on-created.teams-workflows", "https://evil.example.com"), {}, /has no recipient/],
  [
    on("subscribe.on-created.slack", "a"),
    { "service.slack": "token: $typo" },
    /refers to \$typo, and .* has no such key/,
  ],
  [on("subscribe.on-created.ci"), { "service.webhook.ci": "url: ftp://x" }, /webhook.url must be an http\(s\) URL/],
  [on("subscribe.on-created.ci"), { "service.webhook.ci": "token: 'xoxb-secret" }, /It is not valid YAML\.$/],
  [on("subscribe.on-deploy.ci"), {}, /trigger on-deploy, which is neither/],
  [on("subscribe.ci"), {}, /names no trigger/],
  [on("subscriptions", "trigger: x"), {}, /must be a list/],
  [{ "recipients.argocd-notifications.argoproj.io": "slack:a" }, {}, /is not supported/],
  [on("subscribe.on-created.slack", Array.from({ length: 101 }, (_, index) => index).join(";")), {}, /more than 100/],
  [ON_X, { "trigger.on-x": "[{when: 'a | b', send: [x]}]" }, /trigger.on-x .* In when: a \| b/],
  [ON_X, { "trigger.on-x": "[{when: true, send: [x]}]" }, /has no template.x/],
  [ON_X, sending("message: '{{ env \"HOME\" }}'"), /In message, the function env is not supported/],
  [ON_X, sending("message: '{{ .secrets.hook }}'"), /\.secrets is given only to the block of a webhook/],
  [ON_X, sending("slack: {blocks: '{{ if }'}"), /In slack, the template is not valid/],
  [ON_X, sending("message: '{{ (call .repo.GetAppDetails).Type }}'"), /GetAppDetails is not supported/],
])("%j with %j is named as a problem", ([annotations, data, message]) => {
  expect(list(annotations, data)).toEqual([expect.stringMatching(message)]);
});

test("a broken block spoils only its own service", () => {
  expect(list(ON_X, sending("{message: hi, email: {body: '{{ nope }}'}, teams: {title: '{{ nope }}'}}"))).toEqual([
    "on-x slack a",
  ]);
});

test("options take the Secret's values, in any case of their names, and those are masked", () => {
  const data = { ...BASE, "service.slack": "{Token: $slack-token, apiUrl: 'http://127.0.0.1/a$b'}" };
  const { services, redact } = parseNotificationConfig(data, SECRETS);
  expect(services.get("slack").options).toMatchObject({ token: "xoxb-12345678", apiURL: "http://127.0.0.1/a$b" });
  expect(redact("xoxb-12345678 at s3cr3t")).toBe("[redacted] at [redacted]");
});

test("without the Secret, its references pass", () => {
  const github = "{appID: $id, installationID: $id, privateKey: $key}";
  expect(parseNotificationConfig({ ...BASE, "service.github": github }, undefined).problems).toEqual([]);
});
