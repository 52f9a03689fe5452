/** How soon after its start a tool has written the first of an app's objects, and the last. */
import { once } from "node:events";
import { groupBy } from "../src/core/collections.ts";
import { toKey, toKindKey, toRef } from "../src/core/identity.ts";
import type { KubeObject } from "../src/core/object.ts";
import type { Cluster, Endpoint, WatchEvent } from "../src/kube/cluster.ts";
import { connect } from "../src/kube/connect.ts";
import { generated, type Input, real } from "./input.ts";
import type { Results } from "./report.ts";
import { onFreshServer } from "./scenarios.ts";
import type { Server } from "./server.ts";
import { kubectlCommand, syncCommand, timed, toEnvironment } from "./tools.ts";

const COMMANDS: Readonly<Record<string, (input: Input, server: Server) => string[]>> = {
  Fairlead: syncCommand,
  kubectl: kubectlCommand,
};

/** Each step's share of the objects. Fairlead's last write may wait for pods, as a webhook's configuration does. */
const STEPS = { "first write": 0, "90% written": 0.9, "last write": 1 };

/** Starts a watch for each kind. `times` resolves with when each object was first seen, in that order. */
async function watchCreations(cluster: Cluster, objects: readonly KubeObject[], signal: AbortSignal) {
  const catalog = await cluster.readCatalog();
  // A kind that the input itself defines cannot be watched beforehand.
  const refs = objects.map(toRef).filter((ref) => catalog.find(ref));
  const awaited = new Set(refs.map(toKey));
  const apis = [...groupBy(refs, toKindKey).values()].flatMap(([ref]) => catalog.find(ref) ?? []);
  const seenAt: number[] = [];
  let finish: (times: readonly number[]) => void;
  const times = new Promise<readonly number[]>((resolve) => {
    finish = resolve;
  });
  const watchKind = (api: Endpoint) =>
    new Promise<void>((listed, failed) => {
      const follow = (event: WatchEvent): void => {
        if (event.type === "listed") listed();
        if (event.type !== "changed" || !awaited.delete(toKey(toRef(event.object)))) return;
        seenAt.push(performance.now());
        if (awaited.size === 0) finish(seenAt);
      };
      cluster.watch({ api }, follow, signal).catch(failed);
    });
  await Promise.all(apis.map(watchKind));
  return { times };
}

/** The seconds from a process's start to each object's creation. A watch tells, so that no tool is slowed by a proxy. */
async function timeWrites(server: Server, command: readonly string[], objects: readonly KubeObject[]) {
  const cluster = await connect({ kubeconfig: server.kubeconfig });
  const watching = new AbortController();
  try {
    const { times } = await watchCreations(cluster, objects, watching.signal);
    const startedAt = performance.now();
    await timed(command, toEnvironment(server));
    const late = once(AbortSignal.timeout(10_000), "abort").then(() => undefined);
    const seenAt = await Promise.race([times, late]);
    if (!seenAt) throw new Error(`${command.join(" ")} did not create every object.`);
    return seenAt.map((time) => (time - startedAt) / 1000);
  } finally {
    watching.abort();
    cluster.close();
  }
}

interface FirstWriteOptions {
  readonly runs: number;
  /** The path of real manifests. */
  readonly real?: string;
  readonly realNamespace: string;
}

/** Installs a small app, and the real one if there is one, with Fairlead and kubectl in turn. */
export async function measureFirstWrite(results: Results, options: FirstWriteOptions): Promise<void> {
  const { runs, real: path, realNamespace } = options;
  const inputs = [
    { title: "10 objects", namespace: "bench", objects: generated(10, "bench") },
    ...(path ? [{ title: "Real", namespace: realNamespace, objects: await real(path, realNamespace) }] : []),
  ];
  for (const { title, namespace, objects } of inputs) {
    for (let run = 0; run < runs; run++) {
      for (const [tool, toCommand] of Object.entries(COMMANDS)) {
        await onFreshServer(0, async (server, lay) => {
          const times = await timeWrites(server, toCommand(await lay(objects, namespace), server), objects);
          for (const [step, share] of Object.entries(STEPS)) {
            const seconds = times[Math.round(share * (times.length - 1))] ?? Number.NaN;
            results.add(`${title} / ${tool} / ${step}`, { seconds });
          }
        });
      }
    }
  }
}
