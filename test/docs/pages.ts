import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";

export const ROOT = resolve(import.meta.dirname, "../..");

/** By their paths from the root. */
export const PAGES = new Map(
  ["README.md", "CONTRIBUTING.md", ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`)]
    .filter((path) => path.endsWith(".md"))
    .map((path) => [path, readFileSync(join(ROOT, path), "utf8")]),
);

export function blocksIn(page: string) {
  return [...page.matchAll(/^ *```(\w*)\n(.*?)^ *```$/gms)].map(([, language, text]) => ({ language, text }));
}
