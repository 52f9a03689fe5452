/** The first sync of chart apps, against the bare runs of Helm and the bare applies that it needs. */
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { loadAll } from "js-yaml";
import { withField } from "../../src/core/json.ts";
import { Limiter } from "../../src/core/limiter.ts";
import type { KubeObject } from "../../src/core/object.ts";
import { SECOND } from "../../src/core/units.ts";
import { createRepository, type Files } from "../../test/support/git.ts";
import type { Results } from "../report.ts";
import { buildApplication, formatName, formatNamespace, listIndexes, scaleCount } from "./apps.ts";
import { measureFirstSync, measureFloor } from "./first-sync.ts";
import { runWithReplicas, startReplica } from "./replica.ts";
import { createRecorder, type Recorder, runWithFleet } from "./setup.ts";
import { readCpuSeconds } from "./usage.ts";

export const CHART_APPS = "1,000 chart apps";
const CHART_FILES = ["Chart.yaml", "values.yaml", "templates/all.yaml.tpl"];

const formatValuesPath = (index: number): string => `apps/${formatName(index)}/values.yaml`;

/** The chart, and each app's values. They ask for no pods, which would measure the simulated node. */
async function buildFiles(indexes: readonly number[]): Promise<Files> {
  const files: Files = {};
  for (const name of CHART_FILES) files[`chart/${name}`] = await readFile(join("bench/service", name), "utf8");
  for (const index of indexes)
    files[formatValuesPath(index)] = { host: `${formatName(index)}.example.com`, replicas: 0 };
  return files;
}

/** Measures `helm template` of every app, two at a time and with no server running, and gives the objects. */
async function measureRenders(
  helm: string,
  indexes: readonly number[],
  files: Files,
  record: Recorder,
): Promise<KubeObject[]> {
  const repository = await createRepository();
  try {
    await repository.commit(files);
    const limit = new Limiter(2);
    const render = (index: number) => {
      const args = [
        "template",
        formatName(index),
        "chart",
        "-n",
        formatNamespace(index),
        "-f",
        formatValuesPath(index),
      ];
      return promisify(execFile)(helm, args, { cwd: repository.folder });
    };
    const [cpuSeconds, from] = [readCpuSeconds(process.pid), performance.now()];
    const outputs = await Promise.all(indexes.map((index) => limit.add(() => render(index))));
    const seconds = (performance.now() - from) / SECOND;
    record("template", { seconds, cpuSeconds: readCpuSeconds(process.pid) - cpuSeconds });
    return outputs.flatMap(({ stdout }, index) =>
      loadAll(stdout)
        .filter(Boolean)
        .map((object) => withField(object as KubeObject, ["metadata", "namespace"], formatNamespace(index))),
    );
  } finally {
    await repository.remove();
  }
}

export async function measureCharts(helm: string, scale: number, results: Results): Promise<void> {
  const indexes = listIndexes(scaleCount(1000, scale));
  const files = await buildFiles(indexes);
  const objects = await measureRenders(helm, indexes, files, createRecorder(results, CHART_APPS, "Helm"));
  await measureFloor(indexes, objects, createRecorder(results, CHART_APPS, "Floor"));
  await runWithFleet(indexes, files, async (fleet) => {
    const declare = (index: number): KubeObject =>
      buildApplication(index, fleet.repository.url, {
        source: { path: "chart", helm: { valueFiles: [`/${formatValuesPath(index)}`] } },
      });
    await fleet.server.admin.applyAll(indexes.map(declare));
    const replica = startReplica(fleet.server, { env: { PATH: [dirname(helm), process.env.PATH].join(delimiter) } });
    await runWithReplicas([replica], () => measureFirstSync(fleet, replica, createRecorder(results, CHART_APPS)));
  });
}
