/** Groups the graph's objects by stage, and folds the many that are alike into one box. */

import { groupBy } from "../../../core/collections.ts";
import { compareStages, formatStage, type Stage } from "../../../core/stage.ts";
import type { GraphLink, GraphNode } from "../../../query/view/model.ts";

/** Why an object is not where, or not as, its manifest would lead one to expect. */
export function describePlacement({ move, state, ref }: GraphNode): string | undefined {
  if (move) return `Moved here from ${formatStage(move.from)}, because ${move.because}.`;
  if (state !== "deferred") return undefined;
  const need = ref.kind === "PersistentVolumeClaim" ? "It binds only for a pod" : "It needs a later wave";
  return `${need}, so later waves do not wait for it.`;
}

/** The most objects that a stage shows without folding. */
const SMALL_STAGE = 16;
const FEW = 3;
/** The most objects shown of one fold that is open, and of those in one stage that lead to a cause. */
const MAX_UNFOLDED = 60;
const MAX_NOTABLE = 24;

/** Objects of one kind and state in one stage, shown as one. */
export interface Fold {
  readonly key: string;
  readonly kind: string;
  readonly state: GraphNode["state"];
  readonly size: number;
  /** How many of them are shown beside it. */
  readonly shown: number;
}

export type Box = GraphNode | Fold;

export interface StageBand {
  readonly stage: Stage;
  readonly members: readonly GraphNode[];
  readonly boxes: readonly Box[];
}

export interface FoldedGraph {
  readonly bands: readonly StageBand[];
  readonly links: readonly GraphLink[];
}

interface FoldOptions {
  /** The keys of the folds that are open. */
  readonly open: readonly string[];
  readonly selected?: string;
  /** Show only the objects that have this in their kind or name. */
  readonly find?: string;
}

export function isFold(box: Box): box is Fold {
  return "size" in box;
}

const formatTitle = ({ ref }: GraphNode): string => `${ref.kind}/${ref.name}`;
const compareTitles = (a: GraphNode, b: GraphNode): number =>
  formatTitle(a).localeCompare(formatTitle(b), "en", { numeric: true });

/** The boxes of one stage. `folds` takes the fold of each object that is out of sight. */
function foldStage(members: readonly GraphNode[], { open, selected }: FoldOptions, folds: Map<string, string>): Box[] {
  if (members.length <= SMALL_STAGE) return [...members];
  const remarkable = members.filter(({ role, move, state }) => role || move || state === "deferred");
  const getUrgency = ({ role }: GraphNode): number => (role === "cause" ? 2 : role ? 1 : 0);
  remarkable.sort((a, b) => getUrgency(b) - getUrgency(a));
  const notable = new Set([...remarkable.slice(0, MAX_NOTABLE), ...members.filter(({ key }) => key === selected)]);
  const rest = members.filter((node) => !notable.has(node));
  const groups = groupBy(rest, ({ stage, ref, state }) => [stage.phase, stage.wave, ref.kind, state].join("~"));
  const folded = [...groups].flatMap(([key, alike]): Box[] => {
    const [first] = alike;
    if (alike.length <= FEW) return alike;
    const shown = open.includes(key) ? alike.slice(0, MAX_UNFOLDED) : [];
    for (const node of alike.slice(shown.length)) folds.set(node.key, key);
    return [{ key, kind: first.ref.kind, state: first.state, size: alike.length, shown: shown.length }, ...shown];
  });
  return [...notable, ...folded];
}

/** The graph by stage, small enough to take in. What is in trouble or out of its place is folded last. */
export function foldGraph(nodes: readonly GraphNode[], links: readonly GraphLink[], options: FoldOptions): FoldedGraph {
  const wanted = options.find?.trim().toLowerCase() ?? "";
  const found = nodes.filter((node) => formatTitle(node).toLowerCase().includes(wanted));
  const sorted = found.sort((a, b) => compareStages(a.stage, b.stage) || compareTitles(a, b));
  const folds = new Map<string, string>();
  const bands = [...groupBy(sorted, ({ stage }) => formatStage(stage)).values()].map((members) => ({
    stage: members[0].stage,
    members,
    boxes: foldStage(members, options, folds),
  }));
  const keys = new Set(bands.flatMap(({ boxes }) => boxes.map(({ key }) => key)));
  const merged = new Map<string, GraphLink>();
  for (const link of links) {
    const [from, to] = [folds.get(link.from) ?? link.from, folds.get(link.to) ?? link.to];
    const isDrawn = from !== to && keys.has(from) && keys.has(to);
    if (isDrawn && !merged.get(`${from} ${to}`)?.leadsToCause) merged.set(`${from} ${to}`, { ...link, from, to });
  }
  return { bands, links: [...merged.values()] };
}
