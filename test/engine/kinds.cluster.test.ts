import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, inject } from "vitest";
import { parseManifests } from "../../src/index.ts";
import { actionsOf, eventually, test } from "../support/app.ts";
import {
  account,
  annotated,
  configMap,
  deployment,
  grant,
  lease,
  object,
  rules,
  secret,
  withMetadata,
} from "../support/objects.ts";

const base64 = (text: string) => Buffer.from(text).toString("base64");
const edited = (target) => annotated({ "example.com/edited": "yes" }, target);

async function kubectl(args: string[], input = "") {
  const flags = ["--kubeconfig", inject("kubeconfig"), "--cache-dir="];
  const running = promisify(execFile)(join(inject("binaries"), "kubectl"), [...flags, ...args]);
  running.child.stdin?.on("error", () => {}).end(input);
  return (await running).stdout;
}

describe.concurrent("a declared Lease", () => {
  const HELD = { holderIdentity: "web-1", leaseDurationSeconds: 40, renewTime: "2030-01-01T00:00:00.000000Z" };

  test("is created with every declared field", async ({ app }) => {
    await app.sync([lease("leader", HELD)]);
    expect((await app.get("Lease/leader")).spec).toEqual(HELD);
  });

  test("keeps its holder through an unchanged sync", async ({ app }) => {
    await app.sync([lease("leader")]);
    const taken = await app.patch("Lease/leader", { spec: HELD });
    expect(actionsOf(await app.sync([lease("leader")]))).toEqual({ "Lease/leader": "unchanged" });
    expect(await app.get("Lease/leader")).toEqual(taken);
  });

  test("keeps its holder when a changed manifest declares another", async ({ app }) => {
    await app.sync([lease("leader", { holderIdentity: "nobody" })]);
    await app.patch("Lease/leader", { spec: HELD });
    await app.sync([edited(lease("leader", { holderIdentity: "someone", leaseDurationSeconds: 5 }))]);
    expect(await app.get("Lease/leader")).toMatchObject(edited(lease("leader", HELD)));
  });

  test("keeps a holder that takes it between the sync's read and its write", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    await app.sync([lease("leader", { holderIdentity: "" })]);
    proxy.intercept(async ({ method, path, query }) => {
      if (method !== "PATCH" || !path.endsWith("/leader") || query.has("dryRun")) return;
      proxy.intercept(undefined);
      await app.patch("Lease/leader", { spec: HELD });
    });
    await app.sync([edited(lease("leader", { holderIdentity: "" }))], { client });
    expect(await app.get("Lease/leader")).toMatchObject(edited(lease("leader", HELD)));
  });

  test("can be taken by a workload that may update it and may create none", async ({ app }) => {
    const granted = rules(["update"], ["leases.coordination.k8s.io"], ["leader"]);
    await app.sync([
      lease("leader"),
      account("web"),
      ...grant("leader", { kind: "ServiceAccount", name: "web" }, granted),
      deployment("web", { serviceAccountName: "web" }),
    ]);
    const workload = `system:serviceaccount:${app.namespace}:web`;
    await app.authorized(workload, granted[0]);
    const token = (await kubectl(["create", "token", "web", "-n", app.namespace])).trim();
    const leases = `/apis/coordination.k8s.io/v1/namespaces/${app.namespace}/leases`;
    const send = (verb, path, body) =>
      kubectl([verb, "--token", token, "--raw", path, "-f", "-"], JSON.stringify(body));

    await expect(send("create", leases, lease("leader", HELD))).rejects.toThrow(`"${workload}" cannot create`);
    await send("replace", `${leases}/leader`, { ...(await app.get("Lease/leader")), spec: HELD });
    expect((await app.get("Lease/leader")).spec).toEqual(HELD);
  });
});

describe.concurrent("kinds that controllers usually make", () => {
  const endpoints = (port: number) =>
    object("v1", "Endpoints", "db", { subsets: [{ addresses: [{ ip: "192.0.2.1" }], ports: [{ port }] }] });
  const slice = (port: number) =>
    object("discovery.k8s.io/v1", "EndpointSlice", "cache", {
      addressType: "IPv4",
      endpoints: [{ addresses: ["192.0.2.2"] }],
      ports: [{ port }],
    });

  test.for([
    ["Endpoints/db", endpoints],
    ["EndpointSlice/cache", slice],
  ])("%s is created, updated and pruned", async ([id, withPort], { app }) => {
    for (const port of [80, 81]) {
      await app.sync([withPort(port)]);
      expect(await app.get(id)).toMatchObject(withPort(port));
    }
    await app.sync([configMap("other")], { prune: true });
    expect(await app.get(id)).toBeUndefined();
  });
});

