import { describe, expect, test } from "vitest";
import { formatRef, makeRef } from "../../src/core/identity.ts";
import { planOffline } from "../../src/index.ts";
import { planSync } from "../../src/plan/planner.ts";
import * as make from "../support/objects.ts";
import { createView } from "../support/view.ts";
import { APP, declared, movesOf, planOf, reading, stageOf, waitsFor } from "./planning.ts";

const { account, annotated, claim, configMap, deployment, grant, hook, inWave, job, mounting, object, secret } = make;

const certificate = object("cert-manager.io/v1", "Certificate", "cert", { spec: { secretName: "db" } });
const priority = object("scheduling.k8s.io/v1", "PriorityClass", "high");
const initReading = { initContainers: [{ name: "init", ...reading("db").container }] };

const NEEDS = [
  ["an env var", reading("db", "password"), secret("db", { password: "x" })],
  ["envFrom", reading("db"), secret("db")],
  ["an init container", initReading, secret("db")],
  ["a volume", mounting({ configMap: { name: "settings" } }), configMap("settings")],
  ["a projected volume", mounting({ projected: { sources: [{ secret: { name: "db" } }] } }), secret("db")],
  ["a pull secret", { imagePullSecrets: [{ name: "db" }] }, secret("db")],
  ["a claim", mounting({ persistentVolumeClaim: { claimName: "data" } }), claim("data")],
  ["an account", { serviceAccountName: "runner" }, account("runner")],
  ["a priority class", { priorityClassName: "high" }, priority],
  ["a Secret's producer", reading("db"), certificate],
];

describe.each(NEEDS)("a need through %s", (_, options, needed) => {
  const name = `${needed.kind}/${needed.metadata.name}`;

  test("orders a wave", () => {
    expect(waitsFor(planOf([deployment("web", options), needed]), "Deployment/web", name)).toBe(true);
  });

  test("moves what a later wave would create", () => {
    const plan = planOf([deployment("web", options), inWave(2, needed)]);
    expect(movesOf(plan)).toEqual([`${name} to wave 0`]);
    expect(waitsFor(plan, "Deployment/web", name)).toBe(true);
  });
});

describe("within a wave", () => {
  test.each([
    ["optional", reading("db", undefined, true), []],
    ["already live", reading("db"), [secret("db")]],
  ])("what a workload refers to goes first though it is %s", (_, options, live) => {
    expect(waitsFor(planOf([deployment("web", options), secret("db")], { live }), "Deployment/web", "Secret/db")).toBe(
      true,
    );
  });

  test("policies go before workloads, and unrelated objects wait for nothing", () => {
    const quota = object("v1", "ResourceQuota", "team");
    const plan = planOf([
      deployment("web"),
      quota,
      configMap("other"),
      ...grant("reader", { kind: "User", name: "x" }, []),
    ]);
    expect(waitsFor(plan, "Deployment/web", "ResourceQuota/team")).toBe(true);
    expect(waitsFor(plan, "Deployment/web", "RoleBinding/reader")).toBe(true);
    expect(waitsFor(plan, "Deployment/web", "ConfigMap/other")).toBe(false);
  });

  test("no app starts on an empty disk", () => {
    const set = {
      ...deployment("db", {}, { volumeClaimTemplates: [{ metadata: { name: "data" } }] }),
      kind: "StatefulSet",
    };
    const volume = object("v1", "PersistentVolume", "restored", {
      spec: { claimRef: { name: "data-db-0", namespace: "shop" } },
    });
    const plan = planOf([set, claim("data-db-0"), claim("data-db-backup"), volume]);
    expect(waitsFor(plan, "StatefulSet/db", "PersistentVolume/restored")).toBe(true);
    expect(waitsFor(plan, "StatefulSet/db", "PersistentVolumeClaim/data-db-backup")).toBe(false);
  });
});

