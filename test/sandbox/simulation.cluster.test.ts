import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, describe, expect, inject, it, vi } from "vitest";
import { toApiVersion } from "../../src/core/identity.ts";
import { getIn, getText } from "../../src/core/json.ts";
import type { Cluster, Endpoint } from "../../src/kube/cluster.ts";
import { connect } from "../../src/kube/connect.ts";
import * as apis from "../../src/kube/endpoints.ts";

const { CLAIMS, EVENTS, INGRESS_CLASSES, INGRESSES, NAMESPACES, PODS, SERVICES, STORAGE_CLASSES, VOLUMES } = apis;
const JOBS = { group: "batch", version: "v1", kind: "Job", plural: "jobs" };
const DEPLOYMENTS = { group: "apps", version: "v1", kind: "Deployment", plural: "deployments" };
const CLUSTER_WIDE = [NAMESPACES, STORAGE_CLASSES, INGRESS_CLASSES, VOLUMES];

const namespace = `sandbox-${randomUUID().slice(0, 8)}`;
let cluster: Cluster;
const made: { api: Endpoint; name: string }[] = [];

const address = (api: Endpoint, name: string) =>
  CLUSTER_WIDE.includes(api) ? { api, name } : { api, namespace, name };
const get = (api: Endpoint, name: string) => cluster.get(address(api, name));
const eventually = <T>(check: () => Promise<T>) => vi.waitFor(check, { timeout: 60_000, interval: 100 });
const comesTo = (api: Endpoint, name: string, shape: object) =>
  eventually(async () => expect(await get(api, name)).toMatchObject(shape));
const goes = (api: Endpoint, name: string) => eventually(async () => expect(await get(api, name)).toBeUndefined());

async function apply(api: Endpoint, name: string, fields: object = {}): Promise<void> {
  const { api: _, ...metadata } = address(api, name);
  await cluster.apply(api, { apiVersion: toApiVersion(api), kind: api.kind, metadata, ...fields });
  if (CLUSTER_WIDE.includes(api)) made.push({ api, name });
}

function eventAbout(name: string, reason: string, count = 1) {
  return eventually(async () => {
    const { items } = await cluster.list({
      api: EVENTS,
      namespace,
      fieldSelector: `involvedObject.name=${name},reason=${reason}`,
    });
    expect(items[0]?.count).toBeGreaterThanOrEqual(count);
    return items;
  });
}

const podSpec = (tag: string, fields: object = {}) => ({
  containers: [{ name: "main", image: `sandbox.invalid/web:${tag}`, ...fields }],
});
const waiting = (reason: string) => ({ status: { containerStatuses: [{ state: { waiting: { reason } } }] } });
const claimSpec = (storage: string, storageClassName?: string) => ({
  spec: { accessModes: ["ReadWriteOnce"], storageClassName, resources: { requests: { storage } } },
});

beforeAll(async () => {
  cluster = await connect({ kubeconfig: inject("kubeconfig") });
  await apply(NAMESPACES, namespace);
  await comesTo({ group: "", version: "v1", kind: "ServiceAccount", plural: "serviceaccounts" }, "default", {});
});

afterAll(async () => {
  await Promise.all(made.map((object) => cluster.delete(object)));
  cluster.close();
});

