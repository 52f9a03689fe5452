import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";

export const ROOT = resolve(import.meta.dirname, "../..");

const DOCS = readdirSync(join(ROOT, "docs"), { recursive: true, encoding: "utf8" }).map((path) => `docs/${path}`);

/** The text of each page, by its path from the root. */
export const PAGES = new Map(
  ["README.md", "CONTRIBUTING.md", ...DOCS]
    .filter((path) => path.endsWith(".md"))
    .map((path) => [path, readFileSync(join(ROOT, path), "utf8")]),
);

export function blocksIn(page: string) {
  return [...page.matchAll(/^ *```(\w*)\n(.*?)^ *```$/gms)].map(([, language, text]) => ({ language, text }));
}
