import { describe, expect, test } from "vitest";
import { withStamp } from "../../src/core/app.ts";
import { formatRef, toRef } from "../../src/core/identity.ts";
import { FLAG_WORDING } from "../../src/core/wording.ts";
import { withoutUnknownFields } from "../../src/plan/apply/client-side.ts";
import { findPredecessors, inheritFields, simulateApply, simulateInheritance } from "../../src/plan/apply/migration.ts";
import { findImmutableFields, findRecreationObstacle, isWordedAsImmutable } from "../../src/plan/apply/recreation.ts";
import { findDeployingTool } from "../../src/plan/apply/tracking.ts";
import { describeOptionProblem, resolveSyncOptions } from "../../src/plan/desired/annotations.ts";
import { toDiffSides } from "../../src/plan/diff/difference.ts";
import { planDeletion } from "../../src/plan/planner.ts";
import { moveBeforeOperators } from "../../src/plan/prune/order.ts";
import {
  EMPTY_ARCHIVE,
  trimHistory,
  trimHistoryBySize,
  updateArchive,
  withOperation,
} from "../../src/record/history.ts";
import { APP, declared } from "../plan/planning.ts";
import {
  annotated,
  configMap,
  deployment,
  hook,
  namespace,
  object,
  secret,
  task,
  widget,
  widgetDefinition,
  withMetadata,
} from "../support/objects.ts";
import { createView } from "../support/view.ts";
import { held, withOptions } from "./life.ts";

const entry = (manager: string, fieldsV1: object = {}, more: object = {}) => ({
  manager,
  operation: "Update",
  apiVersion: "v1",
  fieldsV1,
  ...more,
});
const managed = (managedFields: object[], spec?: object) =>
  withMetadata({ namespace: "shop", managedFields }, object("v1", "Thing", "one", { spec }));

describe("taking over", () => {
  const live = managed([
    entry("helm"),
    entry("kubectl-edit"),
    entry("kubectl", {}, { subresource: "scale" }),
    entry("operator"),
  ]);

  test.for([
    ["a stranger", live, [], ["helm"]],
    ["a stranger, with Replace", live, ["Replace=true"], ["helm", "kubectl-edit"]],
    ["the app's own object", withStamp(live, APP), [], []],
    ["the app's own object, with Replace", withStamp(live, APP), ["Replace=true"], ["helm", "kubectl-edit"]],
    ["an object with no managers", configMap("one"), [], []],
  ])("the predecessors of %s", ([, target, options, expected]) => {
    expect(findPredecessors(target, resolveSyncOptions(options)).map(({ manager }) => manager)).toEqual(expected);
  });

  test.for([
    ["disjoint sets", entry("b", { "f:b": {} }), { "f:a": {}, "f:b": {} }],
    ["a field and its child", entry("b", { "f:a": { "f:x": {} } }), { "f:a": { ".": {}, "f:x": {} } }],
    ["a set of another version, which is left out", entry("b", { "f:b": {} }, { apiVersion: "v2" }), { "f:a": {} }],
  ])("inheriting %s", ([, second, fieldsV1]) => {
    const predecessors = [second, entry("a", { "f:a": {} })];
    const other = entry("operator");
    expect(inheritFields(managed([...predecessors, other]), predecessors)).toEqual([
      { manager: "fairlead", operation: "Apply", apiVersion: "v1", fieldsType: "FieldsV1", fieldsV1 },
      other,
    ]);
  });

  const port = (number: number) => `k:{"port":${number},"protocol":"TCP"}`;
  const old = entry("helm", {
    "f:spec": {
      "f:tags": { 'v:"old"': {} },
      "f:ports": { [port(1)]: { ".": {}, "f:name": {} }, [port(2)]: { ".": {} } },
      "f:atomic": {},
    },
  });
  const theirs = entry("operator", {
    "f:spec": { "f:tags": { 'v:"theirs"': {} }, "f:ports": { [port(3)]: { ".": {} } } },
  });
  const ports = [1, 2, 3].map((number) => ({ port: number, protocol: "TCP" }));
  const shared = managed([old, theirs], {
    tags: ["old", "theirs"],
    ports: [{ ...ports[0], name: "a" }, ports[1], ports[2]],
    atomic: { a: 1 },
    default: 1,
  });

  test("a dry run loses the items that only a predecessor has", () => {
    expect(simulateInheritance(shared, [old]).spec).toEqual({ tags: ["theirs"], ports: [ports[2]], default: 1 });
  });

  test("an apply is worked out by the lists' keys", () => {
    const next = object("v1", "Thing", "one", { spec: { tags: ["new"], ports: [{ port: 1 }], atomic: { b: 1 } } });
    expect(simulateApply(shared, next, [old]).spec).toEqual({
      tags: ["new", "theirs"],
      ports: [ports[0], ports[2]],
      atomic: { b: 1 },
      default: 1,
    });
  });

  test.for([
    [
      { "argocd.argoproj.io/tracking-id": "team_shop:/ConfigMap:shop/one", "meta.helm.sh/release-name": "x" },
      { tool: "Argo CD Application", name: "shop" },
    ],
    [{ "meta.helm.sh/release-name": "blog" }, { tool: "Helm release", name: "blog" }],
    [{}, undefined],
  ])("the deployer in %j", ([annotations, expected]) => {
    expect(findDeployingTool(annotated(annotations, configMap("one")))).toEqual(expected);
  });
});

