import { describe, expect, test } from "vitest";
import { advanceProgress, parseSourceProgress } from "../../src/argo/api/progress.ts";
import { Fleet } from "../../src/argo/handover/fleet.ts";
import { createHoldTest } from "../../src/argo/handover/holds.ts";
import { toKey, toRef } from "../../src/core/identity.ts";

const REPO = "https://example.com/shop.git";
const at = (id?: string, revision = "main", repoURL = REPO) => [{ repoURL, revision, id }];
const TIPS = { main: "c3", HEAD: "c3", staging: "s1" };
const resolve = ({ repoURL, revision }) =>
  repoURL.startsWith("https://example.com/shop") ? TIPS[revision] : undefined;
const brokenAt = (time: number, ...ids: string[]) => ({ commits: at(ids[0] && "c3"), broken: { ids, time } });

/** It declared the object at c1, which it first saw at 100, and found it gone at 200. */
const OWN = { commits: at("c3"), declared: { ids: ["c1"], time: 100 }, undeclaredAt: 200 };

describe("a prune is held", () => {
  test.each([
    ["by none that is up to date", { commits: at("c3") }, undefined],
    ["for a moment by one that is behind", { commits: at("c1") }, true],
    [
      "however that spells the branch and the repository",
      { commits: at("c1", "HEAD", "https://example.com/shop") },
      true,
    ],
    ["by none on another branch", { commits: at("s0", "staging") }, undefined],
    ["by none in another repository", { commits: at("x", "main", "https://example.com/blog") }, undefined],
    ["for a moment by any whose spec is new", { commits: [], state: "unobserved" }, true],
    ["by one that is paused", { commits: at(), state: "paused" }, false],
    ["by a parent that is at work", { commits: at("c3"), state: "applying" }, false],
    ["by one that the latest commit broke", brokenAt(190, "c3"), false],
    ["by one that a commit in between broke", brokenAt(150, "c2"), false],
    ["by one that broke at the latest commit, whatever the clocks say", brokenAt(90, "c3"), false],
    ["by none that broke at the earlier commit", brokenAt(150, "c1"), undefined],
    ["by none that broke before that", brokenAt(50, "c0"), undefined],
    ["for a moment by a broken one that has yet to try", { ...brokenAt(50, "c0"), commits: at("c1") }, true],
    ["by none that has long been unable to read the repository", brokenAt(50), undefined],
    ["by one that has been so since an outage", brokenAt(150), false],
    ["by none whose spec was invalid already", { ...brokenAt(150), isInvalid: true }, undefined],
    ["by one whose spec has just become so", { ...brokenAt(250), isInvalid: true }, false],
    ["by one that cannot list what it has gained", { commits: [], state: "truncated" }, false],
  ])("%s", (_, other, isPending) => {
    expect(createHoldTest(OWN, resolve)(other)?.isPending).toBe(isPending);
  });

  test("after an edit of the spec, by one that has broken at the same commit since", () => {
    const test = createHoldTest({ ...OWN, declared: { ids: ["c3"], time: 100 } }, resolve);
    expect([test(brokenAt(150, "c3"))?.isPending, test(brokenAt(50, "c3"))]).toEqual([false, undefined]);
  });

  test.each([
    ["child", 250, false, false],
    ["child", 150, true, undefined],
    ["sibling", 150, true, false],
    ["sibling", 150, false, undefined],
    ["sibling", 50, true, undefined],
    [undefined, 250, true, undefined],
  ])("by a %s on an unknown branch, broken at %i, new: %s", (relation, time, isNew, isPending) => {
    const other = { commits: at(undefined, "mian"), broken: { ids: [], time }, isNew };
    expect(createHoldTest(OWN, resolve)(other, relation)?.isPending).toBe(isPending);
  });

  test("by those on its branch while that cannot be read, and by no others", () => {
    const test = createHoldTest({ ...OWN, commits: at("c3", "gone") }, resolve);
    expect(["gone", "main", "also-gone"].map((name) => test({ commits: at("c3", name) })?.isPending)).toEqual([
      false,
      undefined,
      undefined,
    ]);
  });

  test("by its own parent in another repository, while that is at work", () => {
    const parent = { commits: at("x", "main", "https://example.com/fleet"), state: "applying" };
    expect(["parent", undefined].map((relation) => createHoldTest(OWN, resolve)(parent, relation)?.isPending)).toEqual([
      false,
      undefined,
    ]);
  });
});

describe("the progress", () => {
  const play = (...steps: [string, object][]) =>
    steps.reduce(
      (before, [id, outcome], time) =>
        advanceProgress(before, { commits: at(id), time, isBroken: false, hasUndeclared: false, ...outcome }),
      undefined,
    );
  const [LEFT, BROKEN] = [{ hasUndeclared: true }, { isBroken: true, hasUndeclared: undefined }];

  test("dates each state from its beginning", () => {
    expect(play(["c1", {}], ["c1", {}], ["c2", LEFT], ["c3", BROKEN], ["c4", BROKEN])).toEqual({
      commits: at("c4"),
      declared: { ids: ["c1"], time: 0 },
      undeclaredAt: 2,
      broken: { ids: ["c3"], time: 3 },
    });
  });

  test("blames the commit that ends an outage of the repository, and keeps an earlier blame through one", () => {
    expect(play([undefined, BROKEN], ["c2", BROKEN]).broken).toEqual({ ids: ["c2"], time: 1 });
    expect(play(["c1", BROKEN], [undefined, BROKEN], ["c2", BROKEN]).broken).toEqual({ ids: ["c1"], time: 0 });
  });

  test("forgets what has ended", () => {
    expect(play(["c1", LEFT], ["c2", BROKEN], ["c3", {}])).toEqual({
      commits: at("c3"),
      declared: { ids: ["c3"], time: 2 },
    });
  });

  test.each(["", "{", "[]", '{"commits": 1}'])("counts as none if its annotation is %j", (text) => {
    expect(parseSourceProgress({ metadata: { annotations: { "fairlead.dev/progress": text } } })).toBeUndefined();
  });
});

test.each([
  ["holds no prune if it is to be deleted", ["a"], 0],
  ["holds a prune while another set has claimed it", ["a", "b"], 1],
])("an Application that has lost its folder and its row %s", (_, owners, count) => {
  const toMember = (kind: string, name: string, fields: object = {}, metadata: object = {}) => {
    const object = {
      apiVersion: "argoproj.io/v1alpha1",
      kind,
      metadata: { name, namespace: "argocd", uid: name, ...metadata },
    };
    return { object, key: toKey(toRef(object)), signature: name, commits: at("c3"), children: new Map(), ...fields };
  };
  const ownerReferences = owners.map((uid) => ({ kind: "ApplicationSet", uid }));
  const moved = toMember("Application", "moved", brokenAt(190, "c3"), { ownerReferences });
  const pruner = toMember("Application", "pruner");
  const sets = [
    toMember("ApplicationSet", "a", { children: new Map([[moved.key, false]]) }),
    toMember("ApplicationSet", "b"),
  ];
  const settings = {
    isPaused: () => false,
    resolveProject: () => ({ target: { server: "here" }, forbids: () => undefined }),
  };
  const holds = new Fleet([moved, pruner, ...sets], settings, "argocd").findHolds(
    pruner.object,
    createHoldTest(OWN, resolve),
  );
  expect(holds({ group: "", kind: "Secret", namespace: "shop", name: "key" })).toHaveLength(count);
});
