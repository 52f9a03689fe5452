/**
 * Parameters as Helm's flags. Text goes by `--set-file`, which means the same as `--set` and keeps it out of the process
 * list. Only numbers, booleans and null have to be arguments, since a file cannot give them their type.
 */
import { FairleadError } from "../../../resource/errors.ts";
import type { HelmParameter } from "../source.ts";

export interface Assignments {
  /** For `--set`. */
  readonly typed: readonly string[];
  /** Texts by their keys. */
  readonly texts: ReadonlyMap<string, string>;
}

const KEY = /^(?:[^\\=,]|\\.)+$/;
const LIST_ITEM = /((?:[^\\,]|\\[\s\S])*),/g;

/** An `=` or a comma would end the key, and begin an assignment of its own. */
export function checkKey(key: string): string {
  if (KEY.test(key)) return key;
  throw new FairleadError("input", "A Helm parameter's name is empty, or holds an = or a comma with no \\ before it.");
}

export function assignmentsOf(parameters: readonly HelmParameter[]): Assignments {
  // As in Helm, --set-string wins over --set, and otherwise the later does.
  const ordered = parameters.toSorted((a, b) => Number(a.forceString ?? false) - Number(b.forceString ?? false));
  const typed: string[] = [];
  const texts = new Map<string, string>();
  for (const { name, value = "", forceString } of ordered) {
    // Helm reads files last, so an earlier text would otherwise come back over this.
    for (const key of texts.keys()) if (isAtOrBelow(key, name)) texts.delete(key);
    const take = (key: string, written: string): string => {
      const text = written.replace(/\\([\s\S])/g, "$1");
      if (!forceString && isTyped(text)) return text;
      texts.set(key, text);
      return "";
    };
    const items = listItems(value)?.map((item, index) => take(`${name}[${index}]`, item));
    const shown = items ? `{${items.join(",")}}` : take(name, value);
    checkKey(name);
    if (shown !== "") typed.push(`${name}=${shown}`);
  }
  return { typed, texts };
}

function listItems(value: string): string[] | undefined {
  if (!value.startsWith("{") || !value.endsWith("}")) return undefined;
  return Array.from(`${value.slice(1, -1)},`.matchAll(LIST_ITEM), ([, item = ""]) => item);
}

function isAtOrBelow(key: string, parent: string): boolean {
  return key === parent || key.startsWith(`${parent}.`) || key.startsWith(`${parent}[`);
}

function isTyped(text: string): boolean {
  if (/^(?:true|false|null|0)$/i.test(text)) return true;
  return /^(?:[1-9]|[-+]\d)\d{0,18}$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text);
}
