import type { ReactNode } from "react";
import { formatRef, keyOf } from "../resource/identity.ts";
import { compareStages, formatStage } from "../resource/stage.ts";
import type { Picture, Trace } from "../view/model.ts";
import { Icon, toneOf } from "./marks.tsx";
import { hrefWith, type Route } from "./route.ts";
import { Blank } from "./states.tsx";
import { Ago, lengthOf } from "./time.tsx";

const MOST_IN_A_STAGE = 6;

type Span = Pick<Trace["stages"][number], "from" | "to">;

const lengthIn = ({ from, to }: Span): number => to - from;

function Bar({ span, whole, tone }: { span: Span; whole: number; tone: string }): ReactNode {
  const share = (time: number): string => `${(100 * time) / Math.max(whole, 1)}%`;
  return (
    <>
      <span className="track">
        <span className={`bar ${tone}`} style={{ left: share(span.from), width: share(lengthIn(span)) }} />
      </span>
      <span className="length">{lengthOf(lengthIn(span))}</span>
    </>
  );
}

function StageSpans({ span, trace, route }: { span: Trace["stages"][number]; trace: Trace; route: Route }): ReactNode {
  const longest = trace.objects.filter(({ stage }) => compareStages(stage, span.stage) === 0).slice(0, MOST_IN_A_STAGE);
  return (
    <section>
      <h3 className="span">
        <span className="stage-name">{formatStage(span.stage)}</span>
        <Bar span={span} whole={trace.length} tone="idle" />
      </h3>
      {longest.map((each) => (
        <a key={keyOf(each.ref)} className="span" href={hrefWith(route, { object: keyOf(each.ref) })}>
          <span className="span-name">
            <Icon tone={toneOf(each.state)} />
            <span>
              {formatRef(each.ref)}
              {each.state !== "ready" && `: ${each.state}`}
              {each.awaited && <small className="dim">Its last wait: {each.awaited}</small>}
            </span>
          </span>
          <Bar span={each} whole={trace.length} tone={toneOf(each.state)} />
        </a>
      ))}
      {span.size > longest.length && <p className="dim rest">and {span.size - longest.length} that took less</p>}
    </section>
  );
}

export function Timeline({ picture: { trace, row }, route }: { picture: Picture; route: Route }): ReactNode {
  const isRunning = row.phase === "running";
  if (!trace?.stages.length) {
    return (
      <Blank title={isRunning ? "A sync is running" : "No timeline"}>
        <p>
          {isRunning
            ? "Its timeline is recorded when it ends."
            : "Fairlead records one with each sync that changes something."}
        </p>
      </Blank>
    );
  }
  const [slowest] = trace.stages.toSorted((a, b) => lengthIn(b) - lengthIn(a));
  return (
    <>
      <p>
        The sync that began <Ago time={trace.startedAt} /> {isRunning ? "is recorded up to" : "took"}{" "}
        <strong>{lengthOf(trace.length)}</strong>.{" "}
        {slowest &&
          trace.stages.length > 1 &&
          `The longest stage was ${formatStage(slowest.stage)}, at ${lengthOf(lengthIn(slowest))}.`}
      </p>
      <div className="timeline card">
        {trace.stages
          .toSorted((a, b) => compareStages(a.stage, b.stage))
          .map((span) => (
            <StageSpans key={formatStage(span.stage)} span={span} trace={trace} route={route} />
          ))}
      </div>
    </>
  );
}
