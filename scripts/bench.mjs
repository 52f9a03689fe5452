// Node 20 cannot run TypeScript, so the benchmark is bundled first. Arguments go to bench/main.ts.
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";

const outfile = resolve("node_modules/.cache/fairlead/bench.mjs");
await build({
  entryPoints: ["bench/main.ts"],
  outfile,
  bundle: true,
  format: "esm",
  platform: "node",
  packages: "external",
});
await import(pathToFileURL(outfile));
