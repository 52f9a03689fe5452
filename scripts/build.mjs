// Usage: node scripts/build.mjs [--outdir DIR] [--no-types] [--clean]
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, join, relative, resolve, sep } from "node:path";
import { parseArgs } from "node:util";
import { build } from "esbuild";
import { bundlePage } from "./build-page.mjs";
import { noticesFor } from "./notices.mjs";

const ROOT = resolve(import.meta.dirname, "..");

const ENTRY_POINTS = {
  cli: "src/fronts/cli/launch.ts",
  index: "src/index.ts",
  sandbox: "src/sandbox/index.ts",
  "sandbox-keeper": "src/sandbox/daemon.ts",
  pulumi: "src/fronts/pulumi/index.ts",
  "pulumi-providers": "src/fronts/pulumi/providers.ts",
};

/** One file with no chunks, since `terraform install` copies it out of the package. */
const PROVIDER = {
  entryPoints: { provider: "src/fronts/terraform/main.ts" },
  splitting: false,
  outExtension: { ".js": ".mjs" },
};

/** One file too, for the same reason. src/engine/threads/pool.ts starts it. */
const WORKER = { ...PROVIDER, entryPoints: { worker: "src/engine/threads/worker.ts" } };

/** A program apart. The vendors' libraries import CommonJS by name on demand, which fails from one chunk to another. */
const CLOUD_LOGIN = {
  entryPoints: { "cloud-login": "src/controller/settings/cloud/main.ts" },
  splitting: false,
  minifyWhitespace: true,
};

/** Bundled CommonJS packages call `require` for Node's own modules, and an ES module has none. */
const REQUIRE =
  'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);';

/** Not code, so it is copied. src/source/parse/config-files.ts reads it. */
const LUA = { from: "node_modules/wasmoon/dist/glue.wasm", to: "lua.wasm" };

/** A process started from an earlier build may still load that build's chunks. */
const KEEP_OLD_CHUNKS_MS = 10 * 60 * 1000;

/** The modules that may be loaded without the library, as main.ts is for `--help`. */
const LOADED_ALONE = [...Object.values(ENTRY_POINTS), "src/fronts/cli/main.ts"];

/**
 * Keeps the library in a few chunks. esbuild makes one for each set of on-demand modules that share some code, and Node
 * takes longer to link sixty than to compile them. The library is loaded before any such module is needed, so each can be
 * made to import all of it, which leaves nothing to split it by.
 */
const WHOLE_LIBRARY = {
  name: "whole-library",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^\..*\.ts$/ }, ({ kind, path, resolveDir }) => {
      if (kind !== "dynamic-import") return undefined;
      const file = relative(ROOT, resolve(resolveDir, path)).replaceAll(sep, "/");
      return LOADED_ALONE.includes(file) ? undefined : { path: file, namespace: "on-demand" };
    });
    onLoad({ filter: /./, namespace: "on-demand" }, ({ path }) => ({
      contents: `import "./${ENTRY_POINTS.index}"; export * from "./${path}";`,
      resolveDir: ROOT,
    }));
  },
};

function bundle(outdir, overrides = {}) {
  const { dependencies, peerDependencies } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  return build({
    absWorkingDir: ROOT,
    entryPoints: ENTRY_POINTS,
    outdir,
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20.19",
    chunkNames: "chunk-[hash]",
    external: Object.keys({ ...dependencies, ...peerDependencies }),
    banner: { js: REQUIRE },
    define: { BUNDLED_LUA: JSON.stringify(LUA.to), BUNDLED_WORKER: JSON.stringify("worker.mjs") },
    metafile: true,
    write: false,
    logLevel: "warning",
    ...overrides,
  });
}

/** Chunks go before the entry points that name them, each by a rename, so the folder always holds a whole build. */
function publish(outdir, files) {
  mkdirSync(outdir, { recursive: true });
  const isChunk = (name) => Number(name.startsWith("chunk-"));
  for (const name of [...files.keys()].sort((a, b) => isChunk(b) - isChunk(a))) {
    const partial = join(outdir, `.${name}.${process.pid}`);
    writeFileSync(partial, files.get(name), { mode: name === "cli.js" ? 0o755 : 0o644 });
    renameSync(partial, join(outdir, name));
  }
}

function removeOldChunks(outdir, files, writtenBefore) {
  for (const name of readdirSync(outdir)) {
    if (!name.startsWith("chunk-") || files.has(name)) continue;
    const path = join(outdir, name);
    if (statSync(path, { throwIfNoEntry: false })?.mtimeMs < writtenBefore) rmSync(path, { force: true });
  }
}

/** Checking is left to `npm run check`. */
function writeDeclarations(outdir, clean) {
  const types = join(outdir, "types");
  if (clean) rmSync(types, { recursive: true, force: true });
  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  const flags = ["--declaration", "--emitDeclarationOnly", "--noCheck", "--stripInternal", "--outDir", types];
  execFileSync(process.execPath, [tsc, ...flags], { cwd: ROOT, stdio: ["ignore", 2, 2] });
}

const { values: options } = parseArgs({
  options: { outdir: { type: "string" }, "no-types": { type: "boolean" }, clean: { type: "boolean" } },
});
const outdir = resolve(options.outdir ?? join(ROOT, "dist"));
const bundles = await Promise.all([
  bundle(outdir, { plugins: [WHOLE_LIBRARY] }),
  bundle(outdir, PROVIDER),
  bundle(outdir, WORKER),
  bundle(outdir, CLOUD_LOGIN),
  bundlePage(ROOT),
]).catch((error) => {
  // esbuild has printed the errors that it lists.
  if (error.errors) process.exit(1);
  throw error;
});

const outputFiles = bundles.flatMap((each) => each.outputFiles);
const metafile = { outputs: Object.assign({}, ...bundles.map((each) => each.metafile.outputs)) };
const files = new Map(outputFiles.map(({ path, text }) => [basename(path), text]));
files.set("cli.js", files.get("cli.js").replace(/^(#!.*\n)?/, "#!/usr/bin/env node\n"));
files.set(LUA.to, readFileSync(join(ROOT, LUA.from)));
files.set("THIRD-PARTY-NOTICES.txt", noticesFor(metafile, ROOT, [LUA.from]));
publish(outdir, files);
removeOldChunks(outdir, files, options.clean ? Number.POSITIVE_INFINITY : Date.now() - KEEP_OLD_CHUNKS_MS);
if (!options["no-types"]) writeDeclarations(outdir, options.clean);
