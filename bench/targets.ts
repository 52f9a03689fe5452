import { CHART_APPS } from "./fleet/charts.ts";
import { ALL_HEALTHY, SOME_FAULTY } from "./fleet/destinations.ts";
import { formatReplica, REPLICATED } from "./fleet/replicas.ts";
import { formatFleet, SIZES } from "./fleet/sizes.ts";
import { computeGrowth, SOAK } from "./fleet/soak.ts";
import { PREVIEW } from "./preview.ts";
import { CHART } from "./release.ts";
import { markdown, type Results } from "./report.ts";
import { CHAIN } from "./rollout.ts";
import { VIEWED } from "./viewers/viewers.ts";

export const THOUSAND = "1,000 objects";

/** A target's name, what was measured, and the most that it may be. Without samples, the measure is not finite. */
type Target = [name: string, measured: number, limit: number];

/** The median sample of one of Fairlead's steps. A figure that it lacks is NaN. */
function getFigures(results: Results, title: string, step: string, tool = "Fairlead") {
  const { NaN: none } = Number;
  const {
    seconds = none,
    requests = none,
    megabytes = none,
    counts,
  } = results.median(`${title} / ${tool} / ${step}`) ?? {};
  return { seconds, requests, megabytes, getCount: (name: string): number => counts?.[name] ?? none };
}

function findPeak(results: Results, title: string): number {
  const keys = results.keys().filter((key) => key.startsWith(`${title} / Fairlead / `));
  return Math.max(...keys.map((key) => results.peak(key) ?? 0));
}

function listSizeTargets(results: Results, size: number): Target[] {
  const title = formatFleet(size);
  const get = (step: string, tool?: string) => getFigures(results, title, step, tool);
  const first = get("first sync");
  const apps = first.getCount("apps");
  // The touched app's own requests are those of the same commit in a fleet of one.
  const touched = getFigures(results, formatFleet(1), "commit, all apps").requests;
  const forUntouched = (get("commit, all apps").requests - touched) / (apps - 1);
  const targets: Target[] = [
    ["first sync ÷ floor", first.seconds / get("first sync", "Floor").seconds, 3],
    ["requests for each app", first.requests / apps, 25],
    ["seconds until a commit is live", get("commit").seconds, 0.5],
    ["requests for each app that a commit does not touch", Number(forUntouched.toFixed(2)), 1],
    ["seconds to heal", get("heal").seconds, 0.1],
    ["requests to heal", get("heal").requests, 10],
    ["requests at rest", get("rest").requests, 0],
    ["objects written by a restart", get("restart, all compared").getCount("object writes"), 0],
  ];
  return targets.map(([name, ...figures]) => [`${title}: ${name}`, ...figures]);
}

function listFleetTargets(results: Results): Target[] {
  const [large, huge] = [formatFleet(1000), formatFleet(10_000)];
  const time = (title: string, step = "first sync", tool?: string): number =>
    getFigures(results, title, step, tool).seconds;
  const bare = time(CHART_APPS, "template", "Helm") + time(CHART_APPS, "first sync", "Floor");
  return [
    ...SIZES.flatMap((size) => listSizeTargets(results, size)),
    [`${large}: peak MB`, findPeak(results, large), 250],
    [`${huge}: peak MB`, findPeak(results, huge), 1200],
    ["10,000 ÷ 1,000 Applications: first sync", time(huge) / time(large), 12],
    [`${huge}: restart until ready ÷ first sync`, time(huge, "restart, ready") / time(huge), 0.1],
    [`${huge}: restart until all are compared ÷ first sync`, time(huge, "restart, all compared") / time(huge), 0.1],
    [`${CHART_APPS}: first sync ÷ (Helm + floor)`, time(CHART_APPS) / bare, 1.3],
    ...["first sync", "commit", "heal"].map(
      (step): Target => [
        `${SOME_FAULTY} ÷ all healthy: ${step}`,
        time(SOME_FAULTY, step) / time(ALL_HEALTHY, step),
        1.2,
      ],
    ),
    ...listReplicaTargets(results),
    [`${SOAK}: memory in the last quarter ÷ the second`, computeGrowth(results), 1.05],
  ];
}

/** The largest share that one of three replicas has of a lone one's load. "About a third" is taken as 0.4 at most. */
function listReplicaTargets(results: Results): Target[] {
  const getLoad = (index: number, count: number) => {
    const get = (step: string) => getFigures(results, REPLICATED, step, formatReplica(index, count));
    const { requests, megabytes } = get("first sync");
    return { requests, "peak memory": megabytes, "peak memory above idle": megabytes - get("idle").megabytes };
  };
  return (["requests", "peak memory", "peak memory above idle"] as const).map((name) => [
    `${REPLICATED}: the most of 3 replicas ÷ a lone one: ${name}`,
    Math.max(...[0, 1, 2].map((index) => getLoad(index, 3)[name])) / getLoad(0, 1)[name],
    0.4,
  ]);
}

