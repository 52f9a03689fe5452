import type { FileHealth } from "../../index.ts";
import type { Line } from "./line.ts";
import { table } from "./table.ts";

export function renderHealth(judged: readonly FileHealth[]): Line[] {
  const rows = judged.map(({ file, kind, name, state, health, message }) => {
    return [file, name ? `${kind}/${name}` : kind, state, health || "-", message];
  });
  return table([["FILE", "OBJECT", "STATE", "HEALTH", "MESSAGE"], ...rows]);
}
