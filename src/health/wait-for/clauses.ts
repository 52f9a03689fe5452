import { type Annotation, AnnotationError } from "../../resource/annotation.ts";
import { type JsonPath, parsePath } from "./parse-path.ts";

/** One thing that a `waitFor` annotation asks for. `name` is the condition's type, or the path as it was written. */
export type Clause =
  | { readonly is: "condition"; readonly name: string; readonly wanted: string }
  | { readonly is: "jsonpath"; readonly name: string; readonly wanted?: string; readonly path: JsonPath };

const CONDITION = /^condition=([^=\s]+)(?:=(.+))?$/s;
/** A brace in quotes does not end the path. */
const JSON_PATH = /^jsonpath=(\{((?:[^{}"'\\]|\\.|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')*)\})(?:=([^=].*))?$/s;
const FORMS =
  "must be jsonpath={.path}[=value] with no shell quotes, condition=Type[=Status], or a JSON array of these";

function parseClause(text: unknown, annotation: Annotation): Clause {
  if (typeof text !== "string") throw new AnnotationError(annotation, FORMS);
  const [, type, status = "True"] = CONDITION.exec(text) ?? [];
  if (type) return { is: "condition", name: type, wanted: status };
  const [, name, path = "", wanted] = JSON_PATH.exec(text) ?? [];
  if (!name) throw new AnnotationError(annotation, FORMS);
  try {
    return { is: "jsonpath", name, wanted, path: parsePath(path) };
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new AnnotationError(annotation, `has a path that cannot be read: ${error.message}`);
  }
}

function textsOf(annotation: Annotation): unknown[] {
  if (!annotation.value.startsWith("[")) return [annotation.value];
  try {
    return JSON.parse(annotation.value);
  } catch {
    throw new AnnotationError(annotation, "starts as a JSON array but is not one");
  }
}

/** All of them must hold. Throws an `AnnotationError` for a malformed value. */
export function parseClauses(annotation: Annotation): Clause[] {
  const texts = textsOf(annotation);
  if (texts.length === 0) throw new AnnotationError(annotation, "must ask for at least one thing");
  return texts.map((text) => parseClause(text, annotation));
}
