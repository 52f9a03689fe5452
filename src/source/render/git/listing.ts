/** What a commit holds. Two commits have the same content at a path if they have the same id there. */
export interface Listing {
  /** Of every file, folder and submodule, with its mode. */
  readonly ids: ReadonlyMap<string, string>;
  readonly links: readonly string[];
  /** About what it takes on disk. */
  readonly bytes: number;
}

const LINK = "120000";
const BLOCK = 4096;

/** From the output of `git ls-tree -r -t -z --long`. */
export function listingIn(output: string): Listing {
  const ids = new Map<string, string>();
  const links: string[] = [];
  let bytes = 0;
  for (const [, mode, id, size, path = ""] of output.matchAll(/(\d+) \w+ (\w+) +(\d*)-?\t([^\0]*)\0/g)) {
    ids.set(path, `${mode} ${id}`);
    if (mode === LINK) links.push(path);
    bytes += Math.max(Number(size), BLOCK);
  }
  return { ids, links, bytes };
}
