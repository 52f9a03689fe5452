import type { App } from "../../index.ts";

const LIST_WIDTH = 100;

export function formatApp({ namespace, name }: App): string {
  return `${namespace}/${name}`;
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

/** In the order in which each key first appears. */
export function groupBy<T, Key>(items: Iterable<T>, keyOf: (item: T) => Key): Map<Key, T[]> {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** `["2 created", "1 updated"]` */
export function tally(words: readonly string[]): string[] {
  return [...groupBy(words, (word) => word)].map(([word, all]) => `${all.length} ${word}`);
}

/** The items with commas between them, on as many lines as they need. */
export function wrapList(items: readonly string[]): string[] {
  const lines: string[] = [];
  for (const [at, item] of items.entries()) {
    const text = at < items.length - 1 ? `${item},` : item;
    const last = lines.at(-1);
    if (last !== undefined && last.length + text.length < LIST_WIDTH) lines[lines.length - 1] = `${last} ${text}`;
    else lines.push(text);
  }
  return lines;
}
