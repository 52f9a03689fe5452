import { at, type Path } from "../../resource/json.ts";

/** The field that a JSON pointer names in this value: one path, or none if there is no such field. */
export function pathsOfPointer(pointer: string, value: unknown): Path[] {
  const path: (string | number)[] = [];
  let current = value;
  for (const token of pointer.split("/").slice(1)) {
    const name = token.replaceAll("~1", "/").replaceAll("~0", "~");
    const key = Array.isArray(current) ? indexOf(name, current) : name;
    current = at(current, key);
    if (current === undefined) return [];
    path.push(key);
  }
  return [path];
}

/** Argo CD's library counts a negative index from the end. */
function indexOf(token: string, list: readonly unknown[]): number {
  if (!/^-?\d+$/.test(token)) return Number.NaN;
  const index = Number(token);
  return index < 0 ? list.length + index : index;
}
