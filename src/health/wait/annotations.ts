/** The annotations that say whether, for what and for how long an object is waited for. */
import { type Annotation, AnnotationError, getAnnotation, type KubeObject } from "../../core/object.ts";
import { parseDuration, SECOND } from "../../core/units.ts";
import { parseJsonPath } from "./jsonpath.ts";

/** One thing that a `waitFor` annotation asks for. `name` is the condition's type, or the path as it was written. */
export type WaitClause =
  | { readonly is: "condition"; readonly name: string; readonly wanted: string }
  | { readonly is: "jsonpath"; readonly name: string; readonly wanted?: string; readonly path: string };

const CONDITION = /^condition=([^=\s]+)(?:=(.+))?$/s;
/** A `jsonpath` clause. A brace in quotes does not end the path. */
const JSON_PATH = /^jsonpath=(\{((?:[^{}"'\\]|\\.|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')*)\})(?:=([^=].*))?$/s;
const FORMS =
  "must be jsonpath={.path}[=value] with no shell quotes, condition=Type[=Status], or a JSON array of these";

function parseClause(text: unknown, annotation: Annotation): WaitClause {
  if (typeof text !== "string") throw new AnnotationError(annotation, FORMS);
  const [, type, status = "True"] = CONDITION.exec(text) ?? [];
  if (type) return { is: "condition", name: type, wanted: status };
  const [, name, path = "", wanted] = JSON_PATH.exec(text) ?? [];
  if (!name) throw new AnnotationError(annotation, FORMS);
  try {
    // The clause keeps the text, as a plan must be plain data.
    parseJsonPath(path);
    return { is: "jsonpath", name, wanted, path };
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new AnnotationError(annotation, `has a path that cannot be read: ${error.message}`);
  }
}

function splitClauses(annotation: Annotation): unknown[] {
  if (!annotation.value.startsWith("[")) return [annotation.value];
  try {
    return JSON.parse(annotation.value);
  } catch {
    throw new AnnotationError(annotation, "starts as a JSON array but is not one");
  }
}

/** How an object's annotations ask for it to be waited for. */
export interface WaitRules {
  readonly skip: boolean;
  /** The clauses, all of which must hold. */
  readonly waitFor?: readonly WaitClause[];
  readonly timeout?: number;
  readonly grace?: number;
}

function parseSkip(object: KubeObject): boolean {
  const found = getAnnotation(object, "fairlead.dev/skip-await", "fairlead.dev/skipAwait", "pulumi.com/skipAwait");
  if (!found || found.value === "false") return false;
  // Pulumi ignores any other value, and so its users' manifests may hold one.
  if (found.value === "true" || found.name.startsWith("pulumi.com/")) return found.value === "true";
  throw new AnnotationError(found, 'must be "true" or "false"');
}

function parseWaitFor(object: KubeObject): WaitClause[] | undefined {
  const found = getAnnotation(object, "fairlead.dev/wait-for", "fairlead.dev/waitFor", "pulumi.com/waitFor");
  // To Pulumi, an empty value is none.
  if (!found?.value) return undefined;
  const texts = splitClauses(found);
  if (texts.length === 0) throw new AnnotationError(found, "must ask for at least one thing");
  return texts.map((text) => parseClause(text, found));
}

function parseDurationAnnotation(object: KubeObject, name: string): number | undefined {
  const found = getAnnotation(object, name);
  const duration = found && parseDuration(found.value);
  if (found && duration === undefined) throw new AnnotationError(found, "must be a duration, such as 90s or 5m");
  return duration;
}

function parseTimeout(object: KubeObject): number | undefined {
  const seconds = getAnnotation(object, "fairlead.dev/timeoutSeconds", "pulumi.com/timeoutSeconds");
  if (seconds && !/^\d+$/.test(seconds.value)) throw new AnnotationError(seconds, "must be a whole number of seconds");
  return parseDurationAnnotation(object, "fairlead.dev/timeout") ?? (seconds && Number(seconds.value) * SECOND);
}

/** Parses a manifest's wait rules. Throws an `AnnotationError` for a value that makes no sense. */
export function parseWaitRules(object: KubeObject): WaitRules {
  const skip = parseSkip(object);
  // Pulumi does not read a waitFor that skipAwait beats.
  const waitFor = skip ? undefined : parseWaitFor(object);
  return { skip, waitFor, timeout: parseTimeout(object), grace: parseDurationAnnotation(object, "fairlead.dev/grace") };
}

/** The wait rules of a live object. It was not checked as a manifest is, so malformed annotations are ignored. */
export function parseLiveWaitRules(live: KubeObject): WaitRules {
  try {
    return parseWaitRules(live);
  } catch (error) {
    if (error instanceof AnnotationError) return { skip: false };
    throw error;
  }
}
