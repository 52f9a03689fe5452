import type { ReactNode } from "react";
import type { Picture, Target } from "../view/model.ts";
import { Actions } from "./actions.tsx";
import { useLive } from "./api.ts";
import { TYPE_NAMES } from "./apps.tsx";
import { Causes } from "./cause.tsx";
import { Graph } from "./graph/graph.tsx";
import { History } from "./history.tsx";
import { Badge } from "./marks.tsx";
import { ObjectPanel } from "./object.tsx";
import { operationOf } from "./ranking.ts";
import { hrefOf, pathOf, type Route, TABS } from "./route.ts";
import { Loaded } from "./states.tsx";
import { Ago } from "./time.tsx";
import { Timeline } from "./timeline.tsx";

const VIEWS = { graph: Graph, timeline: Timeline, history: History };

function Title({ picture: { row, destination } }: { picture: Picture }): ReactNode {
  const facts = [
    [TYPE_NAMES[row.type], row.namespace],
    ["Revision", row.revision],
    ["Deploys to", destination && [destination.namespace, destination.cluster].filter(Boolean).join(" on ")],
    ["Source", row.source],
  ];
  return (
    <header className="title">
      <h1>{row.name}</h1>
      <Badge state={row.health} />
      <Badge state={row.sync} />
      {row.phase && (
        <span className="dim">
          {operationOf(row)} <Ago time={row.changedAt} />
        </span>
      )}
      <Actions target={row} />
      <dl className="facts">
        {facts.map(
          ([name, value], index) =>
            value && (
              <div key={name}>
                <dt>{index === 0 ? `${row.type === "app" ? "App" : name} in` : name}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
    </header>
  );
}

export function App({ target, route }: { target: Target; route: Route }): ReactNode {
  const View = VIEWS[route.tab];
  const { object } = route.query;
  return (
    <Loaded live={useLive<Picture>(pathOf(target))}>
      {(picture) => (
        <div className={object ? "beside-panel" : undefined}>
          <Title picture={picture} />
          <Causes picture={picture} route={route} />
          <nav className="tabs" aria-label="Views">
            {TABS.map((tab) => (
              <a key={tab} href={hrefOf({ target, tab })} aria-current={tab === route.tab ? "page" : undefined}>
                {tab}
              </a>
            ))}
          </nav>
          <View picture={picture} route={route} />
          {object && <ObjectPanel key={object} target={target} objectKey={object} route={route} />}
        </div>
      )}
    </Loaded>
  );
}
