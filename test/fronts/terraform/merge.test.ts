import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { mergeMetadata, selectOwnMetadata } from "../../../src/fronts/iac/metadata.ts";
import { SPEC } from "../../../src/fronts/terraform/application-schema.ts";
import { APPLICATION_SET } from "../../../src/fronts/terraform/application-set.ts";
import { CLUSTER } from "../../../src/fronts/terraform/cluster.ts";
import { isDeclaredBy, toFields } from "../../../src/fronts/terraform/fields.ts";
import { findDroppedFields, mergeFields } from "../../../src/fronts/terraform/merge.ts";
import { normalizeBlock } from "../../../src/fronts/terraform/plugin/schema.ts";
import { PROJECT } from "../../../src/fronts/terraform/project.ts";
import { anyBlock } from "./arbitraries.ts";

const chart = (name: string, more: object = {}) => ({ repoURL: "r", chart: name, path: ".", ...more });
const withValues = (source, of = source.chart) => ({ ...source, helm: { ...source.helm, valuesObject: { of } } });
const released = (releaseName: string, more = {}) => chart("a", { helm: { releaseName }, ...more });
const [A, B, C] = ["a", "b", "c"].map((name) => chart(name));
const NEXT = { targetRevision: "2" };

describe("a source's valuesObject", () => {
  const toSources = (sources: object[]) => (sources.length === 1 ? { source: sources[0] } : { sources });

  test.each([
    ["outlives a new version", [A], [chart("a", NEXT)], ["a"]],
    ["outlives any edit of the only source", [A], [{ ...B, repoURL: "other" }], ["a"]],
    ["outlives its helm block", [released("one")], [A], ["a"]],
    ["goes when another tool takes over", [A], [chart("a", { kustomize: { namePrefix: "x" } })], [undefined]],
    ["follows a reordering", [A, B], [B, A], ["b", "a"]],
    ["follows a reordering with edits", [A, B], [chart("b", NEXT), chart("a", NEXT)], ["b", "a"]],
    ["stays when a source is added", [A], [B, chart("a", NEXT)], [undefined, "a"]],
    ["goes with a source that is removed", [A, B], [chart("b", NEXT)], ["b"]],
    ["outlives any edit of a source that keeps its place", [A, B], [C, B], ["a", "b"]],
    ["follows a name", [chart("a", { name: "n" }), B], [B, chart("c", { name: "n" })], ["b", "a"]],
  ])("%s", (_, before, after, expected) => {
    const merged = mergeFields(SPEC, toSources(before.map((each) => withValues(each))), toSources(after));
    expect((merged.sources ?? [merged.source]).map(({ helm }) => helm?.valuesObject.of)).toEqual(expected);
    expect("source" in merged).toBe(after.length === 1);
  });

  test.each([
    ["by release", [released("1"), released("2")], [released("2", NEXT), released("1", NEXT)], [1, 0]],
    ["by order, if nothing else does", [A, A], [chart("a", NEXT), chart("a", NEXT)], [0, 1]],
  ])("tells two of one chart apart %s", (_, before, sources, expected) => {
    const merged = mergeFields(SPEC, { sources: before.map(withValues) }, { sources });
    expect(merged.sources.map(({ helm }) => helm?.valuesObject?.of)).toEqual(expected);
  });

  test("never reaches another source, however they are shuffled, edited, added and removed", () => {
    const names = fc.shuffledSubarray(["a", "b", "c", "d"], { minLength: 2 });
    const holds = (before: string[], after: string[], edited: string[]) => {
      // That would be an edit of a source's chart.
      fc.pre(before.length !== after.length || after.every((name) => before.includes(name)));
      const live = { sources: before.map((name) => withValues(chart(name))) };
      const sources = after.map((name) => chart(name, edited.includes(name) ? NEXT : {}));
      const merged = mergeFields(SPEC, live, { sources });
      expect(merged.sources).toEqual(sources.map((each) => (before.includes(each.chart) ? withValues(each) : each)));
      const isDropped = before.some((name) => !after.includes(name));
      expect(findDroppedFields(SPEC, live, merged)).toEqual(isDropped ? ["source.helm.valuesObject"] : []);
    };
    fc.assert(fc.property(names, names, names, holds), { seed: 7 });
  });
});

