/** Draws the graph of what waits for what. */
import { type KeyboardEvent, type ReactNode, useCallback, useMemo, useState } from "react";
import { groupBy } from "../../../core/collections.ts";
import type { GraphLink } from "../../../query/view/model.ts";
import type { PageRoute } from "../route.ts";
import { EmptyState, getTone } from "../widgets.tsx";
import { FoldBox, getOpenFolds, NodeBox } from "./boxes.tsx";
import { type DrawnNode, type FoldedGraph, foldGraph, getShownState, isFold, type StageBand } from "./fold.ts";
import { type Curve, layOut, type PageLayout, type Rect, routeCurve } from "./layout.ts";
import { findNeighbor } from "./neighbor.ts";

interface GraphProps {
  readonly nodes: readonly DrawnNode[];
  readonly links: readonly GraphLink[];
  readonly route: PageRoute;
  /** The key of the box that is marked. By default it is the object whose panel is open. */
  readonly selected?: string;
}

type CanvasProps = Pick<GraphProps, "route" | "selected"> & { folded: FoldedGraph; width: number };

const toStyle = ({ x, y, width, height }: Rect): object => ({ left: x, top: y, width, height });

function formatTally({ members }: StageBand): string {
  const own = members.filter(({ outside }) => !outside);
  return [...groupBy(own, getShownState)].map(([state, { length }]) => `${length}\u00a0${state}`).join(", ");
}

type DrawnLink = GraphLink & Curve & { readonly tone?: string };

/** Draws the links. A link with a tone stands out, and shows its verb. */
function Links({ links }: { links: readonly DrawnLink[] }): ReactNode {
  return (
    <svg className="links" aria-hidden="true">
      <marker
        id="head"
        viewBox="0 0 8 8"
        refX="7"
        refY="4"
        markerWidth="9"
        markerHeight="9"
        markerUnits="userSpaceOnUse"
        orient="auto"
      >
        <path d="M0 0 8 4 0 8z" />
      </marker>
      {links.map(({ from, to, verb, path, middle: [x, y], tone, isAcross, isInTheWay }) => (
        <g key={`${from} ${to}`} className={tone && `strong ${tone}`}>
          <path d={path} markerEnd="url(#head)" strokeDasharray={isInTheWay ? "2 5" : undefined} />
          {tone && !isInTheWay && (
            <text x={isAcross ? x : x + 9} y={isAcross ? y - 6 : y + 3} textAnchor={isAcross ? "middle" : "start"}>
              {verb}
            </text>
          )}
        </g>
      ))}
    </svg>
  );
}

function routeLinks({ links }: FoldedGraph, { rects }: PageLayout): DrawnLink[] {
  const all = [...rects.values()];
  return links.flatMap((link) => {
    const [from, to] = [rects.get(link.from), rects.get(link.to)];
    return from && to ? { ...link, ...routeCurve(from, to, all) } : [];
  });
}

function Canvas({ folded, width, route, selected }: CanvasProps): ReactNode {
  const layout = useMemo(() => layOut(folded, width), [folded, width]);
  const curves = useMemo(() => routeLinks(folded, layout), [folded, layout]);
  const [pointed, point] = useState<string>();
  const boxes = new Map(folded.bands.flatMap((band) => band.boxes.map((box) => [box.key, box])));
  const toneFor = ({ from, to, leadsToCause }: GraphLink): string | undefined => {
    const box = boxes.get(to);
    const state = box ? getShownState(box) : "";
    if (leadsToCause && getTone(state) === "good") return "later";
    if (leadsToCause || state === "deferred") return getTone(state);
    return [from, to].includes(pointed ?? selected ?? "") ? "busy" : undefined;
  };
  const drawn = curves
    .map((each) => ({ ...each, tone: toneFor(each) }))
    .filter((each) => each.tone || !each.isInTheWay);
  const boxAt = ([key, rect]: [string, Rect]): ReactNode => {
    const box = boxes.get(key);
    const [enter, leave] = [() => point(key), () => point(undefined)];
    const pointing = { onMouseEnter: enter, onFocus: enter, onMouseLeave: leave, onBlur: leave };
    const onKeyDown = (event: KeyboardEvent<HTMLElement>): void => {
      const next = event.altKey || event.metaKey ? undefined : findNeighbor(layout.rects, key, event.key);
      if (next === undefined) return;
      event.preventDefault();
      event.currentTarget.parentElement?.querySelector<HTMLElement>(`[data-key="${CSS.escape(next)}"]`)?.focus();
    };
    const props = {
      route,
      style: toStyle(rect),
      "data-key": key,
      "aria-current": key === selected || undefined,
      onKeyDown,
      ...pointing,
    };
    if (!box) return undefined;
    return isFold(box) ? <FoldBox key={key} fold={box} {...props} /> : <NodeBox key={key} node={box} {...props} />;
  };
  return (
    <div className={layout.hasLabelsBeside ? "canvas beside" : "canvas"} style={{ height: layout.height }}>
      {folded.bands.map((band, index) => (
        <h2 key={String(band.order)} className="band" style={layout.bands[index] && toStyle(layout.bands[index])}>
          <span className="stage-name">{band.title}</span>{" "}
          {band.of && (
            <span className="band-of" title={band.of}>
              of {band.of}
            </span>
          )}{" "}
          <span className="dim">{formatTally(band)}</span>
        </h2>
      ))}
      {[...layout.rects].map(boxAt)}
      <Links links={drawn} />
    </div>
  );
}

export function Graph({ nodes, links, route, selected = route.query.object }: GraphProps): ReactNode {
  const [width, setWidth] = useState(0);
  const measure = useCallback((element: HTMLDivElement) => {
    const observer = new ResizeObserver(() => setWidth(element.clientWidth));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  const folded = useMemo(
    () => foldGraph(nodes, links, { open: getOpenFolds(route), selected, find: route.query.find }),
    [nodes, links, route, selected],
  );
  return (
    <div ref={measure}>
      {folded.bands.length === 0 && <EmptyState title="No object matches" />}
      {width > 0 && <Canvas folded={folded} width={width} route={route} selected={selected} />}
    </div>
  );
}
