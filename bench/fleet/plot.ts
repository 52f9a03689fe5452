/** The fleet's figures as SVG, in three panels: the first sync, a commit, and memory over the soak. */
import type { Results } from "../report.ts";
import { formatFleet, SIZES } from "./sizes.ts";
import { SOAK_KEY } from "./soak.ts";

const PANEL = { width: 300, height: 270 };
/** The edges of a panel's plotting area. */
const AREA = { left: 48, right: 280, top: 62, bottom: 222 };
const COLORS = { own: "#0b6bcb", floor: "#6b7682", target: "#c2410c", grid: "#e3e7eb" };

type Point = readonly [x: number, y: number];

interface Line {
  readonly name: string;
  readonly color: string;
  readonly points: readonly Point[];
  /** `figures` marks each point and writes its value. */
  readonly style: "figures" | "solid" | "dashed";
  /** Whether the values go under the points. */
  readonly isLabelledBelow?: boolean;
}

interface Axis {
  readonly ticks: readonly number[];
  /** Where a value lies on the axis, from 0 to 1. */
  locate(value: number): number;
}

interface Panel {
  readonly title: string;
  readonly xTitle: string;
  readonly x: Axis;
  readonly y: Axis;
  readonly lines: readonly Line[];
}

const formatNumber = (value: number, digits = 3): string =>
  value.toLocaleString("en-US", { maximumSignificantDigits: digits });

function createLinearAxis(values: readonly number[]): Axis {
  const most = Math.max(...values);
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  const step = unit * ([1, 2, 5].find((factor) => factor * unit * 5 >= most) ?? 10);
  const steps = Math.ceil(most / step);
  return {
    ticks: Array.from({ length: steps + 1 }, (_, index) => index * step),
    locate: (value) => value / (steps * step),
  };
}

function createLogAxis(least: number, most: number, ticks: readonly number[]): Axis {
  return { ticks, locate: (value) => Math.log(value / least) / Math.log(most / least) };
}

function createDecadeAxis(values: readonly number[]): Axis {
  const [low, high] = [Math.floor(Math.log10(Math.min(...values))), Math.floor(Math.log10(Math.max(...values))) + 1];
  return createLogAxis(
    10 ** low,
    10 ** high,
    Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index)),
  );
}

const listHeights = (lines: readonly Line[]): number[] => lines.flatMap(({ points }) => points.map(([, y]) => y));

function drawText(x: number, y: number, text: string, attributes = ""): string {
  return `<text x="${x}" y="${y}" ${attributes}>${text}</text>`;
}

function drawPanel({ title, xTitle, x, y, lines }: Panel, place: number): string[] {
  const toX = (value: number): number => Math.round(AREA.left + x.locate(value) * (AREA.right - AREA.left));
  const toY = (value: number): number => Math.round(AREA.bottom - y.locate(value) * (AREA.bottom - AREA.top));
  const centred = 'text-anchor="middle"';
  const drawLine = ({ color, points, style, isLabelledBelow }: Line): string[] => [
    `<polyline points="${points.map(([a, b]) => `${toX(a)},${toY(b)}`).join(" ")}" fill="none" stroke="${color}" stroke-width="1.8"${style === "dashed" ? ' stroke-dasharray="5 4"' : ""}/>`,
    ...(style === "figures" ? points : []).flatMap(([a, b]) => [
      `<circle cx="${toX(a)}" cy="${toY(b)}" r="3.5" fill="${color}"/>`,
      drawText(
        toX(a),
        toY(b) + (isLabelledBelow ? 16 : -9),
        formatNumber(b, b < 1 ? 2 : 3),
        `${centred} fill="${color}" stroke="#fff" stroke-width="3" paint-order="stroke"`,
      ),
    ]),
  ];
  const legend = lines.map(
    ({ name, color, style }) => `<tspan fill="${color}">${style === "dashed" ? "- -" : "—"} ${name}</tspan>`,
  );
  return [
    `<g transform="translate(${place * PANEL.width})">`,
    drawText(12, 22, title, 'font-weight="bold" font-size="13"'),
    drawText(12, 40, legend.join("&#160;&#160; ")),
    ...y.ticks.flatMap((tick) => [
      `<path d="M${AREA.left} ${toY(tick)}H${AREA.right}" stroke="${COLORS.grid}"/>`,
      drawText(AREA.left - 6, toY(tick) + 4, formatNumber(tick), 'text-anchor="end"'),
    ]),
    ...x.ticks.map((tick) => drawText(toX(tick), AREA.bottom + 17, formatNumber(tick), centred)),
    drawText((AREA.left + AREA.right) / 2, AREA.bottom + 36, xTitle, centred),
    ...lines.toReversed().flatMap(drawLine),
    "</g>",
  ];
}

function buildSizePanels(results: Results): Panel[] {
  const listTimes = (tool: string, step: string): Point[] =>
    SIZES.map((size): Point => [size, results.seconds(`${formatFleet(size)} / ${tool} / ${step}`)]).filter(
      ([, y]) => y > 0,
    );
  const [syncs, floors, commits] = [
    listTimes("Fairlead", "first sync"),
    listTimes("Floor", "first sync"),
    listTimes("Fairlead", "commit"),
  ];
  if (commits.length === 0) return [];
  const [least, most] = [120, 16_000];
  const common = { xTitle: "Applications", x: createLogAxis(least, most, SIZES) };
  const first: Line[] = [
    { name: "Fairlead", color: COLORS.own, style: "figures", points: syncs },
    { name: "Floor", color: COLORS.floor, style: "figures", points: floors, isLabelledBelow: true },
    { name: "Target, 3 × floor", color: COLORS.target, style: "dashed", points: floors.map(([x, y]) => [x, 3 * y]) },
  ];
  const live: Line[] = [
    { name: "Fairlead", color: COLORS.own, style: "figures", points: commits },
    { name: "Target, 0.5 s", color: COLORS.target, style: "dashed", points: [least, most].map((x) => [x, 0.5]) },
  ];
  return [
    { ...common, title: "Seconds for the first sync", y: createDecadeAxis(listHeights(first)), lines: first },
    {
      ...common,
      title: "Seconds until a commit is live",
      y: createLinearAxis(listHeights(live).map((y) => y * 1.1)),
      lines: live,
    },
  ];
}

function buildSoakPanels(results: Results): Panel[] {
  const { seconds = 0, memorySeries: series = [] } = results.median(SOAK_KEY) ?? {};
  if (series.length === 0) return [];
  const minutes = seconds / 60;
  const points = series.map((megabytes, index): Point => [((index + 1) / series.length) * minutes, megabytes]);
  const lines: Line[] = [{ name: "Fairlead, 200 Applications", color: COLORS.own, style: "solid", points }];
  const x = {
    ticks: [0, 1, 2, 3, 4].map((quarter) => (quarter * minutes) / 4),
    locate: (value: number) => value / minutes,
  };
  return [{ title: "Resident MB under commits and drift", xTitle: "Minutes", x, y: createLinearAxis(series), lines }];
}

/** Draws the panels that have samples. */
export function plotFleet(results: Results): string {
  const panels = [...buildSizePanels(results), ...buildSoakPanels(results)];
  if (panels.length === 0) throw new Error("--fleet-chart needs samples of fleet, huge or soak.");
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${panels.length * PANEL.width}" height="${PANEL.height}" font-family="sans-serif" font-size="11">`,
    `<title>${panels.map(({ title }) => title).join(". ")}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...panels.flatMap(drawPanel),
    "</svg>",
    "",
  ].join("\n");
}
