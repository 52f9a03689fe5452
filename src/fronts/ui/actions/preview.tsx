/** Shows what a sync or a rollback would do. */
import { type ReactNode, useState } from "react";
import { formatRef, type ObjectRef, toKey } from "../../../core/identity.ts";
import { formatCount } from "../../../core/wording.ts";
import type { PreviewedChange, PreviewedRevision, SyncPreview } from "../../../query/view/protocol.ts";
import { Diff } from "../diff.tsx";
import { shortenRevision } from "../ranking.ts";
import { Ago, Icon } from "../widgets.tsx";

/** The most changes of one list whose diffs are open from the start. */
const MAX_OPEN = 8;

function Commit({ repoURL, revision, author, date, message }: PreviewedRevision): ReactNode {
  const [subject, ...body] = message?.trim().split("\n") ?? [];
  return (
    <div className="commit">
      <p>
        <code title={revision}>{shortenRevision(revision)}</code> <strong>{subject}</strong>
      </p>
      {body.length > 0 && <p className="commit-body">{body.join("\n").trim()}</p>}
      <p className="dim parts">
        {author && <span>{author}</span>}
        <Ago time={date} />
        <span>{repoURL}</span>
      </p>
    </div>
  );
}

function Change({
  change,
  home,
  startsOpen,
}: {
  change: PreviewedChange;
  home?: string;
  startsOpen: boolean;
}): ReactNode {
  const [isOpen, setOpen] = useState(startsOpen);
  const count = (sign: string): number => change.lines.filter((line) => line.startsWith(sign)).length;
  return (
    <details className="change" open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <strong>{formatRef(change.ref, home)}</strong>
        <span className="dim">
          +{count("+")} −{count("-")}
        </span>
      </summary>
      {isOpen &&
        (change.lines.length > 0 ? <Diff lines={change.lines} /> : <p className="dim">It has no diff to show.</p>)}
    </details>
  );
}

function Section({ title, size, children }: { title: string; size: number; children: ReactNode }): ReactNode {
  return (
    size > 0 && (
      <section aria-label={title}>
        <h3>
          {title} <span className="dim">{formatCount(size, "object")}</span>
        </h3>
        {children}
      </section>
    )
  );
}

/** `home` is the namespace that goes without saying. */
export function Preview({ preview, home }: { preview: SyncPreview; home?: string }): ReactNode {
  const { revisions, changes, kept, refusals, hooks, notes } = preview;
  const listChanges = (title: string, action: PreviewedChange["action"]): ReactNode => {
    const listed = changes.filter((change) => change.action === action);
    const startsOpen = action === "update" && listed.length <= MAX_OPEN;
    return (
      <Section title={title} size={listed.length}>
        {listed.map((change) => (
          <Change key={change.key} change={change} home={home} startsOpen={startsOpen} />
        ))}
      </Section>
    );
  };
  const toRemark = (ref: ObjectRef, text: string, isWarning = false): ReactNode => (
    <p key={`${toKey(ref)} ${text}`} className={isWarning ? "note bad" : "note"}>
      {isWarning && <Icon tone="bad" />}
      <span>
        <strong>{formatRef(ref, home)}</strong> {text}
      </span>
    </p>
  );
  return (
    <>
      {revisions.map((each) => (
        <Commit key={`${each.repoURL} ${each.revision}`} {...each} />
      ))}
      {notes.map((note) => (
        <p key={note} className="note warn">
          <Icon tone="warn" /> {note}
        </p>
      ))}
      <Section title="Would be refused" size={refusals.length}>
        {refusals.map(({ ref, message }) => toRemark(ref, message, true))}
      </Section>
      {changes.length + refusals.length === 0 && (
        <p className="note">This preview found no object that would change.</p>
      )}
      {listChanges("To prune", "prune")}
      {listChanges("To update", "update")}
      {listChanges("To create", "create")}
      <Section title="Hooks to run" size={hooks.length}>
        <p>{hooks.map((ref) => formatRef(ref, home)).join(", ")}</p>
      </Section>
      <Section title="No longer declared, but kept" size={kept.length}>
        {kept.map(({ ref, reason }) => toRemark(ref, reason))}
      </Section>
    </>
  );
}
