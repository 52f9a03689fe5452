/** The page of one app or set: its title, what is wrong with it, and its tabs. */
import type { ReactNode } from "react";
import type { AppTarget } from "../../query/view/model.ts";
import type { AppView } from "../../query/view/protocol.ts";
import { ActionBar, RolloutNotice, RunningNotice, WaitingRequestNotice } from "./actions/bar.tsx";
import { Causes } from "./cause.tsx";
import { RelativesGraph } from "./graph/app-graph.tsx";
import { ObjectGraph } from "./graph/object-graph.tsx";
import { History } from "./history.tsx";
import { ObjectPanel } from "./object.tsx";
import { formatOperation, TYPE_NAMES } from "./ranking.ts";
import { type PageRoute, TABS, toAppPath, toHref } from "./route.ts";
import { SearchButton } from "./search.tsx";
import { useStream } from "./stream.ts";
import { Timeline } from "./timeline.tsx";
import { Ago, Badge, Facts, Loaded, type ViewProps } from "./widgets.tsx";

const VIEWS = { graph: ObjectGraph, related: RelativesGraph, timeline: Timeline, history: History };

function Title({ view }: { view: AppView }): ReactNode {
  const { row, destination } = view;
  const facts = {
    [`${TYPE_NAMES[row.type]} in`]: row.namespace,
    Project: row.project,
    Runs: row.revision && <code>{row.type === "app" ? `revision ${row.revision}` : row.revision}</code>,
    "Failed at": row.failedRevision && <code>{row.failedRevision}</code>,
    Latest: row.latestRevision && <code>{row.latestRevision}</code>,
    "Deploys to": destination && [destination.namespace, destination.cluster].filter(Boolean).join(" on "),
    Source: row.source,
  };
  return (
    <header className="title">
      <h1>{row.name}</h1>
      <Badge state={row.health} />
      <Badge state={row.sync} />
      {row.phase && (
        <span className="dim">
          {formatOperation(row)} <Ago time={row.changedAt} />
        </span>
      )}
      <ActionBar view={view} />
      <Facts facts={facts} />
    </header>
  );
}

function Tabs({ detail, route }: ViewProps): ReactNode {
  const View = VIEWS[route.tab];
  const tabs = TABS.filter((tab) => tab !== "related" || detail.relatives.length > 0 || tab === route.tab);
  return (
    <>
      <nav className="tabs" aria-label="Views">
        {tabs.map((tab) => (
          <a
            key={tab}
            href={toHref({ target: route.target, tab })}
            aria-current={tab === route.tab ? "page" : undefined}
          >
            {tab}
          </a>
        ))}
      </nav>
      <View detail={detail} route={route} />
    </>
  );
}

export function AppPage({ target, route }: { target: AppTarget; route: PageRoute }): ReactNode {
  const live = useStream<AppView>(toAppPath(target));
  const parent = live.value?.row.parent;
  const { object } = route.query;
  return (
    <>
      <nav className="crumbs" aria-label="Breadcrumbs">
        <a href={toHref({})}>All apps</a>
        {parent && <a href={toHref({ target: parent })}>{parent.name}</a>}
        <SearchButton nodes={live.value?.nodes ?? []} route={route} />
      </nav>
      <Loaded live={live}>
        {(view) => (
          <div className={[object && "with-panel", view.absence && "stale"].filter(Boolean).join(" ")}>
            <Title view={view} />
            {view.absence && <p className="note warn">{view.absence}</p>}
            <WaitingRequestNotice view={view} />
            <RunningNotice view={view} />
            <RolloutNotice view={view} />
            <Causes detail={view} route={route} />
            {target.type === "applicationset" ? (
              <RelativesGraph detail={view} route={route} />
            ) : (
              <Tabs detail={view} route={route} />
            )}
            {object && <ObjectPanel key={object} detail={view} route={route} />}
          </div>
        )}
      </Loaded>
    </>
  );
}
