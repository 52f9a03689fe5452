import type { ReactNode } from "react";
import { formatRef, toKey } from "../../core/identity.ts";
import { compareStages, formatStage } from "../../core/stage.ts";
import type { SyncTrace } from "../../query/view/model.ts";
import { type PageRoute, toHrefWith } from "./route.ts";
import { Ago, EmptyState, formatLength, getTone, Icon, type ViewProps } from "./widgets.tsx";

const MAX_PER_STAGE = 6;

type StageSpan = SyncTrace["stages"][number];
type Span = Pick<StageSpan, "from" | "to">;

const measureSpan = ({ from, to }: Span): number => to - from;

function Bar({ span, whole, tone }: { span: Span; whole: number; tone: string }): ReactNode {
  const share = (time: number): string => `${(100 * time) / Math.max(whole, 1)}%`;
  return (
    <>
      <span className="track">
        <span className={`bar ${tone}`} style={{ left: share(span.from), width: share(measureSpan(span)) }} />
      </span>
      <span className="length">{formatLength(measureSpan(span))}</span>
    </>
  );
}

function StageSpans({ span, trace, route }: { span: StageSpan; trace: SyncTrace; route: PageRoute }): ReactNode {
  const longest = trace.objects.filter(({ stage }) => compareStages(stage, span.stage) === 0).slice(0, MAX_PER_STAGE);
  return (
    <section>
      <h2 className="span">
        <span className="stage-name">{formatStage(span.stage)}</span>
        <Bar span={span} whole={trace.length} tone="idle" />
      </h2>
      {longest.map((each) => (
        <a key={toKey(each.ref)} className="span" href={toHrefWith(route, { object: toKey(each.ref) })}>
          <span className="span-name">
            <Icon tone={getTone(each.state)} />
            <span>
              {formatRef(each.ref)}
              {each.state !== "ready" && `: ${each.state}`}
              {each.awaited && <small className="dim">Its last wait: {each.awaited}</small>}
            </span>
          </span>
          <Bar span={each} whole={trace.length} tone={getTone(each.state)} />
        </a>
      ))}
      {span.size > longest.length && <p className="dim rest">and {span.size - longest.length} that took less</p>}
    </section>
  );
}

export function Timeline({ detail: { trace, row }, route }: ViewProps): ReactNode {
  const isRunning = row.phase === "running";
  if (!trace?.stages.length) {
    const [title, text] = isRunning
      ? ["A sync is running", "Its timeline is recorded when it ends."]
      : ["No timeline", "Fairlead records one with each sync that changes something."];
    return (
      <EmptyState title={title}>
        <p>{text}</p>
      </EmptyState>
    );
  }
  const [slowest] = trace.stages.toSorted((a, b) => measureSpan(b) - measureSpan(a));
  return (
    <>
      <p>
        The sync that began <Ago time={trace.startedAt} /> {isRunning ? "is recorded up to" : "took"}{" "}
        <strong>{formatLength(trace.length)}</strong>.{" "}
        {slowest &&
          trace.stages.length > 1 &&
          `The longest stage was ${formatStage(slowest.stage)}, at ${formatLength(measureSpan(slowest))}.`}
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