describe.concurrent("an update", () => {
  const autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web", {
    spec: { maxReplicas: 5, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" } },
  });

  test.for(["declared", "live"])("leaves replicas to an autoscaler that is %s", async (where, { app }) => {
    const declared = where === "declared" ? [autoscaler] : [];
    await app.sync([deployment("web", {}, { replicas: 1 }), ...declared]);
    if (where === "live") await app.create(autoscaler);
    await app.patch("Deployment/web", { spec: { replicas: 3 } }, "scale");
    await app.sync([deployment("web", { tag: "v2" }, { replicas: 1 }), ...declared]);
    expect(await app.get("Deployment/web")).toMatchObject(deployment("web", { tag: "v2" }, { replicas: 3 }));
  });

  test("does not reset replicas that leave the manifest as an autoscaler joins it", async ({ app }) => {
    await app.sync([deployment("web", {}, { replicas: 3 })]);
    await app.sync([deployment("web"), autoscaler]);
    expect((await app.get("Deployment/web")).spec.replicas).toBe(3);
  });

  test("restores replicas where there is no autoscaler", async ({ app }) => {
    await app.sync([deployment("web", {}, { replicas: 1 })]);
    await app.patch("Deployment/web", { spec: { replicas: 3 } }, "scale");
    await app.sync([deployment("web", {}, { replicas: 1 })]);
    expect((await app.get("Deployment/web")).spec.replicas).toBe(1);
  });

  test("leaves an injected CA bundle in place of the declared placeholder", async ({ app }) => {
    // With no rules it is never called, so it cannot disturb other tests.
    const configuration = (ca: string, timeoutSeconds: number) => {
      const clientConfig = { service: { namespace: app.namespace, name: "none" }, caBundle: base64(ca) };
      const webhook = { name: app.group, clientConfig, timeoutSeconds, sideEffects: "None" };
      return object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", app.namespace, {
        webhooks: [{ ...webhook, admissionReviewVersions: ["v1"] }],
      });
    };
    const id = `ValidatingWebhookConfiguration/${app.namespace}`;
    await app.sync([configuration("\n", 5)]);
    await app.patch(id, { webhooks: configuration("injected", 5).webhooks });
    await app.sync([configuration("\n", 6)]);
    expect(await app.get(id)).toMatchObject(configuration("injected", 6));
  });

  test("never empties the rules of an aggregated role", async ({ app }) => {
    const role = (name: string, fields: object) => object("rbac.authorization.k8s.io/v1", "ClusterRole", name, fields);
    const labels = { [app.group]: "yes" };
    const whole = role(app.namespace, {
      aggregationRule: { clusterRoleSelectors: [{ matchLabels: labels }] },
      rules: [],
    });
    const granted = rules(["get"], ["pods"]);
    await app.create(withMetadata({ labels }, role(`${app.namespace}-part`, { rules: granted })));
    await app.sync([whole]);
    await eventually(async () => expect((await app.get(`ClusterRole/${app.namespace}`)).rules).toEqual(granted));

    // The controller would soon put them back, so only the request shows a lapse.
    const { proxy, client } = await app.proxied();
    await app.sync([edited(whole)], { client });
    const sent = proxy.requests.findLast(({ method, path }) => method === "PATCH" && path.includes("/clusterroles/"));
    expect(JSON.parse(sent.body)).toMatchObject({ metadata: edited(whole).metadata, rules: granted });
  });

  test("removes a stringData key that has left the manifest", async ({ app }) => {
    await app.sync([secret("db", { user: "shop", password: "old" })]);
    await app.sync([secret("db", { user: "shop" })]);
    expect((await app.get("Secret/db")).data).toEqual({ user: base64("shop") });
  });

  test("removes a field that has left the manifest, and keeps one that someone else added", async ({ app }) => {
    await app.sync([configMap("settings", { stays: "1", leaves: "2" })]);
    await app.patch("ConfigMap/settings", { data: { theirs: "3" } });
    await app.sync([configMap("settings", { stays: "1" })]);
    expect((await app.get("ConfigMap/settings")).data).toEqual({ stays: "1", theirs: "3" });
  });
});

test.concurrent("scalars reach the cluster as kubectl reads them", async ({ app }) => {
  const yaml = `
apiVersion: v1
kind: ConfigMap
metadata: { name: scalars }
immutable: yes
data:
  day: 2031-05-06
  time: 22:10:05
---
apiVersion: v1
kind: Pod
metadata: { name: scalars }
spec:
  enableServiceLinks: off
  terminationGracePeriodSeconds: 0x10
  containers: [{ name: main, image: sandbox.invalid/web:v1 }]
  volumes: [{ name: keys, configMap: { name: scalars, defaultMode: 0440 } }]
`;
  await app.sync([], { manifests: parseManifests(yaml, "scalars.yaml") });
  expect(await app.get("ConfigMap/scalars")).toMatchObject({
    immutable: true,
    data: { day: "2031-05-06", time: "22:10:05" },
  });
  const { spec } = await app.get("Pod/scalars");
  expect(spec).toMatchObject({ enableServiceLinks: false, terminationGracePeriodSeconds: 16 });
  expect(spec.volumes[0].configMap.defaultMode).toBe(0o440);
});
