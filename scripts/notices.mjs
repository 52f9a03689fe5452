import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";

const PACKAGE_FOLDER = /^.*node_modules\/(?:@[^/]+\/)?[^/]+/;
const LICENCE_FILE = /^(licen[cs]e|copying|notice)/i;

/** The licence of every package that has code in the bundle that this esbuild metafile describes, or a copied file. */
export function noticesFor(metafile, root, copied) {
  const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
  const folders = new Set([...inputs, ...copied].flatMap((input) => PACKAGE_FOLDER.exec(input) ?? []));
  const notices = new Set([...folders].map((folder) => noticeOf(resolve(root, folder))));
  const heading = "The files in this folder contain code from these packages.";
  // wasmoon's licence file leaves out the program that it compiles.
  notices.add("Lua 5.4 (MIT, on the terms given for wasmoon), in lua.wasm\n\nCopyright (c) Lua.org, PUC-Rio.");
  // So does jq-wasm's.
  notices.add(
    "jq 1.8 (MIT, on the terms given for jq-wasm), with Oniguruma (BSD-2-Clause)\n\n" +
      "jq is copyright (c) 2012 Stephen Dolan. Oniguruma is copyright (c) K.Kosako.",
  );
  return `${[heading, ...[...notices].sort()].join(`\n\n${"-".repeat(80)}\n\n`)}\n`;
}

function noticeOf(folder) {
  const { name, version, license, author } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const texts = readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile() && LICENCE_FILE.test(entry.name))
    .map((entry) => readFileSync(join(folder, entry.name), "utf8").trim());
  const credit = author ? `, by ${author.name ?? author}` : "";
  return [`${name} ${version} (${license ?? "licence below"})${credit}`, ...texts].join("\n\n");
}
