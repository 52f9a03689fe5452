/** The log of an object's pods, which follows while the reader is at its end. */
import { memo, type ReactNode, type UIEvent, useLayoutEffect, useRef, useState } from "react";
import { formatCount } from "../../../core/wording.ts";
import type { AppTarget, ResourceDetail } from "../../../query/view/model.ts";
import type { LogUpdate } from "../../../query/view/protocol.ts";
import { type PageRoute, replaceQuery, toAppPath } from "../route.ts";
import { useReducedStream } from "../stream.ts";
import { Loaded } from "../widgets.tsx";
import { appendToLog, type LogBuffer, MAX_LINES, type NumberedLine } from "./buffer.ts";

const LOG = { reduce: appendToLog, isEnd: ({ isEnd = false }: LogUpdate) => isEnd };
/** How many pixels from the end still count as at the end. */
const SLACK = 12;

const Line = memo(function Line({ line, showsPod }: { line: NumberedLine; showsPod: boolean }): ReactNode {
  const time = new Date(line.time);
  return (
    <div>
      <span className="dim" title={`${line.pod}, ${line.time}`}>
        {!Number.isNaN(time.getTime()) && `${time.toTimeString().slice(0, 8)} `}
        {showsPod && `${line.pod.split("-").at(-1)} `}
      </span>
      {line.text}
    </div>
  );
});

function Lines({ log }: { log: LogBuffer }): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  // The lines stand still while the reader is above the end, so that dropping old ones cannot move the text.
  const [held, hold] = useState<LogBuffer["lines"]>();
  const lines = held ?? log.lines;
  useLayoutEffect(() => {
    if (!held && lines.length > 0) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [held, lines]);
  const onScroll = ({ currentTarget: { scrollHeight, scrollTop, clientHeight } }: UIEvent): void =>
    hold(scrollHeight - scrollTop - clientHeight > SLACK ? lines : undefined);
  const unseen = (log.lines.at(-1)?.number ?? 0) - (lines.at(-1)?.number ?? 0);
  const showsPod = lines.some(({ pod }) => pod !== lines[0]?.pod);
  return (
    <>
      {log.note && <p className="note">{log.note}</p>}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: The keyboard must be able to scroll it. */}
      <div ref={box} className="code log" role="log" aria-label="Log" aria-live="off" tabIndex={0} onScroll={onScroll}>
        {lines.map((line) => (
          <Line key={line.number} line={line} showsPod={showsPod} />
        ))}
        {lines.length === 0 && <span className="dim">No lines.</span>}
      </div>
      <p className="log-state dim">
        {log.isEnd ? "The log has ended." : held ? "Held while you read." : "Following."}
        {lines.length === MAX_LINES && ` These are the last ${MAX_LINES} lines.`}
      </p>
      {held && (
        <button type="button" className="primary log-follow" onClick={() => hold(undefined)}>
          {unseen > 0 ? `Show ${formatCount(unseen, "new line")}` : "Go to the end"}
        </button>
      )}
    </>
  );
}

export function Log({
  target,
  resource,
  route,
}: {
  target: AppTarget;
  resource: ResourceDetail;
  route: PageRoute;
}): ReactNode {
  const { containers, node } = resource;
  const container = containers.find(({ name }) => name === route.query.container) ?? containers[0];
  const isPrevious = route.query.previous === "true" && container?.hasRestarted === true;
  const search = new URLSearchParams({
    key: node.key,
    ...(container && { container: container.name }),
    ...(isPrevious && { previous: "true" }),
  });
  const path = `${toAppPath(target)}/logs?${search}`;
  const live = useReducedStream(path, LOG);
  return (
    <div className="log-view">
      <div className="filters">
        {container && (
          <label className="check">
            Container
            <select value={container.name} onChange={({ target }) => replaceQuery(route, { container: target.value })}>
              {containers.map(({ name }) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </label>
        )}
        {container?.hasRestarted && (
          <label className="check">
            <input
              type="checkbox"
              checked={isPrevious}
              onChange={({ target }) => replaceQuery(route, { previous: target.checked ? "true" : undefined })}
            />
            Before the last restart
          </label>
        )}
      </div>
      <Loaded live={live}>{(log) => <Lines key={path} log={log} />}</Loaded>
    </div>
  );
}
