import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { withAnnotations } from "../src/core/app.ts";
import type { KubeObject } from "../src/core/object.ts";
import { connect, manifestsOf } from "../src/index.ts";
import { generated, type Input, written } from "./input.ts";
import type { Results } from "./report.ts";
import { type Server, startServer } from "./server.ts";
import { CLI, FAIRLEAD, syncCommand, type Tool, timed } from "./tools.ts";

/** Makes the objects' namespace, and writes them out for the tools. */
type Lay = (objects: readonly KubeObject[], namespace: string) => Promise<Input>;

/** No measurement inherits another's objects, or the controllers' work on them. */
export async function onFreshServer(
  roundTrip: number,
  work: (server: Server, lay: Lay) => Promise<void>,
): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "fairlead-bench-"));
  const server = await startServer(folder, roundTrip);
  try {
    await work(server, async (objects, namespace) => {
      await server.admin.applyAll([{ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } }]);
      return written(objects, namespace, folder);
    });
  } finally {
    await server.stop();
    await rm(folder, { recursive: true, force: true });
  }
}

export interface Race {
  readonly title: string;
  readonly namespace: string;
  readonly objects: readonly KubeObject[];
  /** The same with one change, for Fairlead alone. */
  readonly edited?: readonly KubeObject[];
  readonly roundTrip: number;
}

export function race(
  { title, namespace, objects, edited, roundTrip }: Race,
  tool: Tool,
  results: Results,
): Promise<void> {
  return onFreshServer(roundTrip, async (server, lay) => {
    const input = await lay(objects, namespace);
    for (const step of ["install", "unchanged"])
      results.add(`${title} / ${tool.name} / ${step}`, await tool.deploy(server, input));
    if (edited && tool === FAIRLEAD)
      results.add(`${title} / Fairlead / one changed`, await tool.deploy(server, await lay(edited, namespace)));
  });
}

export function interruption(results: Results): Promise<void> {
  return onFreshServer(0, async ({ kubeconfig }, lay) => {
    const command = syncCommand(await lay(generated(10_000, "bench"), "bench"));
    // Once while it reads and plans, and once while it writes.
    for (const seconds of [0.5, 4]) {
      results.add(
        `10,000 objects / Fairlead / Ctrl-C at ${seconds} s`,
        await timed(command, { KUBECONFIG: kubeconfig }, { interruptAfter: seconds * 1000 }),
      );
    }
  });
}

export function crowd(runs: number, results: Results): Promise<void> {
  return onFreshServer(0, async (server, lay) => {
    for (const [where, others] of [
      ["alone", 0],
      ["among 10,000", 10_000],
    ] as const) {
      const namespace = `among-${others}`;
      await lay([], namespace);
      await server.admin.applyAll(generated(others, namespace, { prefix: "other" }));
      // The smaller is read by name, and the larger by label.
      for (const size of Array.from({ length: runs }, () => [40, 100]).flat()) {
        const input = await lay(generated(size, namespace), namespace);
        for (const step of ["install", "unchanged"])
          results.add(`${size} objects ${where} / Fairlead / ${step}`, await FAIRLEAD.deploy(server, input));
        await timed([process.execPath, CLI, "delete", "bench", "-n", namespace], { KUBECONFIG: server.kubeconfig });
      }
    }
  });
}

/**
 * From the answer that makes a wave of one ConfigMap ready to the answer to the next wave's write. That includes the
 * write itself, so it is an upper bound on Fairlead's own time.
 */
export function waves(results: Results): Promise<void> {
  return onFreshServer(0, async ({ kubeconfig }) => {
    const configMaps = generated(80, "default").filter(({ kind }) => kind === "ConfigMap");
    const manifests = manifestsOf(
      configMaps.map((object, wave) => withAnnotations(object, { "argocd.argoproj.io/sync-wave": String(wave) })),
    );
    const times: number[] = [];
    const client = await connect({ kubeconfig });
    await client
      .sync({ name: "bench", manifests, onEvent: ({ type }) => type === "object" && times.push(performance.now()) })
      .finally(client.close);
    const gaps = times.slice(1).map((time, index) => time - (times[index] ?? 0));
    results.add("20 waves / Fairlead / longest gap", { seconds: Math.max(...gaps) / 1000 });
  });
}

export async function startUp(results: Results): Promise<void> {
  for (let run = 0; run < 15; run++) {
    results.add("Start-up / Node / bare", await timed([process.execPath, "-e", ""]));
    for (const flag of ["--version", "--help"])
      results.add(`Start-up / Fairlead / ${flag}`, await timed([process.execPath, CLI, flag]));
  }
}
