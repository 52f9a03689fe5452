/** Turns rows into a graph across apps: each parent with its children by stage, and what depends on what. */
import { groupBy } from "../../../core/collections.ts";
import type { AppRow, GraphLink, HealthStatus } from "../../../query/view/model.ts";
import { formatOperation, hasFailed, isFailing, TYPE_NAMES } from "../ranking.ts";
import { toAppPath } from "../route.ts";
import type { Band, DrawnNode } from "./fold.ts";

const STATES: Readonly<Record<HealthStatus, DrawnNode["state"]>> = {
  Healthy: "ready",
  Progressing: "progressing",
  Suspended: "suspended",
  Degraded: "failed",
  Missing: "held",
  Unknown: "unverified",
};

/** The most bands that are drawn. Folds keep each band small, but nothing else bounds their number. */
const MAX_BANDS = 40;

export interface Relations {
  readonly nodes: readonly DrawnNode[];
  readonly links: readonly GraphLink[];
  /** How many apps are not drawn because they have no relative, and how many for want of room. */
  readonly unrelated: number;
  readonly omitted: number;
}

const toPath = (application: string): string => `application/${application}`;
const listAwaited = ({ dependsOn = [], heldBy }: AppRow): string[] =>
  [...new Set([...dependsOn, ...(heldBy ? [heldBy] : [])])].map(toPath);

function listLinks(row: AppRow): GraphLink[] {
  const key = toAppPath(row);
  const links = listAwaited(row).map((to): GraphLink => {
    const isHolding = to === toPath(row.heldBy ?? "");
    return { from: key, to, verb: isHolding ? "waits for" : "depends on", leadsToCause: isHolding };
  });
  if (!row.parent || !isFailing(row)) return links;
  const verb = row.parent.type === "applicationset" ? "generates" : "declares";
  return [...links, { from: toAppPath(row.parent), to: key, verb }];
}

/** Makes a function for the length of the longest chain of dependencies below an app. A cycle is cut where it closes. */
function createDepthGauge(rows: ReadonlyMap<string, AppRow>): (key: string) => number {
  const depths = new Map<string, number>();
  const measure = (key: string): number => {
    const row = rows.get(key);
    if (!row) return -1;
    if (!depths.has(key)) {
      depths.set(key, 0);
      depths.set(key, 1 + Math.max(-1, ...listAwaited(row).map(measure)));
    }
    return depths.get(key) ?? 0;
  };
  return measure;
}

/** `children` is set for a parent. Its own health need not reflect theirs, so its box names one that fails. */
function toNode(row: AppRow, band: Band, children?: readonly AppRow[]): DrawnNode {
  const { type, namespace, name, health, heldBy } = row;
  const failing = children?.find(isFailing);
  const isCause = isFailing(row) && !heldBy && !failing;
  const hasFailedQuietly = hasFailed(row) && health !== "Degraded";
  return {
    key: toAppPath(row),
    ref: { group: "argoproj.io", kind: TYPE_NAMES[type], namespace, name },
    target: { type, namespace, name },
    stage: { phase: "Sync", wave: 0 },
    band,
    state: STATES[health],
    // An old revision that still runs well must not make a failed sync look green.
    shownState: hasFailedQuietly ? "failed" : heldBy && health === "Healthy" ? "waiting" : health,
    message:
      row.cause ?? (failing ? `Its child ${failing.name} is failing.` : hasFailed(row) ? formatOperation(row) : ""),
    differs: row.sync === "OutOfSync",
    role: isCause ? "cause" : heldBy || failing ? "waiter" : undefined,
  };
}

export function buildRelations(rows: readonly AppRow[]): Relations {
  const byKey = new Map(rows.map((row) => [toAppPath(row), row]));
  const links = rows.flatMap(listLinks);
  const parents = groupBy(rows, ({ parent }) => parent && toAppPath(parent));
  const linked = new Set(links.flatMap(({ from, to }) => [from, to]));
  const measureDepth = createDepthGauge(byKey);
  // Families keep the order of the rows, which has the worst first, but one whose parent is itself a child comes later.
  const isNested = (key: string): number => Number(byKey.get(key)?.parent !== undefined);
  const families = new Map(
    [...parents.keys()].sort((a, b) => isNested(a) - isNested(b)).map((key, index) => [key, index]),
  );

  const findBand = (row: AppRow, key: string): Band | undefined => {
    const { parent, stage } = row;
    if (parent) {
      const title = stage ? `${stage.type} ${stage.number}` : "Children";
      const order = [1, families.get(toAppPath(parent)) ?? 0, stage ? 1 : 2, stage?.number ?? 0];
      return { title, of: parent.name, order, family: toAppPath(parent) };
    }
    if (parents.has(key))
      return {
        title: row.type === "applicationset" ? "Set" : "Parent",
        order: [1, families.get(key) ?? 0, 0, 0],
        family: key,
      };
    if (!linked.has(key)) return undefined;
    const depth = measureDepth(key);
    return { title: depth === 0 ? "First" : "Then", order: [0, 0, 0, depth], family: "" };
  };
  const related = [...byKey].flatMap(([key, row]) => {
    const band = findBand(row, key);
    return band ? toNode(row, band, parents.get(key)) : [];
  });
  const toBandKey = ({ band }: DrawnNode): string => String(band?.order);
  const drawn = new Set([...new Set(related.map(toBandKey))].slice(0, MAX_BANDS));
  const nodes = related.filter((node) => drawn.has(toBandKey(node)));
  return { nodes, links, unrelated: byKey.size - related.length, omitted: related.length - nodes.length };
}
