import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";

/** The build copies the binary beside the bundle, and defines this as its name there. */
declare const BUNDLED_LUA: string | undefined;

/** Lua, compiled to WebAssembly. */
export function readLuaBinary(): Promise<Uint8Array> {
  if (typeof BUNDLED_LUA === "string") return readFile(new URL(BUNDLED_LUA, import.meta.url));
  return readFile(createRequire(import.meta.url).resolve("wasmoon/dist/glue.wasm"));
}
