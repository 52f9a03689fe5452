/** The generators in `appset generate`, `check` and `preview`. */
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { checkRepository, generateApplications } from "../../src/index.ts";
import { repositoryWith, specOf } from "../check/repositories.ts";
import { outline, preview } from "../preview/branch.ts";
import { configMap, object } from "../support/objects.ts";
import { tokenRef } from "./sets.ts";
import { type Host, pullsUpTo, startHost, TOKEN } from "./stand-in.ts";

afterEach(() => void vi.unstubAllEnvs());

function filesOf(generator: object) {
  const template = { metadata: { name: "pr-{{number}}" }, spec: specOf({ path: "web" }) };
  const set = object("argoproj.io/v1alpha1", "ApplicationSet", "previews", {
    spec: { generators: [generator], template },
  });
  return { "set.yaml": set, "web/all.yaml": configMap("web") };
}

const pullRequests = ({ origin: api }: Host, more = {}) => ({
  pullRequest: { github: { api, owner: "acme", repo: "shop", tokenRef, ...more } },
});

function logIn({ origin }: Host) {
  vi.stubEnv("FAIRLEAD_SCM_API_URL", `${origin}/api/v3`);
  vi.stubEnv("FAIRLEAD_SCM_TOKEN", TOKEN);
}

test("check expands a set only with fetch and a token", async () => {
  const host = await startHost({ pulls: pullsUpTo(2) });
  const { folder } = await repositoryWith(filesOf(pullRequests(host)));
  const check = async (fetch: boolean) => (await checkRepository(folder, { fetch })).applicationSets[0];
  expect(await check(false)).toMatchObject({
    verdict: "not-rendered",
    findings: [{ type: "needs-network", message: `It needs ${host.origin}/api/v3.` }],
  });
  expect(await check(true)).toMatchObject({ verdict: "not-rendered", findings: [{ type: "needs-secrets" }] });
  expect(host.requests).toEqual([]);
  logIn(host);
  expect(await check(true)).toMatchObject({ verdict: "works", applications: 2 });
  expect(host.requests).toHaveLength(1);
});

test("appset generate calls the plugin that the environment names", async () => {
  const host = await startHost({ output: { parameters: [{ number: 5 }] } });
  const { folder } = await repositoryWith(filesOf({ plugin: { configMapRef: { name: "my-teams" } } }));
  const generate = () => generateApplications(join(folder, "set.yaml"), {});
  await expect(generate()).rejects.toThrow("FAIRLEAD_GENERATOR_MY_TEAMS_URL");
  vi.stubEnv("FAIRLEAD_GENERATOR_MY_TEAMS_URL", host.origin);
  vi.stubEnv("FAIRLEAD_GENERATOR_MY_TEAMS_TOKEN", TOKEN);
  expect(await generate()).toMatchObject([{ metadata: { name: "pr-5" } }]);
});

test("preview predicts a deletion only from a list that it has fetched", async () => {
  const host = await startHost({ pulls: pullsUpTo(1) });
  logIn(host);
  const sides = [filesOf(pullRequests(host)), filesOf(pullRequests(host, { labels: ["preview"] }))] as const;
  const offline = await preview(...sides);
  expect([outline(offline), host.requests]).toEqual([{}, []]);
  expect(offline.findings).toMatchObject([{ type: "not-rendered" }]);
  expect(Object.keys(outline(await preview(...sides, { fetch: true })))).toEqual(["pr-1 deleted"]);
  expect(host.requests).toHaveLength(1);
});

test("a branch under review cannot have the token sent to its own host", async () => {
  const [host, other] = [await startHost({ pulls: pullsUpTo(1) }), await startHost()];
  logIn(host);
  const report = await preview(filesOf(pullRequests(host)), filesOf(pullRequests(other)), { fetch: true });
  expect([outline(report), other.requests]).toEqual([{}, []]);
});