describe("unknown fields", () => {
  const without = (spec, path) =>
    withoutUnknownFields(
      managed([], spec),
      `failed to create typed patch object: ${path}: field not declared in schema`,
    )?.object.spec;

  test.for([
    [".spec.a.b", { a: { c: 1 }, "a.b": 1 }, { a: { c: 1 } }],
    [".spec.list[1].x", { list: [{ x: 1 }, { x: 1 }] }, { list: [{ x: 1 }, {}] }],
    [
      '.spec.list[name="b]"].x',
      {
        list: [
          { name: "a", x: 1 },
          { name: "b]", x: 1 },
        ],
      },
      { list: [{ name: "a", x: 1 }, { name: "b]" }] },
    ],
    ['.spec.list[port=80,protocol="TCP"].x', { list: [{ port: 80, x: 1 }] }, { list: [{ port: 80 }] }],
    [".spec.empty", { empty: null, a: 1 }, { a: 1 }],
    ['.spec.list[name="absent"].x', { list: [{ name: "a", x: 1 }] }, undefined],
    [".spec.absent", { a: 1 }, undefined],
  ])("%s", ([path, spec, expected]) => {
    expect(without(spec, path)).toEqual(expected);
  });
});

describe("recreation", () => {
  test.for([
    [{ "spec.a": "field is immutable", "spec.b[0]": "field is immutable" }, ["spec.a", "spec.b[0]"], true],
    [{ "data[a b]": "not a key", data: "field is immutable" }, ["data[a b]", "data"], false],
    [{ spec: "updates to fields other than 'replicas', 'x' are forbidden" }, ["spec.list"], true],
    [{ spec: "updates to fields other than 'replicas', 'list' are forbidden" }, ["spec"], true],
    [{ "": "a policy says that this is immutable" }, [], false],
  ])("%j", ([reasons, fields, isAll]) => {
    const causes = Object.entries(reasons).map(([field, message]) => ({ field, message }));
    const rejection = { status: 422, causes, message: Object.values(reasons).join() };
    const next = managed([], { replicas: 2, list: [1], size: 1, unset: null });
    expect(findImmutableFields(rejection, next, managed([], { replicas: 1, list: [1, 2], size: "1" }))).toEqual(fields);
    expect(isWordedAsImmutable(rejection)).toBe(isAll);
  });

  const volume = object("v1", "PersistentVolume", "disk");
  test.for([
    [namespace("shop"), { recreate: true, pruneProtected: true }, "all that it holds"],
    [volume, { pruneProtected: true }, "--recreate and --prune-protected"],
    [withOptions("Force=true", volume), {}, "--recreate and --prune-protected"],
    [withOptions("Force=true", volume), { pruneProtected: true }, undefined],
  ])("the bar to case %#", ([target, consents, bar]) => {
    expect(findRecreationObstacle(declared([target])[0], target, { ...consents, wording: FLAG_WORDING })).toEqual(
      bar && expect.stringContaining(bar),
    );
  });
});

describe("sync options", () => {
  test("are trimmed, the last wins, and an unknown value changes nothing", () => {
    const handling = resolveSyncOptions(
      [" Prune=false ", "Delete=false", "Validate=no"],
      withOptions("Force=true, Delete=confirm", configMap("one")),
    );
    expect(handling).toMatchObject({ Prune: "false", Delete: "confirm", Validate: "true", Force: "true" });
  });

  test.for([
    ["prune = False", "The sync option prune = False is unknown, and is read as Prune=false."],
    ["PrunePropagationPolicy=", "The sync option PrunePropagationPolicy= is unknown, and is ignored."],
    [" Prune=false", undefined],
  ])("the remark on %j", ([option, remark]) => {
    expect(describeOptionProblem(option)).toBe(remark);
  });
});

