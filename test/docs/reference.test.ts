import { existsSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Command } from "commander";
import { describe, expect, test } from "vitest";
import { createProgram } from "../../src/fronts/cli/program.ts";
import * as library from "../../src/index.ts";
import { blocksIn, PAGES, ROOT } from "./pages.ts";

const SILENT = { print: () => {}, writeError: () => {} };
const INDEX = "docs/README.md";
const EVERYTHING = [...PAGES.values()].join("\n");

/** The arguments of each `fairlead` command in a page's code blocks. */
function commandsIn(page: string): string[][] {
  const scripts = blocksIn(page).filter(({ language }) => language === "sh" || language === "");
  const lines = scripts.flatMap(({ text }) => text.replace(/\\\n/g, " ").split("\n"));
  return lines
    .flatMap((line) => [
      ...line.matchAll(/(?:^\s*|\$ |\| |&& |[$<]\((?:npx )?)fairlead ((?:"[^"]*"|'[^']*'|[^|&#>)"'])+)/g),
    ])
    .map(([, words]) => words.match(/(?:"[^"]*"|'[^']*'|\S)+/g).map((word) => word.replace(/["']/g, "")));
}

const anchorsOf = (page: string) =>
  [...page.matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test.each([...PAGES].flatMap(([path, page]) => commandsIn(page).map((args) => [path, args.join(" "), args])))(
  "%s: fairlead %s is a command",
  async (_path, _line, args) => {
    let actions = 0;
    await createProgram(SILENT, async () => void actions++).parseAsync(args, { from: "user" });
    expect(actions).toBe(1);
  },
);

test.each([...PAGES.keys()])("every link in %s leads somewhere", (path) => {
  const links = [...PAGES.get(path).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)];
  const broken = links.filter(([, file, anchor]) => {
    const target = file ? join(dirname(path), file) : path;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(PAGES.get(target)).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test("every path in the architecture page exists in src/", () => {
  const paths = PAGES.get("docs/architecture.md").match(/(?<=`)(?!src\/)[\w/-]+(\/|\.ts)(?=`)/g);
  expect(paths.filter((path) => !existsSync(join(ROOT, "src", path)))).toEqual([]);
});

describe("the docs name", () => {
  test("every flag", () => {
    const flagsOf = (command: Command) => [
      ...command.options.flatMap(({ long, hidden }) => (hidden ? [] : long)),
      ...command.commands.flatMap(flagsOf),
    ];
    const flags = new Set(flagsOf(createProgram(SILENT, async () => {})));
    expect([...flags].filter((flag) => !new RegExp(`${flag}(?![\\w-])`).test(EVERYTHING))).toEqual([]);
  });

  test("every export of the library", () => {
    expect(Object.keys(library).filter((name) => !EVERYTHING.includes(`\`${name}`))).toEqual([]);
  });

  test("every page, in the index that the README links to", () => {
    expect(PAGES.get("README.md")).toContain(`(${INDEX})`);
    const pages = [...PAGES.keys()].filter((path) => path !== "README.md" && path !== INDEX);
    expect(pages.filter((path) => !PAGES.get(INDEX).includes(`(${relative("docs", path)})`))).toEqual([]);
  });
});
