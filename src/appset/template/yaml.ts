import { randomUUID } from "node:crypto";
import { isFields } from "../../resource/json.ts";
import { parseYaml } from "../../source/parse.ts";

/** What cannot change the shape of the YAML around it. It is left in place, so that `true` and `3` get their types. */
const INERT = /^(?:-?\w[\w.-]*)?$/;

/**
 * Parses what `render` makes, in which each value that it passes through `guard` stays text, whatever quotes, colons or
 * line breaks it holds. A word stands in for the value until the YAML has been read.
 */
export function yamlWithTexts(render: (guard: (text: string) => string) => string): unknown {
  const word = `x${randomUUID().replaceAll("-", "")}`;
  const standIns = new RegExp(`${word}(\\d+)x`, "g");
  const texts: string[] = [];
  const source = render((text) => (INERT.test(text) ? text : `${word}${texts.push(text) - 1}x`));
  const restored = (value: unknown): unknown => {
    if (typeof value === "string") return value.replace(standIns, (_, index: string) => texts[Number(index)] ?? "");
    if (Array.isArray(value)) return value.map(restored);
    return isFields(value) ? Object.fromEntries(Object.entries(value).map((entry) => entry.map(restored))) : value;
  };
  // A template that is one value and nothing else can only mean that the value is the YAML.
  if (source.trim() === `${word}0x`) return parseYaml(texts[0] ?? "", "as rendered")[0];
  return restored(parseYaml(source, "as rendered")[0]);
}
