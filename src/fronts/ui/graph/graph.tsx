/** Draws the graph of what waits for what. */
import { type HTMLAttributes, type ReactNode, useCallback, useMemo, useState } from "react";
import { groupBy } from "../../../core/collections.ts";
import { formatStage } from "../../../core/stage.ts";
import type { GraphLink, GraphNode } from "../../../query/view/model.ts";
import { type PageRoute, replaceQuery, toHrefWith } from "../route.ts";
import { Badge, EmptyState, getTone, type ViewProps } from "../widgets.tsx";
import { describePlacement, type Fold, type FoldedGraph, foldGraph, isFold, type StageBand } from "./fold.ts";
import { type Curve, getCaption, hasLongName, layOut, type PageLayout, type Rect, routeCurve } from "./layout.ts";

/** How many letters at the end of a name always show, since names often differ only there. */
const NAME_END = 8;

type BoxProps = HTMLAttributes<HTMLElement> & { route: PageRoute };

function getOpenFolds({ query }: PageRoute): string[] {
  return query.open?.split(",") ?? [];
}

function getTag({ role, state, move, differs, hook }: GraphNode): string | undefined {
  if (role === "cause" && (state === "failed" || state === "stalled")) return "root cause";
  if (move) return "moved early";
  if (differs && state !== "held") return "differs";
  return hook ? "hook" : undefined;
}

function NodeBox({ node, route, ...props }: BoxProps & { node: GraphNode }): ReactNode {
  const { key, ref, state, message, role, outside } = node;
  const tag = getTag(node);
  const caption = getCaption(node);
  return (
    <a
      {...props}
      className={["box", getTone(state), role, outside && "outside"].filter(Boolean).join(" ")}
      href={toHrefWith(route, { object: key })}
      aria-current={route.query.object === key || undefined}
      aria-label={[`${ref.kind}/${ref.name}`, state, tag].filter(Boolean).join(", ")}
      title={`${ref.kind}/${ref.name}, in ${formatStage(node.stage)}, ${message}. ${describePlacement(node) ?? ""}`.trim()}
    >
      <span className="box-kind">
        <span>{ref.kind}</span>
        {tag && <span className="tag">{tag}</span>}
      </span>
      <span className={hasLongName(node) ? "box-name long" : "box-name"}>
        <strong>
          <span>{ref.name.slice(0, -NAME_END)}</span>
          {ref.name.slice(-NAME_END)}
        </strong>
        <Badge className="box-state" state={state} />
      </span>
      {caption && <span className="box-sentence">{caption}</span>}
    </a>
  );
}

function FoldBox({ fold, route, ...props }: BoxProps & { fold: Fold }): ReactNode {
  const { key, kind, state, size, shown } = fold;
  const className = `box fold ${getTone(state)}`;
  const others = getOpenFolds(route).filter((each) => each !== key);
  const toggle = (): void => replaceQuery(route, { open: (shown ? others : [...others, key]).join(",") });
  return (
    <button {...props} type="button" className={className} aria-expanded={shown > 0} onClick={toggle}>
      <span className="box-kind">
        <span>{kind}</span>
        <span className="tag">{shown === 0 ? "show" : shown < size ? `hide first ${shown}` : "hide"}</span>
      </span>
      <span className="box-name">
        <strong>{size} objects</strong>
        <Badge className="box-state" state={state} />
      </span>
    </button>
  );
}

const SEARCHABLE_FROM = 20;

const toStyle = ({ x, y, width, height }: Rect): object => ({ left: x, top: y, width, height });

function formatTally({ members }: StageBand): string {
  const own = members.filter(({ outside }) => !outside);
  return [...groupBy(own, ({ state }) => state)].map(([state, { length }]) => `${length}\u00a0${state}`).join(", ");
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

function Canvas({ folded, width, route }: { folded: FoldedGraph; width: number; route: PageRoute }): ReactNode {
  const layout = useMemo(() => layOut(folded, width), [folded, width]);
  const curves = useMemo(() => routeLinks(folded, layout), [folded, layout]);
  const [pointed, point] = useState<string>();
  const boxes = new Map(folded.bands.flatMap((band) => band.boxes.map((box) => [box.key, box])));
  const toneFor = ({ from, to, leadsToCause }: GraphLink): string | undefined => {
    const { state = "" } = boxes.get(to) ?? {};
    if (leadsToCause || state === "deferred") return getTone(state);
    return [from, to].includes(pointed ?? route.query.object ?? "") ? "busy" : undefined;
  };
  const drawn = curves
    .map((each) => ({ ...each, tone: toneFor(each) }))
    .filter((each) => each.tone || !each.isInTheWay);
  const boxAt = ([key, rect]: [string, Rect]): ReactNode => {
    const box = boxes.get(key);
    const [enter, leave] = [() => point(key), () => point(undefined)];
    const pointing = { onMouseEnter: enter, onFocus: enter, onMouseLeave: leave, onBlur: leave };
    const props = { route, style: toStyle(rect), ...pointing };
    if (!box) return undefined;
    return isFold(box) ? <FoldBox key={key} fold={box} {...props} /> : <NodeBox key={key} node={box} {...props} />;
  };
  return (
    <div className={layout.hasLabelsBeside ? "canvas beside" : "canvas"} style={{ height: layout.height }}>
      {folded.bands.map((band, index) => (
        <h3 key={formatStage(band.stage)} className="band" style={layout.bands[index] && toStyle(layout.bands[index])}>
          <span className="stage-name">{formatStage(band.stage)}</span> <span className="dim">{formatTally(band)}</span>
        </h3>
      ))}
      {[...layout.rects].map(boxAt)}
      <Links links={drawn} />
    </div>
  );
}

export function Graph({ detail: { nodes, links, destination }, route }: ViewProps): ReactNode {
  const [width, setWidth] = useState(0);
  const measure = useCallback((element: HTMLDivElement) => {
    const observer = new ResizeObserver(() => setWidth(element.clientWidth));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  const folded = useMemo(
    () => foldGraph(nodes, links, { open: getOpenFolds(route), selected: route.query.object, find: route.query.find }),
    [nodes, links, route],
  );
  if (nodes.length === 0)
    return <EmptyState title={destination?.cluster ? "Its objects are in another cluster" : "It has no objects"} />;
  return (
    <div ref={measure}>
      <div className="filters">
        {nodes.length >= SEARCHABLE_FROM && (
          <input
            type="search"
            aria-label="Find an object"
            placeholder={`Find among ${nodes.length} objects`}
            value={route.query.find ?? ""}
            onChange={({ target }) => replaceQuery(route, { find: target.value })}
          />
        )}
        <p className="dim">
          Each stage starts when the one above is ready. Point at an object to see all that it needs.
        </p>
      </div>
      {folded.bands.length === 0 && <EmptyState title="No object matches" />}
      {width > 0 && <Canvas folded={folded} width={width} route={route} />}
    </div>
  );
}
