import { dirname, join, resolve } from "node:path";
import { FairleadError } from "../../../resource/errors.ts";
import type { Job } from "../job.ts";
import { kindOf, locate, nameOf } from "../place.ts";
import type { JsonnetOptions } from "../source.ts";
import { confineImports } from "./imports.ts";

interface Setup {
  readonly args: readonly string[];
  readonly libraries: readonly string[];
}

/** A function that gives the JSON of a file's objects. Nothing is done until it is first called. */
export function jsonnetFor(options: JsonnetOptions, job: Job): (file: string) => Promise<string> {
  const { place, workspace } = job;
  let setup: Promise<Setup> | undefined;
  return async (file) => {
    workspace.tenant?.witness?.roams();
    setup ??= prepare(options, job);
    const { args, libraries } = await setup;
    await confineImports(place, file, libraries);
    const env = place.root === undefined ? {} : { JSONNET_PATH: undefined };
    const exit = await workspace.attempt("jsonnet", [...args, "--", resolve(file)], { env });
    workspace.relay("jsonnet", exit);
    return asObjects(workspace.outputOf(exit, `jsonnet could not render ${nameOf(place, file)}`));
  };
}

async function prepare({ extVars = [], tlas = [], libs = [] }: JsonnetOptions, job: Job): Promise<Setup> {
  const { place, workspace, expand } = job;
  const own = (await kindOf(place.path)) === "folder" ? place.path : dirname(place.path);
  const named = await Promise.all(libs.map((path) => locate(place, place.root ?? ".", path)));
  const libraries = [own, ...named].map((path) => resolve(path));
  const args = libraries.flatMap((path) => ["--jpath", path]);
  for (const [flag, variables] of Object.entries({ ext: extVars, tla: tlas })) {
    for (const { name, value, code } of variables) {
      if (!/^[^=-][^=]*$/.test(name)) throw new FairleadError("input", "A Jsonnet variable's name is not valid.");
      workspace.hide(expand(value));
      // By file, which keeps the value out of the process list.
      const file = await workspace.write(expand(value), `<${name}>`);
      if (code) await confineImports(place, join(await workspace.scratch(), file), libraries);
      args.push(`--${flag}-${code ? "code" : "str"}-file`, `${name}=${file}`);
    }
  }
  return { args, libraries };
}

/** A program may give an array of objects. It is wrapped as text, since parsing it here would round large numbers. */
function asObjects(json: string): string {
  return json.trimStart().startsWith("[") ? `{"apiVersion": "v1", "kind": "List", "items": ${json}}` : json;
}
