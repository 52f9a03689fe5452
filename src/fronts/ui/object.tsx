import { type ReactNode, useEffect, useRef } from "react";
import { formatStage } from "../../core/stage.ts";
import type { DetailSection, EventRow, ResourceDetail } from "../../query/view/model.ts";
import { AppLink, Chain, RemedyFor } from "./cause.tsx";
import { Diff } from "./diff.tsx";
import { describePlacement } from "./graph/fold.ts";
import { Log } from "./log/log.tsx";
import { toAppPath, toHrefWith } from "./route.ts";
import { useStream } from "./stream.ts";
import { Ago, Badge, Facts, Icon, Loaded, useKeyDown, type ViewProps } from "./widgets.tsx";

const PARTS = ["verdict", "events", "log", "diff", "manifest"] as const;

type PartProps = ViewProps & { resource: ResourceDetail };

function Lines({ part, isDiff }: { part: DetailSection<string>; isDiff?: boolean }): ReactNode {
  if ("whyEmpty" in part) return <p className="dim">{part.whyEmpty}</p>;
  return (
    <>
      <p className="dim">{part.title}</p>
      {isDiff ? <Diff lines={part.lines} /> : <pre className="code">{part.lines.join("\n")}</pre>}
    </>
  );
}

function Events({ part }: { part: DetailSection<EventRow> }): ReactNode {
  if ("whyEmpty" in part) return <p className="dim">{part.whyEmpty}</p>;
  return (
    <ul className="chain">
      {part.lines.map(({ about, isWarning, reason, message, count, at }) => (
        <li key={`${about} ${reason} ${message} ${at}`}>
          <Icon tone={isWarning ? "warn" : "idle"} />
          <div>
            <strong>{reason}</strong>{" "}
            <span className="dim">
              {about} · {count > 1 && `${count} times · `}
              <Ago time={at} />
            </span>
            <p>{message}</p>
          </div>
        </li>
      ))}
    </ul>
  );
}

function VerdictOn({ resource: { node, verdict }, detail, route }: PartProps): ReactNode {
  const stage = node.outside ? "Not declared by this app" : formatStage(node.stage);
  const placementNote = describePlacement(node);
  return (
    <>
      {verdict && node.state !== "held" ? (
        <>
          <RemedyFor verdict={verdict} />
          <Chain verdict={verdict} detail={detail} route={route} />
        </>
      ) : (
        <p>It {node.message}.</p>
      )}
      {placementNote && <p className="note">{placementNote}</p>}
      <Facts facts={{ Reason: node.reason, Stage: stage, Namespace: node.ref.namespace, Group: node.ref.group }} />
    </>
  );
}

function Details({ resource, detail, route }: PartProps): ReactNode {
  const { node } = resource;
  const parts = PARTS.filter(
    (each) => each !== "log" || (detail.may.logs && (node.hasLog || resource.containers.length > 0)),
  );
  const part = parts.find((each) => each === route.query.part) ?? "verdict";
  return (
    <>
      <header className="title">
        <h2>
          <span className="dim">{node.ref.kind}</span> {node.ref.name}
        </h2>
        <Badge state={node.state} />
        {node.differs && <Badge state="OutOfSync" />}
        {node.target && <AppLink target={node.target} />}
      </header>
      <nav className="tabs" aria-label="Parts">
        {parts.map((each) => (
          <a key={each} href={toHrefWith(route, { part: each })} aria-current={each === part ? "page" : undefined}>
            {each}
          </a>
        ))}
      </nav>
      {part === "log" ? (
        <Log target={detail.row} resource={resource} route={route} />
      ) : (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: The keyboard must be able to scroll it.
        <section key={part} className="panel-body" aria-label={part} tabIndex={0}>
          {part === "verdict" && <VerdictOn resource={resource} detail={detail} route={route} />}
          {part === "events" && <Events part={resource.events} />}
          {(part === "diff" || part === "manifest") && <Lines part={resource[part]} isDiff={part === "diff"} />}
        </section>
      )}
    </>
  );
}

/** The selected object. It lies over the foot of the page, so that opening it moves no box of the graph. */
export function ObjectPanel({ detail, route }: ViewProps): ReactNode {
  const search = new URLSearchParams({ key: route.query.object ?? "" });
  const live = useStream<ResourceDetail>(`${toAppPath(detail.row)}/object?${search}`);
  const panel = useRef<HTMLElement>(null);
  const closed = toHrefWith(route, { object: undefined, part: undefined, container: undefined, previous: undefined });
  useEffect(() => {
    const box = document.querySelector<HTMLElement>(".box[aria-current]");
    const opener = box ?? document.activeElement;
    box?.scrollIntoView({ block: "nearest" });
    panel.current?.focus({ preventScroll: true });
    return () => (opener instanceof HTMLElement ? opener.focus({ preventScroll: true }) : undefined);
  }, []);
  useKeyDown(({ key }) => {
    if (key === "Escape" && !document.querySelector("dialog[open]")) location.assign(closed);
  });
  return (
    <aside ref={panel} className="panel" aria-label="Object" tabIndex={-1}>
      <a className="close button quiet" href={closed}>
        Close <kbd>Esc</kbd>
      </a>
      <Loaded live={live}>{(resource) => <Details resource={resource} detail={detail} route={route} />}</Loaded>
    </aside>
  );
}