describe("deletion", () => {
  const group = "example.com";

  test("keeps a CRD for a PostDelete hook, which may use its kind", () => {
    const all = declared([widgetDefinition(group), configMap("main"), hook("PostDelete", task("tidy"))]);
    const pruneCandidates = all.slice(0, 2).map(({ ref }) => ({ ref, wave: 0 }));
    const { steps } = planDeletion({
      app: APP,
      declared: all,
      view: createView([]),
      pruneCandidates,
      isDue: () => true,
      nameOf: ({ ref }) => ref,
    });
    expect(steps.flatMap(({ type, ref }) => (ref ? `${type} ${formatRef(ref)}` : []))).toEqual([
      "remove ConfigMap/main",
      "apply Pod/tidy",
      "remove Pod/tidy",
      "remove CustomResourceDefinition/widgets.example.com",
    ]);
  });

  test.for([
    ["go ahead of a later workload, in their order", [widgetDefinition(group), deployment("operator")], [3, 4, 0]],
    ["stay where they are if the CRD stays", [deployment("operator")], [0, 1, 0]],
    ["stay where they are with no workload", [widgetDefinition(group)], [0, 1, 0]],
  ])("resources with finalizers %s", ([, others, waves]) => {
    const live = [held(widget(group, "a")), held(widget(group, "b")), widget(group, "free"), ...others];
    const pruneCandidates = live.map((each, index) => ({ ref: toRef(each), wave: [0, 1, 0][index] ?? 3 }));
    expect(
      moveBeforeOperators(pruneCandidates, createView(live))
        .slice(0, 3)
        .map(({ wave }) => wave),
    ).toEqual(waves);
  });
});

describe("a difference", () => {
  test("is not made by bookkeeping, status or the stamp", () => {
    const plain = withMetadata({ namespace: "shop" }, configMap("one"));
    const live = withMetadata({ uid: "1", generation: 2, managedFields: [] }, withStamp(plain, APP));
    expect(toDiffSides({ ...live, status: {} }, plain)).toBeUndefined();
  });

  test("masks only a core Secret, and drops the annotation that repeats its values", () => {
    const data = { a: "hunter2" };
    const live = annotated(
      { "kubectl.kubernetes.io/last-applied-configuration": "hunter2" },
      object("v1", "Secret", "db", { data }),
    );
    expect(JSON.stringify(toDiffSides(live, undefined))).not.toContain("hunter2");
    expect(toDiffSides(undefined, { ...secret("db"), apiVersion: "example.com/v1", data })?.after?.data).toEqual(data);
  });
});

describe("history", () => {
  const pasts = (...good: boolean[]) => good.map((hasSucceeded, index) => ({ revision: index + 1, hasSucceeded }));

  test.for([
    [pasts(true, true, false), 0, [2, 3]],
    [pasts(false, false, false), 2, [2, 3]],
    [pasts(true, false), 5, [1, 2]],
  ])("%j is bounded by %i", ([history, limit, kept]) => {
    expect(trimHistory(history, limit).map(({ revision }) => revision)).toEqual(kept);
  });

  test("keeps a revision good after a later failure, and ignores a delete", () => {
    const after = (type) => withOperation(pasts(true), { revision: 1, operation: { type, outcome: "failed" } });
    expect(after("sync")).toMatchObject([{ outcome: "failed", hasSucceeded: true }]);
    expect(after("delete")).toEqual(pasts(true));
  });

  test("keeps the present and the last good revision whatever their size, and others while they fit", () => {
    const history = pasts(true, true, true, false, false);
    const sized = (...mebibytes: number[]) => ({
      objects: mebibytes.map((size) => ({ json: "x".repeat(size * 2 ** 20) })),
      revisions: Object.fromEntries(history.map(({ revision }, index) => [revision, { objects: [index] }])),
    });
    const keptOf = (archive) => trimHistoryBySize(history, archive).map(({ revision }) => revision);
    expect(keptOf(sized(1, 10, 20, 6, 20))).toEqual([2, 3, 4, 5]);
    expect(keptOf(sized(1, 1, 20, 20, 20))).toEqual([3, 5]);
  });

  test("holds a shared object once, and drops what no kept revision has", () => {
    const manifests = (...names: string[]) =>
      names.map((name) => ({ object: configMap(name), origin: { file: name } }));
    const revision = (number, ...names) => [{ revision: number, manifests: manifests(...names), settings: {} }];
    const first = updateArchive(EMPTY_ARCHIVE, pasts(true), revision(1, "shared", "one"));
    const second = updateArchive(first, pasts(true, true), revision(2, "shared", "two"));
    const third = updateArchive(second, pasts(true, true, true).slice(1), revision(3, "three"));
    const files = ({ objects }) => objects.map(({ origin }) => origin.file);
    expect([files(second), files(third)]).toEqual([
      ["shared", "two", "one"],
      ["three", "shared", "two"],
    ]);
    expect(third.revisions).toEqual({ 2: { objects: [1, 2], settings: {} }, 3: { objects: [0], settings: {} } });
  });
});
