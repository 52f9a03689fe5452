import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { selectSecret, toSecretName } from "../../../src/fronts/iac/settings-secret.ts";
import { APPLICATION_SET } from "../../../src/fronts/terraform/application-set.ts";
import { CLUSTER } from "../../../src/fronts/terraform/cluster.ts";
import { toCanonicalBlock, toFields } from "../../../src/fronts/terraform/fields.ts";
import { createObjectResource, toRefreshedObject } from "../../../src/fronts/terraform/object-resource.ts";
import { normalizeBlock, UNKNOWN } from "../../../src/fronts/terraform/plugin/schema.ts";
import { PROJECT } from "../../../src/fronts/terraform/project.ts";
import { REPOSITORY, REPOSITORY_CREDENTIALS } from "../../../src/fronts/terraform/repository.ts";
import { encodeBase64, parseSecretData, toSecretData } from "../../../src/fronts/terraform/secret-data.ts";
import { createSecretResource, planSecret, toRefreshedSecret } from "../../../src/fronts/terraform/secret-resource.ts";
import { anyBlock } from "./arbitraries.ts";

const CONNECTION = { isKnown: true, applicationNamespace: "apps" };
const METADATA = { name: "team", namespace: "apps" };
const [project, set] = [PROJECT, APPLICATION_SET].map(createObjectResource);
const [repository, cluster] = [REPOSITORY, CLUSTER].map(createSecretResource);

const stateOf = ({ block }, spec: object) => normalizeBlock(block, { metadata: [METADATA], spec: [spec] });

function secretOf(name: string, data: object) {
  const encoded = Object.entries(data).map(([key, value]) => [key, encodeBase64(value)]);
  return { kind: "Secret", metadata: { name, namespace: "apps" }, data: Object.fromEntries(encoded) };
}

describe("a project or a set", () => {
  test.each([
    ["a project", PROJECT, project],
    ["a set", APPLICATION_SET, set],
  ])("%s never shows as drift once it is applied", async (_, definition, resource) => {
    const holds = async (spec: object) => {
      const config = stateOf(resource, spec);
      const live = { metadata: METADATA, spec: toFields(definition.spec, config.spec[0]) };
      const state = toRefreshedObject(definition, config, live);
      expect((await resource.plan(state, config, CONNECTION)).state).toEqual(state);
    };
    await fc.assert(fc.asyncProperty(anyBlock(definition.spec, resource === set), holds), { seed: 7, numRuns: 40 });
  });

  test("opens a state of the releases that stored zero values, and an import, with no change", async () => {
    const zeros = {
      description: "",
      source_namespaces: null,
      destination: [{ server: "s", name: "", namespace: "n" }],
    };
    const config = stateOf(project, { source_namespaces: [], destination: [{ server: "s", namespace: "n" }] });
    const live = { metadata: METADATA, spec: { destinations: [{ server: "s", namespace: "n" }] } };
    const imported = toRefreshedObject(PROJECT, normalizeBlock(project.block, { id: "team" }), live);
    const upgraded = normalizeBlock(project.block, project.upgrade({ metadata: [METADATA], spec: [zeros] }));
    for (const prior of [upgraded, imported]) {
      expect((await project.plan(prior, config, CONNECTION)).state).toEqual(prior);
    }
  });

  test("promises no null for an item that may turn out to be one with zero values", async () => {
    const prior = stateOf(project, { destination: [{ server: "s", name: "", namespace: "n" }] });
    const config = stateOf(project, { destination: [{ server: UNKNOWN, namespace: "n" }] });
    expect((await project.plan(prior, config, CONNECTION)).state.spec[0].destination[0].name).toBe(UNKNOWN);
  });

  test.each([
    [{ plugin: [{ config_map_ref: "p" }] }, { plugin: { configMapRef: { name: "p" } } }],
    [{ clusters: [{ enabled: true }] }, { clusters: {} }],
    [
      { git: [{ repo_url: "r", requeue_after_seconds: "5" }] },
      { git: { repoURL: "r", revision: "", requeueAfterSeconds: 5 } },
    ],
    [
      { list: [{ template: [{ metadata: [{ name: "n" }] }] }] },
      { list: { elements: [], template: { metadata: { name: "n" }, spec: { project: "", destination: {} } } } },
    ],
  ])("writes the generator %j as Argo CD's CRD demands", (generator, expected) => {
    expect(toFields(APPLICATION_SET.spec, stateOf(set, { generator: [generator] }).spec[0]).generators).toEqual([
      expected,
    ]);
  });

  test("reads no default into a generator's template, where it would override the set's", () => {
    const template = { spec: { source: { targetRevision: "next" } } };
    const { generator } = toCanonicalBlock(APPLICATION_SET.spec, { generators: [{ clusters: { template } }] });
    expect(generator[0].clusters[0].template[0].spec[0]).toMatchObject({ project: "", source: [{ path: "" }] });
  });
});

