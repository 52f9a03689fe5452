import { describe, expect, test } from "vitest";
import { toRegisteredCluster } from "../../../src/argo/settings/clusters.ts";
import { createRedactor } from "../../../src/core/redact.ts";
import { restrictToDryRuns } from "../../../src/engine/restrict.ts";
import { withoutTrackingChanges } from "../../../src/engine/tracking-changes.ts";
import { CONFIG_MAPS } from "../../../src/kube/endpoints.ts";
import { splitLines } from "../../../src/kube/http/message.ts";
import { parseUserAccess } from "../../../src/query/inspect/destinations.ts";
import { listApplicationRevisions } from "../../../src/query/inspect/history.ts";
import { compareTimes, compileLogFilter, parseLogLine } from "../../../src/query/inspect/logs/lines.ts";
import { overrideFolder, overrideRevisions } from "../../../src/query/inspect/overrides.ts";
import { configMap, secret, withMetadata } from "../../support/objects.ts";

const GIT = { repoURL: "https://example.com/shop.git", path: "shop", name: "shop" };
const VALUES = { repoURL: "https://example.com/shop.git", ref: "values" };
const CHART = { repoURL: "https://charts.example.com", chart: "web", targetRevision: "1.0.0" };

describe("other revisions", () => {
  test.each([
    [[GIT], { revision: "next" }, ["next"]],
    [[CHART, GIT], { revisions: [{ source: 1, revision: "2.0.0" }] }, ["2.0.0", undefined]],
    [[CHART, GIT], { revisions: [{ source: "shop", revision: "next" }] }, ["1.0.0", "next"]],
  ])("%#: replace their sources' own", (sources, overrides, expected) => {
    expect(overrideRevisions(sources, overrides).map(({ targetRevision }) => targetRevision)).toEqual(expected);
  });

  test.each([
    [{ revision: "next" }, /has 2 sources/],
    [{ revisions: [{ source: 0, revision: "next" }] }, /from 1 to 2/],
    [{ revisions: [{ source: "other", revision: "next" }] }, /There are shop/],
    [{ revisions: [{ source: 1, revision: "" }] }, /empty/],
    [{ revisions: [2, "shop"].map((source) => ({ source, revision: "next" })) }, /more than one/],
  ])("refuse %j", (overrides, message) => expect(() => overrideRevisions([CHART, GIT], overrides)).toThrow(message));
});

test.each([
  ["the one source", [GIT], ["here"], [0]],
  ["a chart", [CHART], ["here"], [0]],
  ["the source that lends values", [CHART, VALUES], [undefined, undefined], [1]],
  ["the source with a path, and its repository", [CHART, VALUES, GIT], [undefined, undefined, "here"], [1, 2]],
  ["no other revision", [{ ...VALUES, targetRevision: "v1" }, GIT], [undefined, "here"], [1]],
])("a local folder stands for %s", (_, given, paths, expected) => {
  const { sources, local } = overrideFolder(given, "here");
  expect([sources.map(({ path }) => path), local]).toEqual([paths, expected]);
});

