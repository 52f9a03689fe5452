import { groupBy } from "../../resource/group.ts";
import { compareStages, formatStage, type Stage } from "../../resource/stage.ts";
import type { Link, Node } from "../../view/model.ts";

/** A stage with no more objects than this shows each. */
const SMALL_STAGE = 16;
const FEW = 3;
/** Of one fold that is open, and of those in one stage that lead to a cause. */
export const MOST_UNFOLDED = 60;
const MOST_NOTABLE = 24;

/** Objects of one kind and state in one stage, shown as one. */
export interface Fold {
  readonly key: string;
  readonly kind: string;
  readonly state: Node["state"];
  readonly size: number;
  /** How many of them are shown beside it. */
  readonly shown: number;
}

export type Box = Node | Fold;

export interface Band {
  readonly stage: Stage;
  readonly members: readonly Node[];
  readonly boxes: readonly Box[];
}

export interface Folded {
  readonly bands: readonly Band[];
  readonly links: readonly Link[];
}

export interface Unfolding {
  /** The keys of folds. */
  readonly open: readonly string[];
  readonly selected?: string;
  /** Show only the objects that have this in their kind or name. */
  readonly find?: string;
}

export function isFold(box: Box): box is Fold {
  return "size" in box;
}

const titleOf = ({ ref }: Node): string => `${ref.kind}/${ref.name}`;
const byTitle = (a: Node, b: Node): number => titleOf(a).localeCompare(titleOf(b), "en", { numeric: true });

/** `folds` takes the fold of each object that is out of sight. */
function boxesOf(members: readonly Node[], { open, selected }: Unfolding, folds: Map<string, string>): Box[] {
  if (members.length <= SMALL_STAGE) return [...members];
  const remarkable = members.filter(({ role, move, state }) => role || move || state === "deferred");
  const urgencyOf = ({ role }: Node): number => (role === "cause" ? 2 : role ? 1 : 0);
  remarkable.sort((a, b) => urgencyOf(b) - urgencyOf(a));
  const notable = new Set([...remarkable.slice(0, MOST_NOTABLE), ...members.filter(({ key }) => key === selected)]);
  const rest = members.filter((node) => !notable.has(node));
  const groups = groupBy(rest, ({ stage, ref, state }) => [stage.phase, stage.wave, ref.kind, state].join("~"));
  const folded = [...groups].flatMap(([key, alike]): Box[] => {
    const [first] = alike;
    if (alike.length <= FEW) return alike;
    const shown = open.includes(key) ? alike.slice(0, MOST_UNFOLDED) : [];
    for (const node of alike.slice(shown.length)) folds.set(node.key, key);
    return [{ key, kind: first.ref.kind, state: first.state, size: alike.length, shown: shown.length }, ...shown];
  });
  return [...notable, ...folded];
}

/** The graph by stage, small enough to take in. What is in trouble or out of its place is folded last. */
export function fold(nodes: readonly Node[], links: readonly Link[], unfolding: Unfolding): Folded {
  const wanted = unfolding.find?.trim().toLowerCase() ?? "";
  const found = nodes.filter((node) => titleOf(node).toLowerCase().includes(wanted));
  const sorted = found.sort((a, b) => compareStages(a.stage, b.stage) || byTitle(a, b));
  const folds = new Map<string, string>();
  const bands = [...groupBy(sorted, ({ stage }) => formatStage(stage)).values()].map((members) => ({
    stage: members[0].stage,
    members,
    boxes: boxesOf(members, unfolding, folds),
  }));
  const keys = new Set(bands.flatMap(({ boxes }) => boxes.map(({ key }) => key)));
  const merged = new Map<string, Link>();
  for (const link of links) {
    const [from, to] = [folds.get(link.from) ?? link.from, folds.get(link.to) ?? link.to];
    const isDrawn = from !== to && keys.has(from) && keys.has(to);
    if (isDrawn && !merged.get(`${from} ${to}`)?.leadsToCause) merged.set(`${from} ${to}`, { ...link, from, to });
  }
  return { bands, links: [...merged.values()] };
}
