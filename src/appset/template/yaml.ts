import { randomUUID } from "node:crypto";
import { isFields } from "../../resource/json.ts";
import { parseYaml } from "../../source/parse.ts";

/** Where one of these stands alone, it gets its type. A text such as 1.10, 007 or null would not come back as it was. */
function isTyped(text: string): boolean {
  return /^(?:true|false)$/.test(text) || (Number.isFinite(Number(text)) && String(Number(text)) === text);
}

/**
 * Parses what `render` makes, in which each value that it passes through `guard` stays text, whatever quotes, colons or
 * line breaks it holds. A word stands in for the value until the YAML has been read.
 */
export function yamlWithTexts(render: (guard: (text: string) => string) => string): unknown {
  const word = `x${randomUUID().replaceAll("-", "")}`;
  const standIns = new RegExp(`${word}(\\d+)x`, "g");
  const alone = new RegExp(String.raw`(?<=^|[\s[{,]|":)${standIns.source}(?=$|[\s\]},])`, "g");
  const texts: string[] = [];
  // The same text gets the same word, as an anchor and its alias must.
  const words = new Map<string, string>();
  const source = render((text) => {
    const standIn = text && (words.get(text) ?? `${word}${texts.push(text) - 1}x`);
    words.set(text, standIn);
    return standIn;
  }).replace(alone, (standIn, index: string) => {
    const text = texts[Number(index)] ?? "";
    return isTyped(text) ? text : standIn;
  });
  const restored = (value: unknown): unknown => {
    if (typeof value === "string") return value.replace(standIns, (_, index: string) => texts[Number(index)] ?? "");
    if (Array.isArray(value)) return value.map(restored);
    return isFields(value) ? Object.fromEntries(Object.entries(value).map((entry) => entry.map(restored))) : value;
  };
  // A template that is one value and nothing else can only mean that the value is the YAML.
  if (source.trim() === `${word}0x`) return parseYaml(texts[0] ?? "", "as rendered")[0];
  return restored(parseYaml(source, "as rendered")[0]);
}