describe("a log", () => {
  const redact = createRedactor([
    secret("db", { password: "hunter2-swordfish", key: "first-line-of-key\nsecond-line-of-key" }),
  ]);
  const LOG = "2030-01-31T12:00:00.5Z as hunter2-\u001b[1mswordfish\r\n\nfirst-line-of-key\nsecond-line-of-key";

  test("is redacted wherever its chunks end", async () => {
    for (let cut = 0; cut <= LOG.length; cut++) {
      const lines = [];
      for await (const line of splitLines([LOG.slice(0, cut), LOG.slice(cut)]))
        lines.push(parseLogLine(line, redact).text);
      expect(lines).toEqual(["as [redacted]", "", "[redacted]", "[redacted]"]);
    }
  });

  test("that breaks off gives no part of its last line", async () => {
    async function* chunks() {
      yield "whole\nhunter2-sword";
      throw new Error("reset");
    }
    const lines = [];
    await expect(async () => {
      for await (const line of splitLines(chunks())) lines.push(line);
    }).rejects.toThrow("reset");
    expect(lines).toEqual(["whole"]);
  });

  test.each([
    [{}, true],
    [{ filter: "ERROR" }, true],
    [{ filter: "ERROR", matchCase: true }, false],
    [{ filter: "!error" }, false],
    [{ filter: "!warning" }, true],
  ])("is filtered by %j", (options, expected) => expect(compileLogFilter(options)("an Error")).toBe(expected));

  test.each([
    ["2030-01-31T12:00:00.000000001Z", "2030-01-31T12:00:00.000000002Z"],
    ["2030-01-31T13:00:00+02:00", "2030-01-31T12:00:00Z"],
  ])("has %s before %s", (one, other) => expect(compareTimes(one, other)).toBeLessThan(0));
});

test.each([{ execProviderConfig: { command: "touch" } }, { awsAuthConfig: { clusterName: "prod" } }])(
  "a cluster Secret with %j is not used",
  (config) => {
    const data = { server: "https://prod.example.com", config: JSON.stringify(config) };
    const cluster = toRegisteredCluster({ name: "prod", labels: {}, data, digest: "" });
    expect(() => parseUserAccess(cluster)).toThrow(/Add a context for https:\/\/prod.example.com/);
  },
);

test.each(["apply", "create", "update", "patch", "delete"])("%s is refused unless it is a dry run", async (verb) => {
  const cluster = restrictToDryRuns({ [verb]: async () => "sent" });
  const address = { api: CONFIG_MAPS, name: "one" };
  const args = { patch: [address, "merge", {}], delete: [address] }[verb] ?? [CONFIG_MAPS, configMap("one")];
  await expect(cluster[verb](...args)).rejects.toThrow(/only reads/);
  expect(await cluster[verb](...args, { dryRun: true })).toBe("sent");
});

const INSTANCE = "app.kubernetes.io/instance";
const ID = { "argocd.argoproj.io/tracking-id": "shop:/ConfigMap:shop/one" };

test.each([
  ["the annotation", { annotations: ID }, {}, false],
  ["the label", { labels: { [INSTANCE]: "shop" } }, {}, false],
  ["a label that it overwrites", { labels: { [INSTANCE]: "shop" } }, { labels: { [INSTANCE]: "web" } }, false],
  ["the label that argocd-cm names", { labels: { "example.com/app": "shop" } }, {}, false],
  ["another's label", { labels: { [INSTANCE]: "web" } }, {}, true],
  ["a declared label", { annotations: ID, labels: { [INSTANCE]: "shop" } }, { labels: { [INSTANCE]: "web" } }, true],
])("Argo CD's tracking: %s", (_, had, declared, differs) => {
  const [before, after] = [had, declared].map((metadata) => withMetadata(metadata, configMap("one")));
  const live = withMetadata({ managedFields: [{ manager: "argocd-controller" }] }, before);
  const app = { application: { name: "shop", namespace: "argocd" }, tracking: { label: "example.com/app" } };
  expect(withoutTrackingChanges({ before, after }, live, app) !== undefined).toBe(differs);
});

test("a history has no Helm values and no password", () => {
  const sources = [
    { ...CHART, helm: { values: "password: x" } },
    { ...GIT, repoURL: "https://me:secret@example.com/a" },
  ];
  const history = [
    { id: 3, deployedAt: "then", sources, revisions: ["1.0.0", "abc"], initiatedBy: { username: "ann" } },
  ];
  const listed = listApplicationRevisions({ status: { history } });
  expect(listed).toMatchObject([{ id: 3, initiatedBy: "ann", sources: [{ revision: "1.0.0" }, { revision: "abc" }] }]);
  expect(JSON.stringify(listed)).not.toMatch(/password|secret/);
});
