import type { ReactNode } from "react";
import { formatRef, type ObjectRef, toKey } from "../../core/identity.ts";
import { formatOrigin } from "../../core/object.ts";
import { capitalize } from "../../core/wording.ts";
import { findRootCause, traceToCause } from "../../health/verdict.ts";
import type { AppDetail, AppTarget, GraphNode, Verdict } from "../../query/view/model.ts";
import { formatOperation, hasFailed } from "./ranking.ts";
import { toHref, toHrefWith, toNodeHref } from "./route.ts";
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

function findNode({ nodes }: AppDetail, subject: ObjectRef): GraphNode | undefined {
  const key = toKey(subject);
  return nodes.find((node) => node.key === key);
}

/** The chain from an object down to its root cause, with the evidence. */
export function Chain({ verdict, detail, route }: ViewProps & { verdict: Verdict }): ReactNode {
  const toLink = (subject: ObjectRef): string => {
    const node = findNode(detail, subject);
    return node ? toNodeHref(node, route) : toHrefWith(route, { object: toKey(subject) });
  };
  return (
    <ol className="chain">
      {traceToCause(verdict).map(({ subject, state, reason, message, alike, evidence }) => (
        <li key={`${toKey(subject)} ${reason} ${message}`}>
          <Icon tone={getTone(state)} />
          <div>
            <a href={toLink(subject)}>{formatRef(subject, verdict.subject.namespace)}</a> {message}
            {alike && <span className="dim"> and {alike} more like it</span>}
            {evidence?.length ? <pre className="evidence">{evidence.join("\n")}</pre> : undefined}
          </div>
        </li>
      ))}
    </ol>
  );
}

interface CalloutProps {
  readonly tone: Tone;
  readonly heading: string;
  /** A button or link that goes beside the text. */
  readonly action?: ReactNode;
  readonly children: ReactNode;
}

export function Callout({ tone, heading, action, children }: CalloutProps): ReactNode {
  return (
    <section className={`callout ${tone}`} aria-label={heading}>
      <div className="callout-text">
        <p className="eyebrow">
          <Icon tone={tone} /> {heading}
        </p>
        {children}
      </div>
      {action}
    </section>
  );
}

export function AppLink({ target }: { target: AppTarget }): ReactNode {
  return (
    <a className="button" href={toHref({ target })}>
      Open {target.name}
    </a>
  );
}

function Trouble({ verdict, others, detail, route }: AppDetail["troubles"][number] & ViewProps): ReactNode {
  const other = traceToCause(verdict)
    .map(({ subject }) => findNode(detail, subject)?.target)
    .findLast(Boolean);
  const cause = findRootCause(verdict);
  return (
    <Callout
      tone={getTone(verdict.state)}
      heading={HEADINGS[verdict.state] ?? verdict.state}
      action={other && <AppLink target={other} />}
    >
      <h2>
        {formatRef(cause.subject, verdict.subject.namespace)} {cause.message}
      </h2>
      <RemedyFor verdict={verdict} />
      {(cause !== verdict || cause.evidence) && <Chain verdict={verdict} detail={detail} route={route} />}
      {others > 0 && (
        <p className="dim">{others === 1 ? "One more object has" : `${others} more objects have`} this cause.</p>
      )}
    </Callout>
  );
}

/** What the app is waiting for, and what to do about it. */
export function Causes({ detail, route }: ViewProps): ReactNode {
  const { row, deadlocks, notes, operation, rollout, nodes } = detail;
  // The steps that a failure or a pause holds up are in a set's graph, which they would push out of sight.
  const failures = detail.troubles.filter(({ verdict }) => verdict.state === "failed" || verdict.state === "stalled");
  const troubles = row.type === "applicationset" && (failures.length > 0 || rollout) ? failures : detail.troubles;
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
        <Trouble key={toKey(trouble.verdict.subject)} {...trouble} detail={detail} route={route} />
      ))}
      {troubles.length > MAX_CAUSES && <p className="note">The graph has {troubles.length - MAX_CAUSES} more.</p>}
      {headline && (
        <Callout tone="bad" heading={formatOperation(row)}>
          <h2>{headline}</h2>
          {details.length > 0 && <pre className="evidence">{details.join("\n")}</pre>}
          <p className="dim">
            That is how it ended.{nodes.length > 0 && " No object is in trouble now."} Once any cause is mended, run it
            again.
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
