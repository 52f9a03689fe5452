/** Lays out the rollout of an ApplicationSet. */
import type { SetRollout } from "../../../index.ts";
import { joinBlocks, type Line, type Mark, renderParagraph, renderTable, shortenCommits, toLines } from "./line.ts";

const MARK_OF_PHASE: Readonly<Record<SetRollout["phase"], Mark>> = {
  Complete: "done",
  Progressing: "busy",
  Paused: "note",
  Stopped: "failed",
};

const MAX_ROWS = 50;

/** Of many Applications, it shows those that have failed or are syncing first, and those that have passed last. */
export function renderRollout({ phase, message, applications }: SetRollout): Line[] {
  const order = ["Failed", "Progressing", "Pending", "Waiting", "Healthy"];
  const shown = new Set(
    applications.toSorted((a, b) => order.indexOf(a.status) - order.indexOf(b.status)).slice(0, MAX_ROWS),
  );
  const rows = applications
    .filter((each) => shown.has(each))
    .map(({ step, application, status, targetRevisions, message: why }) => [
      step === "-1" ? "none" : step,
      application,
      status,
      shortenCommits(targetRevisions.join(", ")),
      // The cause of a stop comes last, in full.
      status === "Healthy" || status === "Failed" ? "" : (why.split(/(?<=\.) /)[0] ?? ""),
    ]);
  const hidden = applications.length - rows.length;
  return joinBlocks([
    [
      ...(rows.length > 0 ? renderTable([["STEP", "APPLICATION", "STATUS", "REVISION", "MESSAGE"], ...rows]) : []),
      ...toLines(hidden > 0 ? [`and ${hidden} more, which -o json lists`] : [], { style: "dim" }),
    ],
    renderParagraph(MARK_OF_PHASE[phase], message),
  ]);
}
