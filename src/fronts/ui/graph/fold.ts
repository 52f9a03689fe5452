/** Groups the graph's objects by stage, and folds the many that are alike into one box. */

import { groupBy } from "../../../core/collections.ts";
import { formatStage, PHASES } from "../../../core/stage.ts";
import type { GraphLink, GraphNode } from "../../../query/view/model.ts";

/** Why an object is not where, or not as, its manifest would lead one to expect. */
export function describePlacement({ move, state, ref }: GraphNode): string | undefined {
  if (move) return `Moved here from ${formatStage(move.from)}, because ${move.because}.`;
  if (state !== "deferred") return undefined;
  const need = ref.kind === "PersistentVolumeClaim" ? "It binds only for a pod" : "It needs a later wave";
  return `${need}, so later waves do not wait for it.`;
}

/** A row of the graph. Bands go down the page by `order`, whose first number counts most. */
export interface Band {
  readonly title: string;
  /** The parent whose children it holds. */
  readonly of?: string;
  /** The same for the bands that belong together, which are set apart from the others. */
  readonly family?: string;
  readonly order: readonly number[];
}

/** An object, or an app. An app has a band of its own in place of a stage's, and its own word for its state. */
export interface DrawnNode extends GraphNode {
  readonly band?: Band;
  readonly shownState?: string;
}

/** The most objects that a stage shows without folding. */
const SMALL_STAGE = 16;
const FEW = 3;
/** How many objects of a fold are shown each time that it is opened further. */
export const FOLD_STEP = 60;
/** The most objects of one stage that stay unfolded for being in trouble or out of their place. */
const MAX_NOTABLE = 24;

/** Objects of one kind and state in one stage, shown as one. */
export interface Fold {
  readonly key: string;
  readonly kind: string;
  readonly state: string;
  readonly hasDrifted: boolean;
  readonly size: number;
  readonly isOpen: boolean;
  /** Set if it stands for what an open fold has yet to show. It is that fold's key. */
  readonly restOf?: string;
}

export type Box = DrawnNode | Fold;

export interface StageBand extends Band {
  readonly members: readonly DrawnNode[];
  readonly boxes: readonly Box[];
}

export interface FoldedGraph {
  readonly bands: readonly StageBand[];
  readonly links: readonly GraphLink[];
}

interface FoldOptions {
  /** The key of each fold that is open, once for every `FOLD_STEP` objects that it shows. */
  readonly open: readonly string[];
  readonly selected?: string;
  /** Show only the objects that have this in their kind or name. */
  readonly find?: string;
}

export function isFold(box: Box): box is Fold {
  return "size" in box;
}

export function getShownState(box: Box): string {
  return isFold(box) ? box.state : (box.shownState ?? box.state);
}

/** Whether it is there and is not as declared. What has yet to have its turn differs as a matter of course. */
export function hasDrifted(box: Box): boolean {
  return isFold(box) ? box.hasDrifted : box.differs === true && box.state !== "held";
}

function getBand({ band, stage }: DrawnNode): Band {
  return band ?? { title: formatStage(stage), order: [PHASES.indexOf(stage.phase), stage.wave] };
}

function compareBands(a: Band, b: Band): number {
  return a.order.map((number, index) => number - (b.order[index] ?? 0)).find(Boolean) ?? 0;
}

const { compare } = new Intl.Collator("en", { numeric: true });
const formatTitle = ({ ref }: GraphNode): string => `${ref.kind}/${ref.name}`;

function getUrgency(node: DrawnNode): number {
  if (node.role) return node.role === "cause" ? 4 : 3;
  return hasDrifted(node) ? 2 : Number(node.move !== undefined || node.state === "deferred");
}

/** The boxes of one stage. `folds` takes the fold of each object that is out of sight. */
function foldStage(members: readonly DrawnNode[], { open, selected }: FoldOptions, folds: Map<string, string>): Box[] {
  if (members.length <= SMALL_STAGE) return [...members];
  const notable = new Set(
    members
      .filter(getUrgency)
      .sort((a, b) => getUrgency(b) - getUrgency(a))
      .slice(0, MAX_NOTABLE),
  );
  const groups = groupBy(
    members.filter((node) => !notable.has(node)),
    (node) => [...getBand(node).order, node.ref.kind, getShownState(node), Number(hasDrifted(node))].join("~"),
  );
  const folded = [...groups].flatMap(([key, alike]): Box[] => {
    const [first] = alike;
    if (alike.length <= FEW) return alike;
    const limit = FOLD_STEP * open.filter((each) => each === key).length;
    // The selected object keeps its place among the others, and shows even if they do not.
    const shown = alike.filter((node, index) => index < limit || node.key === selected);
    const hidden = alike.slice(limit).filter((node) => node.key !== selected);
    for (const node of hidden) folds.set(node.key, key);
    const fold = {
      key,
      kind: first.ref.kind,
      state: getShownState(first),
      hasDrifted: hasDrifted(first),
      size: alike.length,
      isOpen: limit > 0,
    };
    const rest = { ...fold, key: `${key}~rest`, size: hidden.length, isOpen: false, restOf: key };
    return [fold, ...shown, ...(fold.isOpen && hidden.length > 0 ? [rest] : [])];
  });
  return [...notable, ...folded];
}

/** The graph by stage, small enough to take in. What is in trouble, has drifted or is out of its place is folded last. */
export function foldGraph(nodes: readonly DrawnNode[], links: readonly GraphLink[], options: FoldOptions): FoldedGraph {
  const wanted = options.find?.trim().toLowerCase() ?? "";
  const found = nodes.filter((node) => formatTitle(node).toLowerCase().includes(wanted));
  found.sort((a, b) => compare(formatTitle(a), formatTitle(b)));
  const folds = new Map<string, string>();
  const bands = [...groupBy(found, (node) => String(getBand(node).order)).values()]
    .map((members) => ({ ...getBand(members[0]), members, boxes: foldStage(members, options, folds) }))
    .sort(compareBands);
  const keys = new Set(bands.flatMap(({ boxes }) => boxes.map(({ key }) => key)));
  const merged = new Map<string, GraphLink>();
  for (const link of links) {
    const [from, to] = [folds.get(link.from) ?? link.from, folds.get(link.to) ?? link.to];
    const isDrawn = from !== to && keys.has(from) && keys.has(to);
    if (isDrawn && !merged.get(`${from} ${to}`)?.leadsToCause) merged.set(`${from} ${to}`, { ...link, from, to });
  }
  return { bands, links: [...merged.values()] };
}
