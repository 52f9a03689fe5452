import type { Path } from "../resource/json.ts";

/** A key or value as it was written. */
export interface Outline {
  /** The line in the file. */
  readonly line: number;
  readonly value: unknown;
  /** A mapping's keys, in the order written, repeats included. */
  readonly keys?: readonly Key[];
  /** A list's items. One that was left empty has no outline. */
  readonly items?: readonly (Outline | undefined)[];
}

export interface Key {
  readonly name: string;
  readonly line: number;
  /** Whether this is `<<`. */
  readonly merges: boolean;
  readonly child: Outline | undefined;
}

/** The line of a field's key or of a list's item, else of the nearest ancestor that is written there. */
export function lineAt(root: Outline, path: Path): number {
  let outline: Outline | undefined = root;
  let line = root.line;
  for (const step of path) {
    const key: Key | undefined = outline?.keys?.findLast(({ name }) => name === String(step));
    const item: Outline | undefined = outline?.items?.[Number(step)];
    line = (key ?? item)?.line ?? line;
    outline = key?.child ?? item;
  }
  return line;
}
