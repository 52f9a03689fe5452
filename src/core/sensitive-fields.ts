/**
 * The annotation that says where an object holds values that were decrypted or read from a Secret. It goes with the
 * object into the record and the cluster, so a reader with no key knows what to hide, for earlier revisions too.
 */
import { isUtf8 } from "node:buffer";
import { type FieldPath, getIn, getList, getText, parseJson } from "./json.ts";

export const SENSITIVE_FIELDS = "fairlead.dev/sensitive-fields";

/** Where a match starts, and where it ends. */
export type TextSpan = readonly [start: number, end: number];

export interface SensitiveField {
  /** An item of a list goes by its name if it has one, since a webhook may put others before it. */
  readonly path: FieldPath;
  /** The parts of its text that are secret, where that is not all of it. In a Secret, they count in the decoded text. */
  readonly spans?: readonly TextSpan[];
}

const isStep = (step: unknown): step is string | number => typeof step === "string" || typeof step === "number";
const isSpan = (span: unknown): span is TextSpan => Array.isArray(span) && span.every(Number.isInteger);

/** The fields in the mark of `marked`, which anyone may have edited, by their paths in `object`. */
export function listSensitiveFields(object: unknown, marked: unknown): SensitiveField[] {
  const mark = getText(marked, "metadata", "annotations", SENSITIVE_FIELDS);
  if (mark === undefined) return [];
  return getList(parseJson(mark)).flatMap((entry) => {
    const path = resolvePath(object, getList(entry, "path").filter(isStep));
    const spans = getList(entry, "spans").filter(isSpan);
    return path.length > 0 ? { path, ...(spans.length > 0 && { spans }) } : [];
  });
}

/** A path with the positions of the items that it names. It is empty if the object has no such field. */
function resolvePath(object: unknown, steps: FieldPath): FieldPath {
  const path: (string | number)[] = [];
  let value = object;
  for (const step of steps) {
    const isName = Array.isArray(value) && typeof step === "string";
    const key = isName ? getList(value).findIndex((item) => getIn(item, "name") === step) : step;
    value = getIn(value, key);
    if (value === undefined) return [];
    path.push(key);
  }
  return path;
}

/** The text that this is the base64 of, if it is. */
export function decodeBase64Text(text: string): string | undefined {
  const bytes = Buffer.from(text, "base64");
  return isUtf8(bytes) && bytes.toString("base64") === text ? bytes.toString() : undefined;
}
