import { createScriptCheck } from "../../src/health/lua/script-check.ts";
import type { KubeObject } from "../../src/index.ts";
import { readLuaBinary } from "../../src/source/parse/config-files.ts";

const binary = await readLuaBinary();

export const WIDGET: KubeObject = { apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "one" } };

/** A check that runs this script on every kind. */
export function checkOf(text: string, useOpenLibs = true) {
  return createScriptCheck([[{ pattern: "*", text, useOpenLibs, name: "my.lua" }]], binary).check;
}

/** A script whose message is this expression, after any statements that end in `=>`. */
export function saying(code: string) {
  const [expression, statements = ""] = code.split("=>").reverse();
  return `${statements}\nreturn { status = "Healthy", message = tostring(${expression}) }`;
}
