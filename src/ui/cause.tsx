import type { ReactNode } from "react";
import { pathToCause, rootCause } from "../health/verdict.ts";
import { formatRef, keyOf } from "../resource/identity.ts";
import { formatOrigin } from "../resource/object.ts";
import type { Picture, Verdict } from "../view/model.ts";
import { Icon, type Tone, toneOf } from "./marks.tsx";
import { hasFailed, operationOf } from "./ranking.ts";
import { hrefWith, type Route } from "./route.ts";

const MOST_SHOWN = 3;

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
        <strong>{label}</strong> {text.charAt(0).toUpperCase() + text.slice(1)}. {where && <code>{where}</code>}
      </p>
    )
  );
}

export function RemedyFor({ verdict }: { verdict: Verdict }): ReactNode {
  const { remedy, source } = pathToCause(verdict).findLast((each) => each.remedy) ?? {};
  const label = verdict.state === "progressing" ? "If it stays so" : undefined;
  return <Remedy text={remedy} where={source && formatOrigin(source)} label={label} />;
}

/** From an object down to its root cause, with the evidence. */
export function Chain({ verdict, route }: { verdict: Verdict; route: Route }): ReactNode {
  return (
    <ol className="chain">
      {pathToCause(verdict).map(({ subject, state, reason, message, alike, evidence }) => (
        <li key={`${keyOf(subject)} ${reason} ${message}`}>
          <Icon tone={toneOf(state)} />
          <div>
            <a href={hrefWith(route, { object: keyOf(subject) })}>{formatRef(subject, verdict.subject.namespace)}</a>{" "}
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

function Trouble({ verdict, others, route }: Picture["troubles"][number] & { route: Route }): ReactNode {
  const cause = rootCause(verdict);
  return (
    <Callout tone={toneOf(verdict.state)} heading={HEADINGS[verdict.state] ?? verdict.state}>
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
export function Causes({ picture, route }: { picture: Picture; route: Route }): ReactNode {
  const { row, troubles, deadlocks, notes, operation } = picture;
  // Where no object is in trouble by now, only the operation knows why it failed.
  const failure = troubles.length === 0 && hasFailed(row) ? operation?.message : undefined;
  const [headline, ...details] = failure?.split("\n") ?? [];
  const isExplained = troubles.length > 0 || failure !== undefined;
  const news = notes.filter(({ message }) => !(isExplained && /SyncError|last sync/.test(message)));
  return (
    <div className="causes" aria-live="polite">
      {deadlocks.map(({ cycle, fix, assumes }) => (
        <Callout key={cycle.join()} tone="bad" heading={assumes ? "Likely deadlock" : "Deadlock"}>
          <Remedy text={fix} />
          <pre className="evidence">{[...cycle, assumes].join("\n").trim()}</pre>
        </Callout>
      ))}
      {troubles.slice(0, MOST_SHOWN).map((trouble) => (
        <Trouble key={keyOf(trouble.verdict.subject)} {...trouble} route={route} />
      ))}
      {troubles.length > MOST_SHOWN && <p className="note">The graph has {troubles.length - MOST_SHOWN} more.</p>}
      {headline && (
        <Callout tone="bad" heading={operationOf(row)}>
          <h2>{headline}</h2>
          {details.length > 0 && <pre className="evidence">{details.join("\n")}</pre>}
          <p className="dim">
            That is how it ended. No object is in trouble now: once any cause is mended, run it again.
          </p>
        </Callout>
      )}
      {news.map(({ problem, message, remedy }) => (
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
