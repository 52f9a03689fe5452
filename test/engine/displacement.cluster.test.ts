/** What is pruned before its turn, and what no prune waits for. */

import { describe, expect } from "vitest";
import { withField } from "../../src/core/json.ts";
import { actionsOf, eventually, type TestApp, test } from "../support/app.ts";
import {
  annotated,
  claim,
  configMap,
  deployment,
  GATED,
  grant,
  hook,
  job,
  mounting,
  object,
  rules,
  task,
} from "../support/objects.ts";

const movesOf = (app: TestApp) => app.plan.moves.map(({ because }) => because);

describe.concurrent("a renamed object", () => {
  const service = (name: string, nodePort?: number) =>
    object("v1", "Service", name, { spec: { type: "NodePort", ports: [{ port: 80, nodePort }] } });

  test("gets the old Service's node port, but only with a prune", async ({ app }) => {
    await app.sync([configMap("settings"), service("edge")]);
    const [{ nodePort }] = (await app.get("Service/edge")).spec.ports;
    const renamed = [configMap("settings"), service("front", nodePort)];
    await expect(app.trySync(renamed)).rejects.toThrow(/nothing was written.*which Service\/edge holds/s);
    expect(actionsOf(await app.sync(renamed, { prune: true }))).toMatchObject({
      "Service/edge": "deleted",
      "Service/front": "created",
    });
    expect(movesOf(app)).toEqual([`Service/front needs the node port ${nodePort}`]);
  });

  test("that is invalid, or whose port a kept Service holds, costs no Service", async ({ app }) => {
    const kept = annotated({ "argocd.argoproj.io/sync-options": "Prune=false" }, service("kept"));
    await app.sync([service("edge"), kept]);
    const portOf = async (name: string) => (await app.get(`Service/${name}`)).spec.ports[0].nodePort;
    const invalid = async (name: string) =>
      withField(service(name, await portOf("edge")), ["spec", "ports", 0, "name"], "No Name");
    for (const name of ["front", "edge"]) {
      await expect(app.trySync([await invalid(name)], { prune: true, recreate: true })).rejects.toThrow(
        /nothing was written.*No Name/s,
      );
    }
    await expect(app.trySync([service("front", await portOf("kept"))], { prune: true })).rejects.toThrow(
      /which Service\/kept holds/,
    );
    expect(await app.list("Service")).toHaveLength(2);
  });

  test("gets a node port that a declared Service gives up", async ({ app }) => {
    await app.sync([service("edge")]);
    const [{ nodePort }] = (await app.get("Service/edge")).spec.ports;
    await app.sync([
      object("v1", "Service", "edge", { spec: { type: "ClusterIP", ports: [{ port: 80 }] } }),
      service("a-front", nodePort),
    ]);
    expect((await app.get("Service/a-front")).spec.ports).toMatchObject([{ nodePort }]);
  });

  test("gets the old DaemonSet's host port", async ({ app }) => {
    const ports = [{ containerPort: 80, hostPort: 19_731 }];
    const agent = (name: string, os: string) => ({
      ...deployment(name, { container: { ports }, nodeSelector: { "kubernetes.io/os": os } }),
      kind: "DaemonSet",
    });
    await app.sync([agent("old", "linux"), agent("elsewhere", "windows")]);
    await app.sync([agent("new", "linux")], { prune: true });
    expect(app.plan.moves).toMatchObject([
      { ref: { name: "old" }, because: "DaemonSet/new needs the host port 19731" },
    ]);
    await app.delete();
  });

  test("gets a claim that has one writer, and other prunes still wait for it", async ({ app }) => {
    const mounts = mounting({ persistentVolumeClaim: { claimName: "data" } });
    await app.sync([claim("data"), configMap("old"), deployment("old", mounts)]);
    const broken = [claim("data"), deployment("new", { ...mounts, tag: "missing" })];
    const result = await app.trySync(broken, { prune: true, grace: 100 });
    expect(actionsOf(result)).toMatchObject({ "Deployment/old": "deleted", "ConfigMap/old": "held" });
  });

  test("that needs nothing of the old one leaves it running until it runs itself", async ({ app }) => {
    await app.sync([deployment("old")]);
    const result = await app.trySync([deployment("new", { tag: "missing" })], { prune: true, grace: 100 });
    expect(actionsOf(result)["Deployment/old"]).toBe("held");
  });
});

test.concurrent("an autoscaler is pruned before the replicas that it held are set", async ({ app }) => {
  const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
  const spec = { minReplicas: 3, maxReplicas: 4, scaleTargetRef };
  await app.sync([deployment("web"), object("autoscaling/v2", "HorizontalPodAutoscaler", "web", { spec })]);
  await eventually(async () => expect((await app.get("Deployment/web")).spec.replicas).toBe(3));
  await app.sync([deployment("web", { tag: "v2" }, { replicas: 2 })], { prune: true });
  expect(movesOf(app)).toEqual(["Deployment/web needs control of its replicas"]);
  expect((await app.get("Deployment/web")).spec.replicas).toBe(2);
});

test.concurrent("a standby Job holds no prune, and still holds a PostSync hook", async ({ app }) => {
  const standby = job("restore", {}, { suspend: true });
  await app.sync([standby, configMap("one"), configMap("two")]);
  expect(actionsOf(await app.sync([standby, configMap("two")], { prune: true }))["ConfigMap/one"]).toBe("deleted");
  const result = await app.trySync([standby, hook("PostSync", task("smoke"))], { prune: true });
  expect([result.outcome, actionsOf(result)]).toMatchObject([
    "suspended",
    { "ConfigMap/two": "deleted", "Pod/smoke": "held" },
  ]);
});

test.concurrent("a prune leaves a running Job its rights", async ({ app }) => {
  const rights = grant("worker", { kind: "ServiceAccount", name: "default" }, rules(["get"], ["pods"]));
  await app.sync([configMap("settings"), ...rights]);
  await app.create(job("work", GATED));
  const prune = async () => actionsOf(await app.sync([configMap("settings")], { prune: true }));
  expect(await prune()).toMatchObject({ "Role/worker": "kept", "RoleBinding/worker": "kept" });
  await app.remove("Job/work");
  expect(await prune()).toMatchObject({ "Role/worker": "deleted", "RoleBinding/worker": "deleted" });
});
