// docs/reference/speed.md gives the method and the flags.
import { writeFile } from "node:fs/promises";
import { parseArgs } from "node:util";
import { findProgram } from "../test/support/programs.ts";
import { measureFirstWrite } from "./first-write.ts";
import { measureCharts } from "./fleet/charts.ts";
import { measureDestinations } from "./fleet/destinations.ts";
import { plotFleet } from "./fleet/plot.ts";
import { measureReplicas } from "./fleet/replicas.ts";
import { measureFleets, measureHugeFleet } from "./fleet/sizes.ts";
import { measureSoak } from "./fleet/soak.ts";
import { generated, real } from "./input.ts";
import { racePreview } from "./preview.ts";
import { raceRelease } from "./release.ts";
import { chart, Results } from "./report.ts";
import { chain } from "./rollout.ts";
import { crowd, interruption, type Race, race, startUp, waves } from "./scenarios.ts";
import { THOUSAND, targets } from "./targets.ts";
import { FAIRLEAD, FLOOR, peers, type Tool } from "./tools.ts";
import { measureViewers } from "./viewers/viewers.ts";

const { values } = parseArgs({
  options: {
    runs: { type: "string", default: "3" },
    only: {
      type: "string",
      default:
        "thousand,distant,large,crowd,waves,start,writes,real,release,fleet,charts,destinations,replicas,chain,preview,viewers",
    },
    "no-peers": { type: "boolean" },
    real: { type: "string" },
    "real-namespace": { type: "string", default: "bench" },
    release: { type: "string", default: "bench/database" },
    helm: { type: "string" },
    chart: { type: "string" },
    "fleet-chart": { type: "string" },
    results: { type: "string" },
    scale: { type: "string", default: "1" },
    rest: { type: "string", default: "150" },
    soak: { type: "string", default: "60" },
  },
});
const runs = Number(values.runs);
if (!Number.isInteger(runs) || runs < 1) throw new Error("--runs must be a whole number, 1 or more.");
const [scale, restSeconds, soakMinutes] = [Number(values.scale), Number(values.rest), Number(values.soak)];
if (!(scale > 0 && scale <= 1)) throw new Error("--scale must be a fraction above 0, and at most 1.");
if (!(restSeconds >= 0)) throw new Error("--rest must be a number of seconds, 0 or more.");
if (!(soakMinutes >= 1)) throw new Error("--soak must be a number of minutes, 1 or more.");
const names = values.only === "none" ? [] : values.only.split(",");
const results = new Results();
if (values.results) await results.load(values.results);
const rivals = values["no-peers"] ? [] : await peers();

/** Tools take turns, so that a slow minute of the machine falls on them all. A distant peer takes minutes, and runs once. */
async function compete(given: Race, tools: readonly Tool[] = [FLOOR, FAIRLEAD, ...rivals]): Promise<void> {
  for (let run = 0; run < runs; run++) {
    for (const tool of tools)
      if (run === 0 || given.roundTrip === 0 || !rivals.includes(tool)) await race(given, tool, results);
  }
}

function ofSize(title: string, count: number, roundTrip: number): Race {
  return {
    title,
    roundTrip,
    namespace: "bench",
    objects: generated(count, "bench"),
    edited: generated(count, "bench", { edit: "!" }),
  };
}

const PARTS: Readonly<Record<string, () => Promise<void>>> = {
  thousand: () => compete(ofSize(THOUSAND, 1000, 0)),
  distant: () => compete(ofSize(`${THOUSAND}, 30 ms`, 1000, 30)),
  large: () => compete(ofSize("10,000 objects", 10_000, 0), [FAIRLEAD]).then(() => interruption(results)),
  crowd: () => crowd(runs, results),
  waves: () => waves(results),
  start: () => startUp(results),
  writes: () => measureFirstWrite(results, { runs, real: values.real, realNamespace: values["real-namespace"] }),
  // A run takes about a second, and varies more than the long ones.
  release: async () =>
    raceRelease({ chart: values.release, helm: values.helm ?? (await findProgram("helm")), runs: runs * 5 }, results),
  // Only the largest fleet that is run is watched at rest.
  fleet: () => measureFleets({ scale, restSeconds: names.includes("huge") ? 0 : restSeconds }, results),
  huge: () => measureHugeFleet({ scale, restSeconds }, results),
  charts: async () => measureCharts(values.helm ?? (await findProgram("helm")), scale, results),
  destinations: () => measureDestinations(scale, results),
  replicas: () => measureReplicas(scale, results),
  soak: () => measureSoak(soakMinutes, scale, results),
  chain: () => chain(results),
  preview: async () => racePreview(values.helm ?? (await findProgram("helm")), runs, results),
  viewers: () => measureViewers(scale, results),
  real: async () => {
    if (!values.real) return void process.stderr.write("No real input is measured, as --real names none.\n");
    const namespace = values["real-namespace"];
    const objects = await real(values.real, namespace);
    await compete({ title: "Real", namespace, objects, roundTrip: 0 });
    await compete({ title: "Real, 30 ms", namespace, objects, roundTrip: 30 });
  },
};

const chosen = names.map((name) => {
  const part = PARTS[name];
  if (!part) throw new Error(`--only takes none, or some of ${Object.keys(PARTS).join(", ")}, and not ${name}.`);
  return { name, part };
});
try {
  for (const { name, part } of chosen) {
    results.begin(name);
    await part().finally(() => values.results && results.save(values.results));
  }
} finally {
  process.stdout.write(`${results.table()}\n${targets(results)}`);
}
if (values.chart) await writeFile(values.chart, chart(results, THOUSAND, ["install", "unchanged"]));
if (values["fleet-chart"]) await writeFile(values["fleet-chart"], plotFleet(results));
