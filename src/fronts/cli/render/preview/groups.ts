/** Puts together what several apps have alike, even where it holds each one's own name. */
import { groupBy } from "../../../../core/collections.ts";

const PLACEHOLDER = "<app>";

/** A text with a placeholder wherever the app's name is a word of it. */
export function withoutAppName(text: string, app: string): string {
  const isInWord = (character: string | undefined): boolean => /[a-z\d]/i.test(character ?? "");
  return text.replaceAll(app, (name, at: number) =>
    isInWord(text[at - 1]) || isInWord(text[at + name.length]) ? name : PLACEHOLDER,
  );
}

export interface Group<T> {
  /** What the members have. It has a placeholder if they differ by their apps' names. */
  readonly text: string;
  readonly members: readonly [T, ...T[]];
}

/** Groups by text, and then those that are left alone by their text without the app's name. */
export function groupAlike<T extends { readonly app: string; readonly text: string }>(all: readonly T[]): Group<T>[] {
  const exact = groupBy(all, ({ text }) => text);
  const toKey = ({ app, text }: T): string => (exact.get(text)?.length === 1 ? withoutAppName(text, app) : text);
  return Array.from(groupBy(all, toKey), ([text, members]) => ({
    text: members.length > 1 ? text : members[0].text,
    members,
  }));
}
