import { join } from "node:path";
import { build } from "vite";

/** The web page as `ui.js` and `ui.css`, in the shape of an esbuild result. src/server/page.ts serves them. */
export async function bundlePage(root) {
  const { output } = await build({
    root,
    configFile: false,
    envDir: false,
    publicDir: false,
    logLevel: "warn",
    // A test runner's NODE_ENV would otherwise bring React's development build.
    define: { "process.env.NODE_ENV": '"production"' },
    oxc: { jsx: { development: false } },
    build: {
      write: false,
      modulePreload: false,
      // An older target would rewrite light-dark() into what the choice of theme cannot switch.
      cssTarget: ["chrome123", "firefox121", "safari17.5"],
      rolldownOptions: {
        input: join(root, "src/fronts/ui/main.tsx"),
        output: { entryFileNames: "ui.js", assetFileNames: "ui[extname]" },
      },
    },
  });
  const inputs = Object.fromEntries(output.flatMap(({ moduleIds = [] }) => moduleIds.map((id) => [id, {}])));
  return {
    outputFiles: output.map(({ fileName, code, source }) => ({ path: fileName, text: code ?? source })),
    metafile: { outputs: { page: { inputs } } },
  };
}