/** The first viewer of an app has its objects read and watched. That is a cost of the app, so no target counts it. */
function listViewerTargets(results: Results): Target[] {
  const getSamples = (...steps: string[]) => steps.flatMap((step) => results.samples(`${VIEWED} / Fairlead / ${step}`));
  const changes = getSamples("change", "change of an open app", "change in a busy fleet");
  const counted = getSamples("49 open the list", "15 open the same apps", "list in the browser", "change", "rest");
  if (changes.length === 0) return [];
  return [
    [`${VIEWED}: seconds until the list is usable`, getFigures(results, VIEWED, "list in the browser").seconds, 1],
    [`${VIEWED}: seconds until all have the slowest change`, Math.max(...changes.map(({ seconds }) => seconds)), 1],
    [`${VIEWED}: requests that viewers add`, counted.reduce((sum, { requests = 0 }) => sum + requests, 0), 0],
  ];
}

/** Each target that the samples can speak to, as a ratio within this run or as a plain figure. */
export function targets(results: Results): string {
  const time = (...key: string[]): number => results.seconds(key.join(" / "));
  const own = (title: string, step: string): number => time(title, "Fairlead", step);
  const fastestPeer = (title: string, step: string): number => {
    const times = ["kubectl", "Helm", "kapp"].map((peer) => time(title, peer, step)).filter(Number.isFinite);
    return times.length > 0 ? Math.min(...times) : Number.NaN;
  };
  const overBare = (flag: string): number => (own("Start-up", flag) - time("Start-up", "Node", "bare")) * 1000;
  const peak = (step: string): number => results.peak(`10,000 objects / Fairlead / ${step}`) ?? Number.NaN;
  const [chart = CHART] =
    results
      .keys()
      .find((key) => key.startsWith(`${CHART} `))
      ?.split(" / ") ?? [];

  const rows: [string, number, number][] = [
    ...[THOUSAND, `${THOUSAND}, 30 ms`].flatMap((title): [string, number, number][] => [
      [`${title}: install ÷ floor`, own(title, "install") / time(title, "Floor", "install"), 1.4],
      [`${title}: install ÷ fastest peer`, own(title, "install") / fastestPeer(title, "install"), 0.5],
      [`${title}: unchanged ÷ fastest peer`, own(title, "unchanged") / fastestPeer(title, "unchanged"), 0.25],
      [`${title}: one changed ÷ unchanged`, own(title, "one changed") / own(title, "unchanged"), 1.25],
    ]),
    ["10 objects: ms to the first write", own("10 objects", "first write") * 1000, 250],
    ["Real: last write ÷ kubectl", own("Real", "last write") / time("Real", "kubectl", "last write"), 1],
    [`${chart}: unchanged ÷ Helm`, own(chart, "unchanged") / time(chart, "Helm", "unchanged"), 1],
    ["10,000 ÷ 1,000 objects: install", own("10,000 objects", "install") / own(THOUSAND, "install"), 12],
    ["10,000 ÷ 1,000 objects: unchanged", own("10,000 objects", "unchanged") / own(THOUSAND, "unchanged"), 12],
    ["10,000 objects: peak MB", Math.max(...["install", "unchanged", "one changed"].map(peak)), 400],
    [
      "10,000 objects: seconds to answer Ctrl-C",
      Math.max(...["0.5", "4"].map((at) => own("10,000 objects", `Ctrl-C at ${at} s`))),
      1,
    ],
    ["20 waves: longest gap in ms", own("20 waves", "longest gap") * 1000, 50],
    ...["40", "100"].flatMap((size) =>
      ["install", "unchanged"].map((step): [string, number, number] => [
        `${size} objects among 10,000 ÷ alone: ${step}`,
        own(`${size} objects among 10,000`, step) / own(`${size} objects alone`, step),
        1.25,
      ]),
    ),
    ["`--version` or `--help`: ms over bare Node", Math.max(overBare("--version"), overBare("--help")), 60],
    ...listFleetTargets(results),
    ...listViewerTargets(results),
    [`${CHAIN}: longest gap in ms`, own(CHAIN, "longest gap") * 1000, 200],
    [`${CHAIN}: requests while held`, results.median(`${CHAIN} / Fairlead / held`)?.requests ?? Number.NaN, 0],
    [`${PREVIEW}: seconds for one app's values`, own(PREVIEW, "one app"), 3],
    [`${PREVIEW}: the shared chart ÷ Helm`, own(PREVIEW, "the chart") / time(PREVIEW, "Helm", "the chart"), 1.3],
  ];
  const shown = (value: number): string =>
    value >= 20 || Number.isInteger(value) ? value.toFixed(0) : value.toFixed(2);
  const rowOf = ([name, measured, limit]: (typeof rows)[number]): string[] => [
    name,
    shown(measured),
    shown(limit),
    measured <= limit ? "Yes" : "No",
  ];
  const measured = rows.filter(([, value]) => Number.isFinite(value));
  return markdown(["Target", "Measured", "At most", "Holds"], measured.map(rowOf));
}