describe.concurrent("the node", () => {
  it("rolls a Deployment out, and lets the old pods go", async () => {
    const labels = { app: "web" };
    for (const [index, tag] of ["v1", "v2"].entries()) {
      const template = { metadata: { labels }, spec: podSpec(tag) };
      await apply(DEPLOYMENTS, "web", { spec: { replicas: 2, selector: { matchLabels: labels }, template } });
      await comesTo(DEPLOYMENTS, "web", {
        status: { observedGeneration: index + 1, updatedReplicas: 2, readyReplicas: 2 },
      });
    }
    const running = { status: { containerStatuses: [{ image: "sandbox.invalid/web:v2" }] } };
    const pods = { api: PODS, namespace, labelSelector: "app=web" };
    await eventually(async () => expect((await cluster.list(pods)).items).toMatchObject([running, running]));
  });

  it.each([
    ["v1", { succeeded: 1 }],
    ["crash", { failed: 1 }],
    ["noexec", { failed: 1 }],
  ])("ends a Job of %s with a sidecar", async (tag, status) => {
    const initContainers = [{ name: "proxy", image: "proxy", restartPolicy: "Always" }];
    const template = { spec: { ...podSpec(tag), initContainers, restartPolicy: "Never" } };
    await apply(JOBS, `job-${tag}`, { spec: { backoffLimit: 0, template } });
    await comesTo(JOBS, `job-${tag}`, { status });
  });

  it("counts repeats in one event, and serves a crashed container's log", async () => {
    await apply(PODS, "crash", { spec: podSpec("crash") });
    expect(await eventAbout("crash", "BackOff", 2)).toMatchObject([
      { type: "Warning", source: { component: "kubelet" }, involvedObject: { fieldPath: "spec.containers{main}" } },
    ]);
    const log = await eventually(() =>
      cluster.readLogs(namespace, "crash", { container: "main", previous: true, tailLines: 1 }),
    );
    expect(log.trim()).toBe("[simulated] fatal: exiting with status 1");
  });

  it("starts a pod once its Secret exists, and clears the old reason", async () => {
    await apply(PODS, "needy", { spec: podSpec("v1", { envFrom: [{ secretRef: { name: "db" } }] }) });
    await comesTo(PODS, "needy", waiting("CreateContainerConfigError"));
    await apply(apis.SECRETS, "db");
    await comesTo(PODS, "needy", { status: { phase: "Running" } });
    const pod = await get(PODS, "needy");
    expect(JSON.stringify(getIn(pod, "status"))).not.toMatch(/ContainersNotReady|podIP/);
  });

  it("has no room for a thousand CPUs", async () => {
    await apply(PODS, "huge", { spec: podSpec("v1", { resources: { requests: { cpu: "1000" } } }) });
    await comesTo(PODS, "huge", { status: { conditions: [{ message: expect.stringContaining("Insufficient cpu") }] } });
  });
});

describe.concurrent("the provisioner", () => {
  it("binds a standard claim for its first consumer, grows it and reclaims it", async () => {
    await apply(CLAIMS, "data", claimSpec("1Gi", "standard"));
    await eventAbout("data", "WaitForFirstConsumer");
    const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data" } }];
    await apply(PODS, "consumer", { spec: { ...podSpec("v1"), volumes } });
    await comesTo(PODS, "consumer", { status: { phase: "Running" } });
    await comesTo(CLAIMS, "data", { status: { phase: "Bound" } });

    await apply(CLAIMS, "data", claimSpec("2Gi", "standard"));
    await comesTo(CLAIMS, "data", { status: { capacity: { storage: "2Gi" } } });

    const volume = getText(await get(CLAIMS, "data"), "spec", "volumeName") ?? "";
    await Promise.all([cluster.delete(address(PODS, "consumer")), cluster.delete(address(CLAIMS, "data"))]);
    await goes(VOLUMES, volume);
  });

  it.each([
    ["legacy", "kubernetes.io/aws-ebs", "ProvisioningSucceeded", "Bound"],
    ["failing", "sandbox.invalid/failing", "ProvisioningFailed", "Pending"],
    ["absent", "absent.example/disk", "ExternalProvisioning", "Pending"],
  ])("answers the %s class, %s, with %s", async (name, provisioner, reason, phase) => {
    await apply(STORAGE_CLASSES, `${namespace}-${name}`, { provisioner });
    await apply(CLAIMS, name, claimSpec("1Gi", `${namespace}-${name}`));
    await eventAbout(name, reason);
    await comesTo(CLAIMS, name, { status: { phase } });
  });
});

describe.concurrent("the load balancer", () => {
  const addressed = { status: { loadBalancer: { ingress: [{ ip: "127.78.0.1" }] } } };
  const service = (loadBalancerClass?: string) => ({
    spec: { type: "LoadBalancer", loadBalancerClass, ports: [{ port: 80 }] },
  });
  const ingress = (ingressClassName: string) => ({
    spec: { ingressClassName, defaultBackend: { service: { name: "web", port: { number: 80 } } } },
  });

  it("gives a Service an address, unless its class is absent or failing", async () => {
    await apply(SERVICES, "lb-absent", service("absent.example/lb"));
    await apply(SERVICES, "lb-failing", service("sandbox.invalid/failing"));
    await apply(SERVICES, "lb", service());
    await comesTo(SERVICES, "lb", addressed);
    await eventAbout("lb-failing", "SyncLoadBalancerFailed", 2);
    for (const name of ["lb-absent", "lb-failing"])
      expect(getIn(await get(SERVICES, name), "status", "loadBalancer")).toEqual({});
  });

  it("judges an Ingress by its class's controller", async () => {
    await apply(INGRESS_CLASSES, namespace, { spec: { controller: "sandbox.invalid/failing" } });
    await apply(INGRESSES, "door-failing", ingress(namespace));
    await apply(INGRESSES, "door", ingress(`${namespace}-undeclared`));
    await comesTo(INGRESSES, "door", addressed);
    expect(await eventAbout("door-failing", "Sync")).toMatchObject([{ type: "Warning" }]);
  });
});
