import { afterAll, beforeAll, expect, inject, test } from "vitest";
import { type Sandbox, startSandbox } from "../../src/sandbox/index.ts";
import { startProxy } from "../support/proxy.ts";
import { CONFIG_MAPS, closedAfterTest, configMap, eventually, follow, newNamespace, open } from "./setup.ts";

// A restart or a dead API group would disturb every test on the shared sandbox.
let sandbox: Sandbox;
beforeAll(async () => {
  sandbox = await startSandbox({ binaries: inject("binaries"), admissionWebhooks: true });
});
afterAll(() => sandbox?.stop());

const absentService = { namespace: "default", name: "absent" };

test("a watch and a write outlast a restart of the API server", async () => {
  const cluster = await open(sandbox.kubeconfig);
  const namespace = await newNamespace(cluster);
  const { seen } = follow(cluster, namespace);
  await eventually(() => expect(seen).toContain("listed"));
  const restarted = sandbox.restartApiServer();
  const unretried = () => cluster.readLogs(namespace, "none", { container: "none", tailLines: 1 });
  await eventually(() => expect(unretried()).rejects.toMatchObject({ code: "unreachable" }));
  await cluster.apply(CONFIG_MAPS, configMap(namespace, "a"));
  await restarted;
  // Whether it can resume or must list again depends on what the new server has cached.
  await eventually(() => expect(seen.at(-1)).toMatch(/^(changed|listed) a$/));
  await cluster.delete({ api: CONFIG_MAPS, namespace, name: "a" });
  await eventually(() => expect(seen.at(-1)).toMatch(/^(deleted a|listed)$/));
});

test("a webhook that cannot be called is reported after one request", async () => {
  const proxy = closedAfterTest(await startProxy(sandbox.kubeconfig));
  const cluster = await open(proxy.kubeconfig);
  const [group, kind] = ["admissionregistration.k8s.io", "ValidatingWebhookConfiguration"];
  const webhook = {
    name: "absent.fairlead.test",
    clientConfig: { service: absentService },
    rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"], operations: ["CREATE"] }],
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "default" } },
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
  };
  await cluster.apply(
    { group, version: "v1", kind, plural: "validatingwebhookconfigurations" },
    { apiVersion: `${group}/v1`, kind, metadata: { name: "absent" }, webhooks: [webhook] },
  );
  const refusal = { status: 500, message: expect.stringContaining("failed calling webhook") };
  const write = () => cluster.apply(CONFIG_MAPS, configMap("default", "a"), { dryRun: true });
  await eventually(() => expect(write()).rejects.toMatchObject(refusal));
  expect(proxy.requests.filter(({ answer }) => answer?.status === 500)).toHaveLength(1);
});

test("a dead aggregated API breaks only its own group", async () => {
  const cluster = await open(sandbox.kubeconfig);
  const group = "dead.fairlead.test";
  await cluster.apply(
    { group: "apiregistration.k8s.io", version: "v1", kind: "APIService", plural: "apiservices" },
    {
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: `v1.${group}` },
      spec: { group, version: "v1", service: absentService, groupPriorityMinimum: 100, versionPriority: 100 },
    },
  );
  await eventually(async () => {
    const { unavailable } = await cluster.readCatalog({ refresh: true });
    expect([...unavailable]).toEqual([[group, `the service behind ${group}/v1 does not answer`]]);
  });
  expect((await cluster.readCatalog()).findByName("deploy")).toMatchObject({ kind: "Deployment" });
});
