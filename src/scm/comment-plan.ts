/** Decides what a comment says, which comments are Fairlead's, and what is to be done with them. It is pure. */
import { FairleadError } from "../core/errors.ts";
import type { ScmComment, ScmDriver } from "./providers/client.ts";

/** The first line of the comment, which no host shows. */
export function toMarker(key: string | undefined): string {
  if (key === undefined) return "<!-- fairlead-preview -->";
  if (/^[\w./-]{1,100}$/.test(key)) return `<!-- fairlead-preview: ${key} -->`;
  throw new FairleadError("input", "A comment's key must be 1 to 100 letters, digits, dots, slashes, - or _.");
}

/** A body as hosts store it, so that it can be compared with one that was read back. */
function normalizeBody(body: string): string {
  return body.replace(/\r\n?/g, "\n").replaceAll("\0", "\uFFFD").trimEnd();
}

const MOST_FITTINGS = 5;

/** The whole comment. `format` counts characters and a host may count bytes, so it is asked again if need be. */
export function composeComment(
  marker: string,
  format: (limit: number) => string,
  { commentLimit, escapeComment = (body) => body }: Pick<ScmDriver, "commentLimit" | "escapeComment">,
): string {
  const heading = `${marker}\n\n`;
  let room = commentLimit - heading.length;
  for (let fittings = 0; fittings < MOST_FITTINGS; fittings++) {
    const text = format(room);
    const body = escapeComment(normalizeBody(heading + text));
    const size = Buffer.byteLength(body);
    if (size <= commentLimit) return body;
    room = Math.floor((Math.min(room, text.length) * 0.98 * commentLimit) / size);
  }
  throw new FairleadError("failed", `The comment does not fit in the host's limit of ${commentLimit} bytes.`);
}

/**
 * The viewer's comments that start with the marker, oldest first. A marker further down does not count, since a
 * branch can put any text there.
 */
export function selectOwnComments(comments: readonly ScmComment[], viewer: string, marker: string): ScmComment[] {
  const own = comments.filter(({ author, body }) => author === viewer && body.startsWith(marker));
  // A comment shows on two pages if the list shifts, and must not pass for its own duplicate.
  return [...new Map(own.map((comment) => [comment.id, comment])).values()].sort((a, b) => a.id - b.id);
}

export interface CommentFacts {
  /** Oldest first. */
  readonly own: readonly ScmComment[];
  readonly body: string;
  readonly mayCreate: boolean;
  /** The commits that the body speaks for. Empty if that is not known. */
  readonly commits: readonly string[];
  /** The pull request's head, if the host tells it. */
  readonly headCommit: string | undefined;
}

export type CommentPlan =
  | { readonly outcome: "outdated" | "omitted" | "created" }
  | { readonly outcome: "updated" | "unchanged"; readonly id: number; readonly duplicates: readonly number[] };

/** Every run keeps the oldest comment, so runs that race never delete each other's last one. */
export function planComment({ own, body, mayCreate, commits, headCommit }: CommentFacts): CommentPlan {
  if (headCommit && commits.length > 0 && !commits.includes(headCommit)) return { outcome: "outdated" };
  const [kept, ...others] = own;
  if (!kept) return { outcome: mayCreate ? "created" : "omitted" };
  const outcome = normalizeBody(kept.body) === body ? "unchanged" : "updated";
  return { outcome, id: kept.id, duplicates: others.map(({ id }) => id) };
}
