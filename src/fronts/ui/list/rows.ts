import type { AppRow } from "../../../query/view/model.ts";
import type { RowsUpdate } from "../../../query/view/protocol.ts";
import { toAppPath } from "../route.ts";

/** All the rows that the viewer may see, each by its path. */
export interface RowSet extends Pick<RowsUpdate, "server" | "notes"> {
  readonly rows: ReadonlyMap<string, AppRow>;
}

export function applyRowsUpdate(before: RowSet | undefined, update: RowsUpdate): RowSet {
  const rows = new Map(update.isWhole ? undefined : before?.rows);
  for (const path of update.removed) rows.delete(path);
  for (const row of update.rows) rows.set(toAppPath(row), row);
  return { rows, notes: update.notes, server: update.server ?? before?.server };
}

/** The reducer of the stream `apps`. */
export const ROWS = { reduce: applyRowsUpdate };
