import { homedir } from "node:os";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { digestContents, withDrift, withoutDrift } from "../../../src/fronts/iac/contents.ts";
import {
  applicationResource,
  hasSpecOf,
  planApplication,
  toRefreshedState,
  toSpec,
} from "../../../src/fronts/terraform/application.ts";
import { APPLICATION, SPEC } from "../../../src/fronts/terraform/application-schema.ts";
import { PROVIDER, toClientOptions } from "../../../src/fronts/terraform/connection.ts";
import { normalizeBlock, UNKNOWN } from "../../../src/fronts/terraform/plugin/schema.ts";
import { syncResource } from "../../../src/fronts/terraform/sync.ts";
import { configMap, secret } from "../../support/objects.ts";
import { anyBlock } from "./arbitraries.ts";

const stateWith = (spec: object, more: object = {}) =>
  normalizeBlock(APPLICATION, {
    metadata: [{ name: "shop", namespace: "apps" }],
    spec: [{ destination: [{ name: "in-cluster" }], source: [{ repo_url: "r" }], ...spec }],
    ...more,
  });
const liveWith = (spec: object) => ({ metadata: { name: "shop", namespace: "apps", uid: "1" }, spec });

describe("an Application's spec", () => {
  test.each([
    ["defaults", {}, { project: "default", revisionHistoryLimit: 10, source: { repoURL: "r", path: "." } }],
    ["an empty automated", { sync_policy: [{ automated: [{}] }] }, { syncPolicy: { automated: {} } }],
    ["an empty policy", { sync_policy: [{}] }, { syncPolicy: undefined }],
    ["no history", { revision_history_limit: 0 }, { revisionHistoryLimit: 0 }],
    [
      "a retry",
      { sync_policy: [{ retry: [{ limit: "-1", backoff: [{ factor: "2", max_duration: "1m" }] }] }] },
      { syncPolicy: { retry: { limit: -1, backoff: { factor: 2, maxDuration: "1m" } } } },
    ],
    [
      "two sources",
      {
        source: [
          { repo_url: "a", helm: [{ parameter: [{ name: "n", force_string: true }] }] },
          { repo_url: "b", path: "", ref: "v" },
        ],
      },
      {
        sources: [
          { repoURL: "a", path: ".", helm: { parameters: [{ name: "n", value: "", forceString: true }] } },
          { repoURL: "b", path: "", ref: "v" },
        ],
      },
    ],
  ])("with %s", (_, spec, expected) => {
    const made = toSpec(stateWith(spec));
    for (const [key, value] of Object.entries(expected)) expect(made[key]).toEqual(value);
  });

  test("never shows as drift once it is applied, and is the same after an import", () => {
    const connection = { isKnown: true, applicationNamespace: "apps" };
    const holds = (spec: object) => {
      const config = stateWith(spec);
      const observed = { application: liveWith(toSpec(config)), outcome: "succeeded" };
      const state = normalizeBlock(APPLICATION, toRefreshedState(config, observed));
      expect(planApplication(state, config, connection).state).toEqual(state);
      expect(
        hasSpecOf(toRefreshedState(normalizeBlock(APPLICATION, { id: "shop:apps" }), observed), observed.application),
      ).toBe(true);
    };
    fc.assert(fc.property(anyBlock(SPEC), holds), { seed: 7, numRuns: 150 });
  });

  test("is no drift for a null label, nor for one of Kubernetes's own", () => {
    const state = stateWith({}, { metadata: [{ name: "shop", namespace: "apps", labels: { a: "x", b: null } }] });
    const application = liveWith(toSpec(state));
    application.metadata.labels = { a: "x", "app.kubernetes.io/instance": "root" };
    expect(toRefreshedState(state, { application }).metadata[0].labels).toEqual({ a: "x", b: null });
  });

  test("shows an automated policy that someone has removed", () => {
    const state = stateWith({ sync_policy: [{ automated: [{}] }] });
    expect(hasSpecOf(state, liveWith({ ...toSpec(state), syncPolicy: {} }))).toBe(false);
  });
});

describe("bad configuration", () => {
  const sync = (fields: object) => () =>
    syncResource.validate(normalizeBlock(syncResource.block, { name: "a", ...fields }));
  const application = (more: object) => () => applicationResource.validate(stateWith({}, more));
  const provider = (fields: object) => () => toClientOptions(normalizeBlock(PROVIDER, fields));

  test.each([
    [application({ failed_phase_retry_limit: 1.5 }), "failed_phase_retry_limit must be a whole number"],
    [application({ timeouts: { create: "soon" } }), "timeouts.create must be a duration"],
    [application({ metadata: [{}] }), "metadata needs a name"],
    [sync({}), "Give manifests, path or repo_url"],
    [sync({ chart: "web" }), "chart needs repo_url"],
    [sync({ manifests: [], value_files: ["a"] }), "value_files needs path or repo_url"],
    [provider({ host: "" }), "host is empty"],
    [provider({ config_context: "" }), "config_context is empty"],
    [provider({ token: "t" }), "host is missing"],
    [provider({ host: "h", config_context: "c" }), "host cannot go with config_path or config_context"],
    [provider({ host: "h", client_key: "a2V5" }), "client_key must be PEM"],
  ])("%#: is named", (attempt, message) => {
    expect(attempt).toThrow(message);
  });

  test("is not assumed of what is unknown, nor of a path from home", () => {
    expect(sync({ path: UNKNOWN, grace: UNKNOWN })).not.toThrow();
    expect(application({ failed_phase_retry_limit: UNKNOWN })).not.toThrow();
    expect(provider({ config_path: "~/kubeconfig" })().kubeconfig).toBe(`${homedir()}/kubeconfig`);
  });
});

describe("the digests of objects", () => {
  const contents = (...objects: object[]) =>
    digestContents({ manifests: objects.map((object) => ({ object })) }, "shop");
  const ref = { group: "", kind: "Secret", namespace: "shop", name: "key" };

  test("has a Secret's value in its digest, and not in its lines", () => {
    const [before, after] = ["a", "b"].map((token) => contents(secret("key", { token })));
    expect(after.objects).toEqual(before.objects);
    expect(after.digest).not.toBe(before.digest);
  });

  test("takes notes of drift and gives them back", () => {
    const { objects } = contents(secret("key", { token: "a" }), configMap("settings"));
    const update = { ref, action: "update", before: { data: { user: 1, token: 1 } }, after: { data: { user: 1 } } };
    const drifted = withDrift(objects, [update, { ref: { ...ref, name: "old" }, action: "prune" }], "shop");
    expect(drifted).toMatchObject({
      "Secret/key": "secret (differs at data.token)",
      "Secret/old": "(no longer declared)",
    });
    expect(withoutDrift(drifted)).toEqual(objects);
  });
});
