import { at, listAt, type Path, withField } from "../resource/json.ts";
import type { KubeObject } from "../resource/object.ts";

const UNKNOWN = /(?:^|: |\s)(\.\S.*?): field not declared in schema/gm;
const KEY = /(\w+)=(?:"((?:[^"\\]|\\.)*)"|([^,\]]+))/g;

/** Follows a path as the server writes it, such as `.spec.containers[name="main"].imagePulPolicy`. */
function resolve(value: unknown, text: string): Path | undefined {
  if (text === "") return [];
  const selector = /^\[((?:"(?:[^"\\]|\\.)*"|[^\]"])*)\]/.exec(text);
  const candidates: [string | number, number][] = [];
  if (selector) {
    const keys = [...(selector[1] ?? "").matchAll(KEY)];
    // A key that the manifest leaves to its default, such as a port's protocol, is in the path all the same.
    const fits = (item: unknown): boolean =>
      keys.every(([, key = "", quoted, bare]) => [undefined, quoted ?? bare].includes(at(item, key)?.toString()));
    candidates.push([keys.length > 0 ? listAt(value).findIndex(fits) : Number(selector[1]), selector[0].length]);
  } else {
    // A field's name may hold dots.
    for (const key of Object.keys(value ?? {})) if (text.startsWith(`.${key}`)) candidates.push([key, key.length + 1]);
  }
  for (const [step, length] of candidates) {
    const rest = at(value, step) === undefined ? undefined : resolve(at(value, step), text.slice(length));
    if (rest) return [step, ...rest];
  }
  return undefined;
}

/**
 * The object without the fields that a rejection calls unknown, or undefined if it names none. A server-side apply
 * refuses these whatever its field validation, where a client-side one drops them.
 */
export function withoutUnknownFields(
  object: KubeObject,
  rejection: string,
): { object: KubeObject; fields: string[] } | undefined {
  const fields = [...rejection.matchAll(UNKNOWN)].flatMap(([, text]) => (text && resolve(object, text) ? text : []));
  const rest = fields.reduce((left, text) => withField(left, resolve(left, text) ?? [text], undefined), object);
  return fields.length > 0 ? { object: rest, fields } : undefined;
}
