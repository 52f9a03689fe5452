import { cp, mkdir, readdir, readlink, symlink } from "node:fs/promises";
import { basename, join } from "node:path";
import { isWithin } from "../place.ts";

const NEVER_READ = [".git", "node_modules"];

/**
 * Makes `target` look like `original`, with copies of `folders` and links to all that surrounds them. The copies may
 * then be written to, and every relative path in them still leads where it did.
 */
export async function shadow(original: string, target: string, folders: readonly string[]): Promise<void> {
  if (folders.includes(original)) {
    const filter = (path: string) => path === original || !NEVER_READ.includes(basename(path));
    return cp(original, target, { recursive: true, verbatimSymlinks: true, filter });
  }
  await mkdir(target);
  const below = folders.filter((folder) => isWithin(original, folder));
  const onTheWay = new Set(below.map((folder) => folder.slice(original.length).split("/").find(Boolean) ?? ""));
  // A folder may be passed through without the right to list it.
  const entries = await readdir(original, { withFileTypes: true }).catch(() => []);
  const links = entries.filter(({ name }) => !onTheWay.has(name));
  await Promise.all(
    links.map(async (entry) => {
      const path = join(original, entry.name);
      await symlink(entry.isSymbolicLink() ? await readlink(path).catch(() => path) : path, join(target, entry.name));
    }),
  );
  for (const name of onTheWay) await shadow(join(original, name), join(target, name), below);
}
