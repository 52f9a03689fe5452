import { formatRef } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { getAnnotation } from "../../core/object.ts";
import { type Finding, isTrouble } from "../../health/finding.ts";
import { present } from "../../health/present.ts";
import { findRootCause, toHealthStatus, type Verdict } from "../../health/verdict.ts";
import type { HealthStatus } from "../api/application.ts";

/** In Argo CD's words. An object that has nothing to wait for has no status. */
export interface ObjectHealth {
  readonly status?: HealthStatus;
  readonly message?: string;
  /** Its annotation keeps it out of the app's health. */
  readonly isIgnored?: boolean;
}

/** By the objects' keys. */
export type HealthByKey = ReadonlyMap<string, ObjectHealth>;

export const MISSING: ObjectHealth = { status: "Missing" };

/** One line, from the object to its root cause: "Deployment/web has 0 of 1 ready: Pod/web-1 cannot be scheduled". */
export function formatCauseLine(verdict: Verdict): string {
  const cause = findRootCause(verdict);
  const chain = cause === verdict ? [verdict] : [verdict, cause];
  return chain.map(({ subject, message }) => `${formatRef(subject, verdict.subject.namespace)} ${message}`).join(": ");
}

export function toObjectHealth(object: KubeObject, found: Finding, redact: (text: string) => string): ObjectHealth {
  if (found.reason === "Exists") return {};
  const isIgnored = getAnnotation(object, "argocd.argoproj.io/ignore-healthcheck")?.value === "true";
  const line = found.state === "ready" ? undefined : formatCauseLine(present(found, { redact }));
  return {
    status: toHealthStatus(found.state),
    message: isTrouble(found) ? `${found.reason}: ${line}` : line,
    isIgnored,
  };
}
