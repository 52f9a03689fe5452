import { type ReactNode, useEffect, useRef } from "react";
import { formatStage } from "../../core/stage.ts";
import type { AppTarget, DetailSection, EventRow, ResourceDetail } from "../../query/view/model.ts";
import { usePolled } from "./api.ts";
import { Chain, RemedyFor } from "./cause.tsx";
import { describePlacement } from "./graph/fold.ts";
import { type PageRoute, toAppPath, toHrefWith } from "./route.ts";
import { Ago, Badge, Facts, Icon, Loaded, useKeyDown } from "./widgets.tsx";

const PARTS = ["verdict", "events", "log", "diff", "manifest"] as const;
const SIGNS: Readonly<Record<string, string>> = { "+": "added", "-": "removed", "@": "dim" };

function Lines({ part, isDiff }: { part: DetailSection<string>; isDiff?: boolean }): ReactNode {
  if ("whyEmpty" in part) return <p className="dim">{part.whyEmpty}</p>;
  const signed = (line: string, index: number): ReactNode => (
    <span key={index} className={SIGNS[line.charAt(0)]}>{`${line}\n`}</span>
  );
  return (
    <>
      <p className="dim">{part.title}</p>
      <pre className="code">{isDiff ? part.lines.map(signed) : part.lines.join("\n")}</pre>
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

function VerdictOn({ resource: { node, verdict }, route }: { resource: ResourceDetail; route: PageRoute }): ReactNode {
  const stage = node.outside ? "Not declared by this app" : formatStage(node.stage);
  const placementNote = describePlacement(node);
  return (
    <>
      {verdict && node.state !== "held" ? (
        <>
          <RemedyFor verdict={verdict} />
          <Chain verdict={verdict} route={route} />
        </>
      ) : (
        <p>It {node.message}.</p>
      )}
      {placementNote && <p className="note">{placementNote}</p>}
      <Facts facts={{ Reason: node.reason, Stage: stage, Namespace: node.ref.namespace, Group: node.ref.group }} />
    </>
  );
}

function Details({ resource, route }: { resource: ResourceDetail; route: PageRoute }): ReactNode {
  const { node } = resource;
  const part = PARTS.find((each) => each === route.query.part) ?? "verdict";
  return (
    <>
      <p className="eyebrow dim">{node.ref.kind}</p>
      <header className="title">
        <h2>{node.ref.name}</h2>
        <Badge state={node.state} />
        {node.differs && <Badge state="OutOfSync" />}
      </header>
      <nav className="tabs" aria-label="Parts">
        {PARTS.map((each) => (
          <a key={each} href={toHrefWith(route, { part: each })} aria-current={each === part ? "page" : undefined}>
            {each}
          </a>
        ))}
      </nav>
      {part === "verdict" && <VerdictOn resource={resource} route={route} />}
      {part === "events" && <Events part={resource.events} />}
      {part !== "verdict" && part !== "events" && <Lines part={resource[part]} isDiff={part === "diff"} />}
    </>
  );
}

export function ObjectPanel({ target, route }: { target: AppTarget; route: PageRoute }): ReactNode {
  const search = new URLSearchParams({ key: route.query.object ?? "" });
  const live = usePolled<ResourceDetail>(`${toAppPath(target)}/object?${search}`);
  const panel = useRef<HTMLElement>(null);
  const closed = toHrefWith(route, { object: undefined, part: undefined });
  useEffect(() => {
    const opener = document.activeElement;
    panel.current?.focus();
    return () => (opener instanceof HTMLElement ? opener.focus({ preventScroll: true }) : undefined);
  }, []);
  useKeyDown(({ key }) => {
    if (key === "Escape" && !document.querySelector("dialog[open]")) location.assign(closed);
  });
  return (
    <aside ref={panel} className="panel" aria-label="Object" tabIndex={-1}>
      <a className="close" href={closed}>
        Close <kbd>Esc</kbd>
      </a>
      <Loaded live={live}>{(resource) => <Details resource={resource} route={route} />}</Loaded>
    </aside>
  );
}
