import { AnnotationError, annotationOf } from "../resource/annotation.ts";
import { parseDuration, SECOND } from "../resource/duration.ts";
import type { KubeObject } from "../resource/object.ts";
import { type Clause, parseClauses } from "./wait-for/clauses.ts";

/** How an object's annotations ask for it to be waited for. */
export interface WaitRules {
  readonly skip: boolean;
  readonly waitFor?: readonly Clause[];
  readonly timeout?: number;
  readonly grace?: number;
}

function skipOf(object: KubeObject): boolean {
  const found = annotationOf(object, "fairlead.dev/skip-await", "fairlead.dev/skipAwait", "pulumi.com/skipAwait");
  if (!found || found.value === "false") return false;
  // Pulumi ignores any other value, and so its users' manifests may hold one.
  if (found.value === "true" || found.name.startsWith("pulumi.com/")) return found.value === "true";
  throw new AnnotationError(found, 'must be "true" or "false"');
}

function waitForOf(object: KubeObject): Clause[] | undefined {
  const found = annotationOf(object, "fairlead.dev/wait-for", "fairlead.dev/waitFor", "pulumi.com/waitFor");
  // To Pulumi, an empty value is none.
  return found?.value ? parseClauses(found) : undefined;
}

function durationOf(object: KubeObject, name: string): number | undefined {
  const found = annotationOf(object, name);
  const duration = found && parseDuration(found.value);
  if (found && duration === undefined) throw new AnnotationError(found, "must be a duration, such as 90s or 5m");
  return duration;
}

function timeoutOf(object: KubeObject): number | undefined {
  const seconds = annotationOf(object, "fairlead.dev/timeoutSeconds", "pulumi.com/timeoutSeconds");
  if (seconds && !/^\d+$/.test(seconds.value)) throw new AnnotationError(seconds, "must be a whole number of seconds");
  return durationOf(object, "fairlead.dev/timeout") ?? (seconds && Number(seconds.value) * SECOND);
}

/** Throws an `AnnotationError` for a value that makes no sense. */
export function waitRulesOf(object: KubeObject): WaitRules {
  const skip = skipOf(object);
  // Pulumi does not read a waitFor that skipAwait beats.
  const waitFor = skip ? undefined : waitForOf(object);
  return { skip, waitFor, timeout: timeoutOf(object), grace: durationOf(object, "fairlead.dev/grace") };
}
