import { expect, test } from "vitest";
import { checkRepository, formatOrigin } from "../../src/index.ts";
import { annotated, configMap } from "../support/objects.ts";
import { application, repositoryWith } from "./repositories.ts";

const DATA = {
  "service.slack": "token: $slack-token",
  "service.opsgenie": "apiUrl: api.example.com",
  "trigger.on-tag": "[{when: 'app.status.summary.images | len()', send: [app-deployed]}]",
};

async function check(files: object) {
  const subscriptions = ["on-deployed.slack", "on-deployed.email"].map((each) => [
    `notifications.argoproj.io/subscribe.${each}`,
    "ops",
  ]);
  const app = annotated(Object.fromEntries(subscriptions), application("web"));
  const { folder } = await repositoryWith({ "web/all.yaml": configMap("web"), "app.yaml": app, ...files });
  const { findings, applications, assumptions } = await checkRepository(folder);
  const lines = [...findings, ...applications[0].findings].map(
    ({ origin, message }) => `${formatOrigin(origin)} ${message}`,
  );
  return { lines, assumptions };
}

test.for([
  ["a ConfigMap", { "cm.yaml": configMap("argocd-notifications-cm", DATA) }, "cm.yaml:7", "cm.yaml:8"],
  [
    "the values of Argo CD's chart",
    {
      "values.yaml": {
        notifications: {
          notifiers: { ...DATA, "trigger.on-tag": undefined },
          triggers: { "trigger.on-tag": DATA["trigger.on-tag"] },
        },
      },
    },
    "values.yaml:4",
    "values.yaml:6",
  ],
])("what cannot be sent is named with its line, in %s", async ([, files, service, trigger]) => {
  expect((await check(files)).lines).toEqual([
    expect.stringMatching(`^${service} .*opsgenie is not supported`),
    expect.stringMatching(`^${trigger} .*\\| is not supported`),
    expect.stringMatching(/^app.yaml:7 It subscribes to the service email/),
  ]);
});

test("with no ConfigMap, the subscriptions are assumed to work", async () => {
  const { lines, assumptions } = await check({});
  expect([lines, assumptions]).toEqual([
    [],
    expect.arrayContaining([expect.stringContaining("argocd-notifications-cm was not found")]),
  ]);
});
