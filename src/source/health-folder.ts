import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { FairleadError } from "../resource/errors.ts";
import { explainFileError } from "./file-errors.ts";
import { readText } from "./text.ts";

const SCRIPT = "health.lua";

export interface ScriptFile {
  readonly file: string;
  /** The group's folder, if there is one, and the kind's. */
  readonly folders: readonly string[];
  readonly text: string;
}

/** The health scripts in a folder that is laid out like Argo CD's `resource_customizations`. */
export async function readHealthFolder(root: string): Promise<ScriptFile[]> {
  const scripts = await scriptsUnder(root, []);
  if (scripts.length === 0) throw new FairleadError("input", `${root} holds no GROUP/KIND/${SCRIPT}.`);
  return scripts;
}

async function scriptsUnder(folder: string, folders: readonly string[]): Promise<ScriptFile[]> {
  const names = await readdir(folder).catch((error) => {
    throw new FairleadError("input", `${folder}: ${explainFileError(error)}`);
  });
  const scripts: ScriptFile[] = [];
  for (const name of names.filter((each) => !each.startsWith(".")).sort()) {
    const path = join(folder, name);
    if (name === SCRIPT && folders.length > 0) scripts.push({ file: path, folders, text: await readText(path) });
    else if (folders.length < 2 && (await stat(path).catch(() => undefined))?.isDirectory()) {
      scripts.push(...(await scriptsUnder(path, [...folders, name])));
    }
  }
  return scripts;
}
