import { PREVIEW } from "./preview.ts";
import { CHART } from "./release.ts";
import { markdown, type Results } from "./report.ts";
import { CHAIN } from "./rollout.ts";

export const THOUSAND = "1,000 objects";
export const FLEET = "1,000 Applications";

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
      [`${title}: install ÷ floor`, own(title, "install") / time(title, "Floor", "install"), 1.5],
      [`${title}: install ÷ fastest peer`, own(title, "install") / fastestPeer(title, "install"), 2 / 3],
      [`${title}: unchanged ÷ fastest peer`, own(title, "unchanged") / fastestPeer(title, "unchanged"), 0.25],
      [`${title}: one changed ÷ unchanged`, own(title, "one changed") / own(title, "unchanged"), 1.25],
    ]),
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
    [`${FLEET}: peak MB`, results.peak(`${FLEET} / Fairlead / heal`) ?? Number.NaN, 500],
    [`${FLEET}: requests at rest`, results.median(`${FLEET} / Fairlead / rest`)?.requests ?? Number.NaN, 0],
    [`${FLEET}: seconds to heal`, own(FLEET, "heal"), 2],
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
