/** The program's entry point. It turns on Node's compile cache, which serves only what is loaded afterwards. */
import nodeModule from "node:module";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";

/** Node has it from 22.1 on. */
const { enableCompileCache } = nodeModule as { enableCompileCache?(folder: string): unknown };

/** The cache's folder. Node's default is in the temporary one, where another user could put code for this one to run. */
function getCompileCacheFolder(): string {
  const { XDG_CACHE_HOME: cache } = process.env;
  return join(cache && isAbsolute(cache) ? cache : join(homedir(), ".cache"), "fairlead", "compiled");
}

try {
  const folder = getCompileCacheFolder();
  if (isAbsolute(folder)) enableCompileCache?.(folder);
} catch {
  // A user with no home has no cache.
}
await import("./main.ts");
