import { formatOrigin, formatRef, formatStage, type Move, type Notice, type Plan } from "../../index.ts";
import { type Line, type Mark, section } from "./line.ts";

export type Remarks = Pick<Plan, "moves" | "hazards" | "assumptions">;

export function describeMove({ ref, from, to, because }: Move, namespace: string): string {
  return `${formatRef(ref, namespace)} moved from ${formatStage(from)} to ${formatStage(to)}: ${because}`;
}

/** A message that does not name its object is given the name. */
export function describeNotice({ ref, message, origin }: Notice, namespace: string): string {
  const about = !ref || message.includes(formatRef(ref)) ? "" : `${formatRef(ref, namespace)}: `;
  return `${about}${message}${origin ? ` (${formatOrigin(origin)})` : ""}`;
}

export function noticeLines(mark: Mark, notices: readonly Notice[], namespace: string): Line[] {
  return notices.map((notice) => ({ mark, text: describeNotice(notice, namespace) }));
}

/** What a plan says besides its order, a block for each heading. */
export function remarkBlocks({ moves, hazards, assumptions }: Remarks, namespace: string): Line[][] {
  const moved = moves.map((move): Line => ({ mark: "note", text: describeMove(move, namespace) }));
  const assumed = assumptions.map((text): Line => ({ mark: "idle", text }));
  return [
    section("Moved", moved),
    section("Hazards", noticeLines("warning", hazards, namespace)),
    section("Assumed", assumed),
  ];
}