describe("a settings Secret", () => {
  // Argo CD gives these names.
  test.each([
    ["repository", "https://git.example.com/shop.git", "team", "repo-77290093"],
    ["repo-creds", "https://git.example.com/teams", "", "creds-514699356"],
    ["cluster", "https://127.0.0.1:20724/", "", "cluster-127.0.0.1-1989322329"],
  ])("of a %s has Argo CD's name", (type, url, project, name) => {
    expect(toSecretName({ type, url, project })).toBe(name);
  });

  const SECRETS = [
    secretOf("bare", { url: "https://example.com/Shop" }),
    secretOf("shared", { url: "https://example.com/shop.git\n" }),
    secretOf("scoped", { url: "https://example.com/shop.git", project: "team" }),
    secretOf("cluster", { server: "https://example.com/", project: "team" }),
  ];

  test.each([
    [{ url: "https://example.com/shop.git" }, "shared"],
    [{ url: "https://example.com/shop.git", isLoose: true }, "shared"],
    [{ url: "https://example.com/shop.git", project: "team" }, "scoped"],
    [{ url: "https://example.com/shop.git", project: "other", isLoose: true }, undefined],
    [{ url: "https://example.com/shop/" }, undefined],
    [{ url: "https://example.com/shop/", isLoose: true }, "bare"],
    [{ type: "repo-creds", url: "https://example.com/shop/more", isLoose: true }, undefined],
    [{ type: "cluster", url: "https://example.com" }, "cluster"],
    [{ type: "cluster", url: "https://example.com", instance: "mine" }, undefined],
  ])("is found for %j", (query, name) => {
    expect(selectSecret(SECRETS, { type: "repository", project: "", ...query })?.metadata.name).toBe(name);
  });

  test.each([REPOSITORY, REPOSITORY_CREDENTIALS, CLUSTER])("of a $type never shows as drift", (definition) => {
    const { block } = createSecretResource(definition);
    const holds = (given: object) => {
      const config = normalizeBlock(block, { ...given, [definition.identity[0]]: "https://example.com/" });
      const created = { ...planSecret(definition, undefined, config, CONNECTION).state, id: "id", instance: "1" };
      const secret = { ...secretOf("s", {}), data: toSecretData(definition.data, toFields(definition.data, created)) };
      expect(toRefreshedSecret(definition, created, secret)).toEqual(created);
      expect(planSecret(definition, created, config, CONNECTION)).toEqual({ state: created, replacing: [] });
    };
    fc.assert(fc.property(anyBlock(definition.data), holds), { seed: 7 });
  });

  test("keeps the bytes of a key that is not text", () => {
    const secret = { data: { binary: "/v8A", insecure: encodeBase64("1") } };
    expect(toSecretData(REPOSITORY.data, parseSecretData(REPOSITORY.data, secret), secret)).toEqual(secret.data);
  });

  test.each([
    [{ repo: "other" }, [["repo"]]],
    [{ project: "team" }, [["project"]]],
    [{ namespace: "apps" }, [["namespace"]]],
    [{ project: "", password: "new" }, []],
  ])("is replaced for %j by %j", (change, replacing) => {
    const prior = normalizeBlock(repository.block, { repo: "r", namespace: "argocd" });
    const config = normalizeBlock(repository.block, { repo: "r", ...change });
    expect(planSecret(REPOSITORY, prior, config, CONNECTION).replacing).toEqual(replacing);
  });
});

describe("bad configuration", () => {
  const window = { kind: "deny", schedule: "0 1 * * *", duration: "1h", applications: ["*"] };
  const named = (spec: object) => ({ metadata: [METADATA], spec: [spec] });
  const validate = (resource, config: object) => () => resource.validate(normalizeBlock(resource.block, config));

  test.each([
    [repository, {}, "repo is missing."],
    [repository, { repo: "r", type: "svn" }, "type must be git, helm or oci."],
    [repository, { repo: "r", githubapp_id: "a-pasted-key" }, /^githubapp_id must be a whole number\.$/],
    [repository, { repo: "r", depth: -1 }, "depth must be 0 or more."],
    [cluster, { server: "me:password@host" }, /^server must be an http\(s\) URL\.$/],
    [cluster, { server: "https://host", namespaces: [""] }, "namespaces must be names"],
    [project, named({ sync_window: [{ ...window, schedule: "often" }] }), "its schedule must be a cron expression"],
    [set, named({ generator: [{ git: [{ requeue_after_seconds: "1m" }] }] }), "requeue_after_seconds must be"],
    [set, { metadata: [{}] }, "metadata needs a name."],
  ])("%#: is named, and not quoted", (resource, config, message) => {
    expect(validate(resource, config)).toThrow(message);
  });

  test("is not assumed of what is unknown", () => {
    expect(validate(cluster, { server: UNKNOWN, namespaces: [UNKNOWN], config: UNKNOWN })).not.toThrow();
    expect(validate(project, named({ sync_window: [{ ...window, schedule: UNKNOWN }] }))).not.toThrow();
  });
});
