/** The pull request generator in a controller, against a stand-in for GitLab. */
import { expect } from "vitest";
import { type GitOps, test } from "../controller/e2e/gitops.ts";
import { eventually } from "../support/app.ts";
import { configMap, secret } from "../support/objects.ts";
import { listNames, previewsOf } from "./controller.ts";
import { tokenRef } from "./sets.ts";
import { type Host, pullsUpTo, startHost, TOKEN } from "./stand-in.ts";

async function deploy(gitops: GitOps, host: Host, more = {}) {
  await gitops.home.create(secret("scm", { token: TOKEN }));
  await gitops.home.create(secret("argocd-secret", { "webhook.gitlab.secret": "open-sesame" }));
  const controller = await gitops.start({ listen: "127.0.0.1:0" });
  await gitops.home.create(
    await previewsOf(gitops, { gitlab: { api: host.origin, project: "42", tokenRef }, ...more }),
  );
  await gitops.settles(undefined, "pr-1");
  return controller;
}

async function sendWebhook({ url }: { url?: string }) {
  const headers = { "x-gitlab-event": "Merge Request Hook", "x-gitlab-token": "open-sesame" };
  const project = { id: 42, path_with_namespace: "acme/shop", web_url: "https://git.invalid/acme/shop" };
  const answer = await fetch(`${url}/api/webhook`, { method: "POST", headers, body: JSON.stringify({ project }) });
  expect(answer.status).toBe(202);
}

function says(gitops: GitOps, message: string) {
  return eventually(async () =>
    expect((await gitops.home.get("ApplicationSet/previews")).status.health.message).toContain(message),
  );
}

test("a webhook to either replica reaches the set, and nothing else asks the host", async ({ gitops, app }) => {
  const host = await startHost({ pulls: pullsUpTo(1) });
  const replicas = [await deploy(gitops, host)];
  await gitops.home.create(configMap("argocd-cm", { "timeout.reconciliation": "1s" }));
  await gitops.settles(await gitops.repository.commit({ "1/notes.txt": "" }), "pr-1");
  expect(host.requests).toHaveLength(1);

  replicas.push(await gitops.start({ listen: "127.0.0.1:0" }));
  for (const [index, replica] of replicas.entries()) {
    host.pulls = pullsUpTo(2 - index);
    await sendWebhook(replica);
    await eventually(async () => expect(await listNames(gitops)).toHaveLength(2 - index));
    await gitops.settles(undefined, `pr-${2 - index}`);
  }
  expect(await app.get("ConfigMap/two")).toBeUndefined();
});

test("a closed pull request's environment goes while another is broken", async ({ gitops, app }) => {
  const host = await startHost({ pulls: [{ number: 1 }, { number: 3 }] });
  await deploy(gitops, host, { requeueAfterSeconds: 1 });
  await gitops.hasCondition("ComparisonError", /./, "pr-3");
  host.pulls.shift();
  await gitops.gone("pr-1");
  expect(await app.get("ConfigMap/one")).toBeUndefined();
  host.pulls.shift();
  await gitops.gone("pr-3");
});

test("an outage and a rate limit are told, and delete nothing", async ({ gitops }) => {
  const host = await startHost({ pulls: pullsUpTo(1) });
  const controller = await deploy(gitops, host);
  host.intercept = () => ({ status: 200, body: "<html></html>" });
  await sendWebhook(controller);
  await says(gitops, "has no list");
  host.intercept = () => ({ status: 429, headers: { "retry-after": "3000" } });
  await says(gitops, "allows no request until");
  host.requests.length = 0;
  const refresh = "argocd.argoproj.io/application-set-refresh";
  await gitops.home.patch("ApplicationSet/previews", { metadata: { annotations: { [refresh]: "true" } } });
  await eventually(async () =>
    expect((await gitops.home.get("ApplicationSet/previews")).metadata.annotations).not.toHaveProperty([refresh]),
  );
  expect([await listNames(gitops), host.requests]).toEqual([["pr-1"], []]);
  expect(JSON.stringify([gitops.log, await gitops.home.list("Event")])).not.toContain(TOKEN);
});