describe("across waves", () => {
  const cron = object("batch/v1", "CronJob", "web", {
    spec: { jobTemplate: { spec: job("web", reading("db")).spec } },
  });

  test.each([
    ["the reference is optional", deployment("web", reading("db", undefined, true)), []],
    ["the need is met", deployment("web", reading("db")), [secret("db")]],
    ["a CronJob has the need", cron, []],
    ["there are no replicas", deployment("web", reading("db"), { replicas: 0 }), []],
    ["the wait is skipped", annotated({ "pulumi.com/skipAwait": "true" }, deployment("web", reading("db"))), []],
  ])("nothing moves when %s", (_, workload, live) => {
    expect(planOf([workload, inWave(1, secret("db"))], { live, strictOrder: true }).moves).toEqual([]);
  });

  test("an account brings its bindings and their roles to a hook", () => {
    const rights = grant("migrator", { kind: "ServiceAccount", name: "migrator" }, []);
    const plan = planOf([
      hook("PreSync", job("migrate", { serviceAccountName: "migrator" })),
      account("migrator"),
      ...rights,
    ]);
    expect(movesOf(plan)).toEqual([
      "Role/migrator to PreSync",
      "RoleBinding/migrator to PreSync",
      "ServiceAccount/migrator to PreSync",
    ]);
  });

  test("a prerequisite moves with its own, once, to its first user", () => {
    const uses = mounting({ persistentVolumeClaim: { claimName: "data" } });
    const late = [inWave(5, claim("data", "fast")), inWave(6, make.storageClass("fast"))];
    const plan = planOf([inWave(3, deployment("b", uses)), inWave(1, deployment("a", uses)), ...late]);
    expect(movesOf(plan)).toEqual(["PersistentVolumeClaim/data to wave 1", "StorageClass/fast to wave 1"]);
  });

  test("a rerun accepts a Secret's maker that the first run moved up", () => {
    expect(planOf([deployment("web", reading("db")), inWave(1, certificate)], { live: [certificate] }).moves).toEqual(
      [],
    );
  });

  test("a claim brings the volume of its class", () => {
    const volume = object("v1", "PersistentVolume", "disk", { spec: { storageClassName: "manual" } });
    expect(movesOf(planOf([claim("data", "manual"), inWave(1, volume)]))).toEqual(["PersistentVolume/disk to wave 0"]);
  });

  test("namespaces and CRDs move up even in strict order", () => {
    const early = inWave(-1, make.withMetadata({ namespace: "other" }, make.widget("example.com", "one")));
    const plan = planOf([early, make.widgetDefinition("example.com"), make.namespace("other")], { strictOrder: true });
    expect(stageOf(plan, "Namespace/other")).toBe("wave -1");
    expect(plan.steps.find(({ ref }) => ref?.kind === "Widget").after).toContainEqual(
      expect.objectContaining({ until: "ready" }),
    );
  });

  const newKey = [deployment("web", reading("db", "token")), inWave(1, secret("db", { token: "x" }))];
  const snapshot = object("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "nightly");
  const restored = object("v1", "PersistentVolumeClaim", "data", {
    spec: { dataSource: { apiGroup: "snapshot.storage.k8s.io", kind: "VolumeSnapshot", name: "nightly" } },
  });

  test.each([
    ["strict order forbids the move", newKey, { strictOrder: true }, /Strict order[\s\S]*sync-wave: "0" on Secret\/db/],
    [
      "a live object would be updated early",
      newKey,
      { live: [secret("db", { old: "x" })] },
      /never updates an object ahead/,
    ],
    ["what is needed is not passive", [restored, inWave(1, snapshot)], {}, /VolumeSnapshot\/nightly is not one/],
  ])("the plan is refused when %s", (_, objects, options, message) => {
    expect(() => planOf(objects, options)).toThrow(
      expect.objectContaining({ code: "refused", message: expect.stringMatching(message) }),
    );
  });
});

test("pruning follows the settled revision and precedes PostSync, last wave first and holders last", () => {
  const leaver = (kind, wave) => ({ ref: makeRef(kind, "x", kind === "Namespace" ? undefined : "shop"), wave });
  const pruneCandidates = [
    leaver("Namespace", 9),
    leaver("ConfigMap", 0),
    leaver("apps/Deployment", 0),
    leaver("example.com/Widget", 0),
    leaver("Service", 1),
    leaver("Secret", 1),
  ];
  const plan = planOf([deployment("web"), hook("PostSync", job("smoke"))], { pruneCandidates });
  const order = plan.steps.flatMap(({ ref }) => (ref ? formatRef(ref) : []));
  expect(order).toEqual([
    "Deployment/web",
    "Service/x",
    "Widget/x",
    "Deployment/x",
    "ConfigMap/x",
    "Secret/x",
    "Namespace/x",
    "Job/smoke",
  ]);
  expect(plan.steps[1].after).toEqual([{ on: plan.steps[0].id, until: "settled" }]);
  expect(waitsFor(plan, "Job/smoke", "Namespace/x")).toBe(true);
});

describe("hazards", () => {
  test.each([
    [
      [deployment("web", reading("db"))],
      [],
      ["Deployment/web reads Secret/db, which is neither declared nor in the cluster."],
    ],
    [
      [deployment("web", reading("db", "token")), secret("db")],
      [],
      ["Deployment/web reads Secret/db, which has no key token."],
    ],
    [[deployment("web", reading("db"))], [secret("db")], []],
    [[deployment("web", reading("db", "token")), secret("db")], [secret("db", { token: "another's" })], []],
    [[deployment("web", reading("db", undefined, true))], [], []],
    [[deployment("web", { serviceAccountName: "default" })], [], []],
    [[make.widget("example.com", "one")], [], [expect.stringContaining("does not serve example.com/v1 Widget")]],
  ])("case %#", (objects, live, expected) => {
    expect(planOf(objects, { live }).hazards.map(({ message }) => message)).toEqual(expected);
  });

  test("with no cluster, what cannot be checked is an assumption", () => {
    const manifests = [deployment("web", reading("db")), make.widget("example.com", "one")].map((each) => ({
      object: each,
      origin: { file: "a" },
    }));
    const plan = planOffline({ name: "shop", manifests });
    expect(plan.hazards).toEqual([]);
    expect(plan.assumptions).toEqual(
      expect.arrayContaining(["Secret/db exists.", expect.stringContaining("example.com/v1 Widget")]),
    );
  });
});

test("a key that leaves a manifest while a workload reads it is a hazard", () => {
  const [{ object: stored }] = declared([secret("db", { token: "x" })]);
  const live = make.withMetadata(
    { managedFields: [{ manager: "fairlead", fieldsV1: { "f:data": { "f:token": {} } } }] },
    stored,
  );
  const objects = declared([deployment("web", reading("db", "token")), secret("db")]);
  const plan = planSync({
    app: APP,
    declared: objects,
    view: createView([live]),
    pruneCandidates: [],
    strictOrder: false,
  });
  expect(plan.hazards).toMatchObject([{ message: expect.stringContaining("has no key token") }]);
});
