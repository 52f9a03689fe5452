import { join } from "node:path";
import { at } from "../../../resource/json.ts";
import { parseYaml } from "../../parse.ts";
import { readText } from "../../text.ts";
import { kindOf } from "../place.ts";

/** Undefined if this is not a chart's folder. */
export async function chartVersionIn(folder: string): Promise<string | undefined> {
  const file = join(folder, "Chart.yaml");
  if (!(await kindOf(file))) return undefined;
  return String(at(parseYaml(await readText(file), file)[0], "version"));
}
