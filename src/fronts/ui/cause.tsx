import type { ReactNode } from "react";
import { formatRef, toKey } from "../../core/identity.ts";
import { formatOrigin } from "../../core/object.ts";
import { capitalize } from "../../core/wording.ts";
import { findRootCause, traceToCause } from "../../health/verdict.ts";
import type { AppDetail, Verdict } from "../../query/view/model.ts";
import { formatOperation, hasFailed } from "./ranking.ts";
import { type PageRoute, toHrefWith } from "./route.ts";
import { getTone, Icon, type Tone, type ViewProps } from "./widgets.tsx";

const MAX_CAUSES = 3;

const HEADINGS: Readonly<Record<string, string>> = {
  failed: "Root cause",
  stalled: "Root cause",
  progressing: "Waiting for",
  suspended: "Suspended",
};

function Remedy({ text, where, label = "Fix" }: { text?: string; where?: string; label?: string }): ReactNode {
  return (
    text && (
      <p className="remedy">
        <strong>{label}</strong> {capitalize(text)}. {where && <code>{where}</code>}
      </p>
    )
  );
}

export function RemedyFor({ verdict }: { verdict: Verdict }): ReactNode {
  const { remedy, source } = traceToCause(verdict).findLast((each) => each.remedy) ?? {};
  const label = verdict.state === "progressing" ? "If it stays so" : undefined;
  return <Remedy text={remedy} where={source && formatOrigin(source)} label={label} />;
}

/** The chain from an object down to its root cause, with the evidence. */
export function Chain({ verdict, route }: { verdict: Verdict; route: PageRoute }): ReactNode {
  return (
    <ol className="chain">
      {traceToCause(verdict).map(({ subject, state, reason, message, alike, evidence }) => (
        <li key={`${toKey(subject)} ${reason} ${message}`}>
          <Icon tone={getTone(state)} />
          <div>
            <a href={toHrefWith(route, { object: toKey(subject) })}>{formatRef(subject, verdict.subject.namespace)}</a>{" "}
            {message}
            {alike && <span className="dim"> and {alike} more like it</span>}
            {evidence?.length ? <pre className="evidence">{evidence.join("\n")}</pre> : undefined}
          </div>
        </li>
      ))}
    </ol>
  );
}

function Callout({ tone, heading, children }: { tone: Tone; heading: string; children: ReactNode }): ReactNode {
  return (
    <section className={`callout ${tone}`} aria-label={heading}>
      <p className="eyebrow">
        <Icon tone={tone} /> {heading}
      </p>
      {children}
    </section>
  );
}

function Trouble({ verdict, others, route }: AppDetail["troubles"][number] & { route: PageRoute }): ReactNode {
  const cause = findRootCause(verdict);
  return (
    <Callout tone={getTone(verdict.state)} heading={HEADINGS[verdict.state] ?? verdict.state}>
      <h2>
        {formatRef(cause.subject, verdict.subject.namespace)} {cause.message}
      </h2>
      <RemedyFor verdict={verdict} />
      {(cause !== verdict || cause.evidence) && <Chain verdict={verdict} route={route} />}
      {others > 0 && (
        <p className="dim">{others === 1 ? "One more object has" : `${others} more objects have`} this cause.</p>
      )}
    </Callout>
  );
}

/** What the app is waiting for, and what to do about it. */
export function Causes({ detail, route }: ViewProps): ReactNode {
  const { row, troubles, deadlocks, notes, operation } = detail;
  // Where no object is in trouble by now, only the operation knows why it failed.
  const failure = troubles.length === 0 && hasFailed(row) ? operation?.message : undefined;
  const [headline, ...details] = failure?.split("\n") ?? [];
  const isExplained = troubles.length > 0 || failure !== undefined;
  const shownNotes = notes.filter(({ isAboutLastSync }) => !(isExplained && isAboutLastSync));
  return (
    <div className="causes" aria-live="polite">
      {deadlocks.map(({ cycle, fix, assumes }) => (
        <Callout key={cycle.join()} tone="bad" heading={assumes ? "Likely deadlock" : "Deadlock"}>
          <Remedy text={fix} />
          <pre className="evidence">{[...cycle, assumes].join("\n").trim()}</pre>
        </Callout>
      ))}
      {troubles.slice(0, MAX_CAUSES).map((trouble) => (
        <Trouble key={toKey(trouble.verdict.subject)} {...trouble} route={route} />
      ))}
      {troubles.length > MAX_CAUSES && <p className="note">The graph has {troubles.length - MAX_CAUSES} more.</p>}
      {headline && (
        <Callout tone="bad" heading={formatOperation(row)}>
          <h2>{headline}</h2>
          {details.length > 0 && <pre className="evidence">{details.join("\n")}</pre>}
          <p className="dim">
            That is how it ended. No object is in trouble now: once any cause is mended, run it again.
          </p>
        </Callout>
      )}
      {shownNotes.map(({ problem, message, remedy }) => (
        <div key={message} className={problem ? "note warn" : "note"}>
          {problem && <Icon tone="warn" />}
          <div>
            {message}
            <Remedy text={remedy} />
          </div>
        </div>
      ))}
    </div>
  );
}
