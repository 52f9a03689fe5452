import { type ReactNode, useCallback, useMemo, useState } from "react";
import { groupBy } from "../../resource/group.ts";
import { formatStage } from "../../resource/stage.ts";
import type { Link, Picture } from "../../view/model.ts";
import { toneOf } from "../marks.tsx";
import { hrefWith, type Route, replaceWith } from "../route.ts";
import { Blank } from "../states.tsx";
import { FoldBox, NodeBox, openFoldsIn } from "./boxes.tsx";
import { type Curve, curveBetween } from "./curve.ts";
import { type Band, type Folded, fold, isFold } from "./fold.ts";
import { type Layout, layOut, type Rect } from "./layout.ts";

const SEARCHABLE_FROM = 20;

const styleOf = ({ x, y, width, height }: Rect): object => ({ left: x, top: y, width, height });

function tallyOf({ members }: Band): string {
  const own = members.filter(({ outside }) => !outside);
  return [...groupBy(own, ({ state }) => state)].map(([state, { length }]) => `${length}\u00a0${state}`).join(", ");
}

type Drawn = Link & Curve & { readonly tone?: string };

/** A link with a tone stands out, and shows its verb. */
function Links({ links }: { links: readonly Drawn[] }): ReactNode {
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

function curvesOf({ links }: Folded, { rects }: Layout): Drawn[] {
  const all = [...rects.values()];
  return links.flatMap((link) => {
    const [from, to] = [rects.get(link.from), rects.get(link.to)];
    return from && to ? { ...link, ...curveBetween(from, to, all) } : [];
  });
}

function Canvas({ folded, width, route }: { folded: Folded; width: number; route: Route }): ReactNode {
  const layout = useMemo(() => layOut(folded, width), [folded, width]);
  const curves = useMemo(() => curvesOf(folded, layout), [folded, layout]);
  const [pointed, point] = useState<string>();
  const boxes = new Map(folded.bands.flatMap((band) => band.boxes.map((box) => [box.key, box])));
  const toneFor = ({ from, to, leadsToCause }: Link): string | undefined => {
    const { state = "" } = boxes.get(to) ?? {};
    if (leadsToCause || state === "deferred") return toneOf(state);
    return [from, to].includes(pointed ?? route.query.object ?? "") ? "busy" : undefined;
  };
  const boxAt = ([key, rect]: [string, Rect]): ReactNode => {
    const box = boxes.get(key);
    const [enter, leave] = [() => point(key), () => point(undefined)];
    const placing = {
      route,
      style: styleOf(rect),
      onMouseEnter: enter,
      onFocus: enter,
      onMouseLeave: leave,
      onBlur: leave,
    };
    return (
      box &&
      (isFold(box) ? <FoldBox key={key} fold={box} {...placing} /> : <NodeBox key={key} node={box} {...placing} />)
    );
  };
  return (
    <div className={layout.hasLabelsBeside ? "canvas beside" : "canvas"} style={{ height: layout.height }}>
      {folded.bands.map((band, index) => (
        <h3 key={formatStage(band.stage)} className="band" style={layout.bands[index] && styleOf(layout.bands[index])}>
          <span className="stage-name">{formatStage(band.stage)}</span> <span className="dim">{tallyOf(band)}</span>
        </h3>
      ))}
      {[...layout.rects].map(boxAt)}
      <Links
        links={curves.map((each) => ({ ...each, tone: toneFor(each) })).filter((each) => each.tone || !each.isInTheWay)}
      />
    </div>
  );
}

export function Graph({
  picture: { nodes, links, destination },
  route,
}: {
  picture: Picture;
  route: Route;
}): ReactNode {
  const [width, setWidth] = useState(0);
  const measure = useCallback((element: HTMLDivElement) => {
    const observer = new ResizeObserver(() => setWidth(element.clientWidth));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  const folded = useMemo(
    () => fold(nodes, links, { open: openFoldsIn(route), selected: route.query.object, find: route.query.find }),
    [nodes, links, route],
  );
  if (nodes.length === 0)
    return <Blank title={destination?.cluster ? "Its objects are in another cluster" : "It has no objects"} />;
  return (
    <div ref={measure}>
      <div className="filters">
        {nodes.length >= SEARCHABLE_FROM && (
          <input
            type="search"
            aria-label="Find an object"
            placeholder={`Find among ${nodes.length} objects`}
            value={route.query.find ?? ""}
            onChange={({ target }) => replaceWith(hrefWith(route, { find: target.value }))}
          />
        )}
        <p className="dim">
          Each stage starts when the one above is ready. Point at an object to see all that it needs.
        </p>
      </div>
      {folded.bands.length === 0 && <Blank title="No object matches" />}
      {width > 0 && <Canvas folded={folded} width={width} route={route} />}
    </div>
  );
}
