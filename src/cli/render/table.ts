import { type Line, printable } from "./line.ts";

const GAP = 3;

/** Rows in columns, as kubectl prints them. */
export function table(rows: readonly (readonly string[])[]): Line[] {
  const cells = rows.map((row) => row.map(printable));
  const widths = (cells[0] ?? []).map((_, at) => Math.max(...cells.map((row) => row[at]?.length ?? 0)) + GAP);
  return cells.map((row) => ({
    text: row
      .map((cell, at) => cell.padEnd(widths[at] ?? 0))
      .join("")
      .trimEnd(),
  }));
}
