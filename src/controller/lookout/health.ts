import type { HealthStatus } from "../../application/application.ts";
import { type Finding, isTrouble } from "../../health/finding.ts";
import { present } from "../../health/present.ts";
import { healthOf, rootCause, type Verdict } from "../../health/verdict.ts";
import { annotationOf } from "../../resource/annotation.ts";
import { formatRef } from "../../resource/identity.ts";
import type { KubeObject } from "../../resource/object.ts";

/** In Argo CD's words. An object that has nothing to wait for has no status. */
export interface ObjectHealth {
  readonly status?: HealthStatus;
  readonly message?: string;
  /** Its annotation keeps it out of the app's health. */
  readonly isIgnored?: boolean;
}

/** By the objects' keys. */
export type Healths = ReadonlyMap<string, ObjectHealth>;

export const MISSING: ObjectHealth = { status: "Missing" };

/** One line, from the object to its root cause: "Deployment/web has 0 of 1 ready: Pod/web-1 cannot be scheduled". */
export function causeLineOf(verdict: Verdict): string {
  const cause = rootCause(verdict);
  const chain = cause === verdict ? [verdict] : [verdict, cause];
  return chain.map(({ subject, message }) => `${formatRef(subject, verdict.subject.namespace)} ${message}`).join(": ");
}

export function objectHealthOf(object: KubeObject, found: Finding, redact: (text: string) => string): ObjectHealth {
  if (found.reason === "Exists") return {};
  const isIgnored = annotationOf(object, "argocd.argoproj.io/ignore-healthcheck")?.value === "true";
  const line = found.state === "ready" ? undefined : causeLineOf(present(found, { redact }));
  return { status: healthOf(found.state), message: isTrouble(found) ? `${found.reason}: ${line}` : line, isIgnored };
}