describe("a merge", () => {
  const tokens = { jwtTokens: [{ iat: 1 }] };
  const window = { kind: "deny", schedule: "0 1 * * *", duration: "1h", applications: ["*"] };
  const requests = (repo: string, more = {}) => ({ pullRequest: { github: { owner: "o", repo }, ...more } });
  const lenient = { continueOnRepoNotFoundError: true };
  const matrix = (...generators: object[]) => ({ generators: [{ matrix: { generators } }] });
  const list = (...elements: object[]) => ({ generators: [{ list: { elements } }] });

  test.each([
    ["keeps a field at the top", SPEC, { sourceHydrator: { a: 1 }, project: "p" }, {}, { sourceHydrator: { a: 1 } }],
    ["turns automation off", SPEC, { syncPolicy: { automated: { enabled: true } } }, {}, {}],
    [
      "keeps a role's tokens for that role alone",
      PROJECT.spec,
      {
        roles: [
          { name: "a", ...tokens },
          { name: "b", ...tokens },
        ],
      },
      { roles: [{ name: "c" }, { name: "a", groups: ["g"] }] },
      { roles: [{ name: "c" }, { name: "a", groups: ["g"], ...tokens }] },
    ],
    [
      "keeps the description of a window that is moved",
      PROJECT.spec,
      { syncWindows: [{ ...window, description: "d" }] },
      { syncWindows: [{ ...window, duration: "2h" }] },
      { syncWindows: [{ ...window, duration: "2h", description: "d" }] },
    ],
    [
      "follows a generator within a matrix",
      APPLICATION_SET.spec,
      matrix(requests("a", lenient), requests("b")),
      matrix(requests("b"), requests("a", { requeueAfterSeconds: 5 })),
      matrix(requests("b"), requests("a", { requeueAfterSeconds: 5, ...lenient })),
    ],
    [
      "leaves nothing of a generator of another kind",
      APPLICATION_SET.spec,
      { generators: [requests("a", lenient)] },
      { generators: [{ clusters: {} }] },
      { generators: [{ clusters: {} }] },
    ],
    [
      "keeps a filter's other conditions",
      APPLICATION_SET.spec,
      { generators: [requests("a", { filters: [{ branchMatch: "a", titleMatch: "t" }] })] },
      { generators: [requests("a", { filters: [{ branchMatch: "b" }] })] },
      { generators: [requests("a", { filters: [{ branchMatch: "b", titleMatch: "t" }] })] },
    ],
    [
      "keeps the types of elements that the schema reads as texts",
      APPLICATION_SET.spec,
      list({ n: 1 }, { n: 2, deep: { a: true } }),
      list({ n: "1" }, { n: "3", deep: '{"a":true}' }),
      list({ n: 1 }, { n: "3", deep: { a: true } }),
    ],
    [
      "keeps a cluster's other settings, and removes a login whole",
      CLUSTER.data,
      { clusterResources: "true", config: { proxyUrl: "p", awsAuthConfig: { profile: "x" } } },
      { config: { bearerToken: "t" } },
      { clusterResources: "true", config: { proxyUrl: "p", bearerToken: "t" } },
    ],
  ])("%s", (_, block, live, desired, expected) => {
    expect(mergeFields(block, live, desired)).toEqual(expected);
  });

  test.each([
    ["an Application", SPEC],
    ["a project", PROJECT.spec],
    ["a set", APPLICATION_SET.spec],
    ["a cluster", CLUSTER.data],
  ])("of %s gives what is declared, whatever was there, and a second changes nothing", (_, block) => {
    const holds = (...configs: object[]) => {
      const [before, after] = configs.map((config) => normalizeBlock(block, config));
      const merged = mergeFields(block, { ...toFields(block, before), unknown: 1 }, toFields(block, after));
      expect([isDeclaredBy(block, after, merged), merged.unknown]).toEqual([true, 1]);
      expect(mergeFields(block, merged, toFields(block, after))).toEqual(merged);
    };
    const config = anyBlock(block, block === APPLICATION_SET.spec);
    fc.assert(fc.property(config, config, holds), { seed: 7, numRuns: 30 });
  });
});

describe("labels and annotations", () => {
  const live = { labels: { kept: "2", old: "1", others: "1", "app.kubernetes.io/instance": "root" } };

  test("are the resource's own, except for the undeclared ones of Kubernetes", () => {
    expect(selectOwnMetadata(live, { labels: { kept: "1", gone: "1" } }).labels).toEqual({
      kept: "2",
      old: "1",
      others: "1",
    });
    expect(selectOwnMetadata(live, live)).toMatchObject(live);
  });

  test("are removed only if they were declared", () => {
    const { labels } = mergeMetadata(live, { labels: { kept: "1", old: "1" } }, { labels: { kept: "3" } });
    expect(labels).toEqual({ kept: "3", others: "1", "app.kubernetes.io/instance": "root" });
  });
});
