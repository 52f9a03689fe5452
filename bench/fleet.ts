import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { IN_CLUSTER } from "../src/argo/api/names.ts";
import { CRDS } from "../src/controller/install/crds.ts";
import { getList, getText } from "../src/core/json.ts";
import type { KubeObject } from "../src/core/object.ts";
import { createRepository } from "../test/support/git.ts";
import { generated } from "./input.ts";
import type { Results } from "./report.ts";
import { onFreshServer } from "./scenarios.ts";
import type { Server } from "./server.ts";
import { FLEET } from "./targets.ts";
import { CLI, peakOf } from "./tools.ts";

const NAMESPACES = 50;
/** Longer than the interval at which repositories are polled. */
const REST = 150_000;
const PATIENCE = 1_200_000;
const APPLICATIONS = "/apis/argoproj.io/v1alpha1/namespaces/fairlead/applications";

export const namespaceOf = (index: number): string => `team-${index % NAMESPACES}`;
export const objectsOf = (index: number, edit = ""): KubeObject[] =>
  generated(10, namespaceOf(index), { prefix: `app-${index}`, edit });

export function applicationOf(index: number, repoURL: string): KubeObject {
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Application",
    metadata: { name: `app-${index}`, namespace: "fairlead" },
    spec: {
      project: "default",
      source: { repoURL, path: `app-${index}`, targetRevision: "main" },
      destination: { server: IN_CLUSTER, namespace: namespaceOf(index) },
      syncPolicy: { automated: { prune: true, selfHeal: true } },
    },
  };
}

/** It wins over the counted user's own schema by its name, so what is counted is all but these. */
export const UNCOUNTED: KubeObject = {
  apiVersion: "flowcontrol.apiserver.k8s.io/v1",
  kind: "FlowSchema",
  metadata: { name: "aside" },
  spec: {
    matchingPrecedence: 2,
    priorityLevelConfiguration: { name: "exempt" },
    rules: [
      {
        subjects: [{ kind: "ServiceAccount", serviceAccount: { name: "bench", namespace: "default" } }],
        resourceRules: [
          { verbs: ["watch"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true },
          { verbs: ["update", "patch"], apiGroups: ["coordination.k8s.io"], resources: ["leases"], namespaces: ["*"] },
        ],
      },
    ],
  },
};

export async function until(isDone: () => boolean | Promise<boolean>, every: number): Promise<void> {
  const deadline = performance.now() + PATIENCE;
  while (!(await isDone())) {
    if (performance.now() > deadline) throw new Error("The controller did not get there.");
    await sleep(every);
  }
}

async function areSettled({ admin }: Server, revision: string): Promise<boolean> {
  const wanted = [revision, "Synced", "Healthy", "Succeeded"].join();
  const paths = ["sync.revision", "sync.status", "health.status", "operationState.phase"];
  return getList(JSON.parse(await admin.send("GET", APPLICATIONS)), "items").every(
    (each) => paths.map((path) => getText(each, "status", ...path.split("."))).join() === wanted,
  );
}

interface Replica {
  readonly pid: number | undefined;
  /** How many syncs it has logged as succeeded. */
  successes(): number;
  stop(): Promise<void>;
}

export function startReplica({ kubeconfig }: Server, flags: readonly string[] = []): Replica {
  const child = spawn(process.execPath, [CLI, "controller", "--allow-local-repos", ...flags], {
    env: { ...process.env, KUBECONFIG: kubeconfig },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "exit");
  let successes = 0;
  createInterface(child.stderr).on("line", (line) => {
    if (line.includes(" succeeded.")) successes++;
    if (!line.includes('"level":"info"')) process.stderr.write(`${line}\n`);
  });
  const stop = async (): Promise<void> => {
    child.kill("SIGTERM");
    await exited;
  };
  return { pid: child.pid, successes: () => successes, stop };
}

async function heal({ admin }: Server): Promise<void> {
  const path = `/api/v1/namespaces/${namespaceOf(0)}/configmaps/app-0-0`;
  await admin.send("PATCH", path, { data: { value: "drifted" } }, "application/merge-patch+json");
  await until(async () => !(await admin.send("GET", path)).includes("drifted"), 20);
}

/** One replica, and Applications of ten objects each, which are folders of one repository. */
export function fleet(count: number, results: Results): Promise<void> {
  return onFreshServer(0, async (server) => {
    const indexes = Array.from({ length: count }, (_, index) => index);
    const repository = await createRepository();
    const commit = await repository.commit(
      Object.fromEntries(indexes.map((index) => [`app-${index}/all.yaml`, objectsOf(index)])),
    );
    const names = new Set(["fairlead", ...indexes.map(namespaceOf)]);
    const namespaces = [...names].map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } }));
    await server.admin.applyAll([...CRDS, UNCOUNTED, ...namespaces]);
    await sleep(3000);
    await server.admin.applyAll(indexes.map((index) => applicationOf(index, repository.url)));

    const replica = startReplica(server);
    const measure = async (step: string, work: () => Promise<unknown>): Promise<void> => {
      const [before, from] = [await server.requests(), performance.now()];
      await work();
      const seconds = (performance.now() - from) / 1000;
      const requests = (await server.requests()) - before;
      results.add(`${FLEET} / Fairlead / ${step}`, { seconds, requests, megabytes: await peakOf(replica.pid) });
    };
    try {
      await measure("converge", async () => {
        await until(() => replica.successes() >= count, 100);
        await until(() => areSettled(server, commit), 1000);
      });
      // The last Events are still on their way.
      await sleep(10_000);
      await measure("rest", () => sleep(REST));
      await measure("heal", () => heal(server));
    } finally {
      await replica.stop();
      await repository.remove();
    }
  });
}
