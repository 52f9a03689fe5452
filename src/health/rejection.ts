import { FairleadError, getMessage } from "../core/errors.ts";
import { makeRef, type ObjectRef, toRef } from "../core/identity.ts";
import type { KubeObject, StatusCause } from "../core/object.ts";
import { SECOND } from "../core/units.ts";
import { judgeAdmission } from "./admission.ts";
import { deriveFinding, type Finding, type HealthContext, toFinding } from "./finding.ts";

/** Why a request was not carried out. It has no status if the server never answered. */
export interface Rejection {
  readonly status?: number;
  readonly message: string;
  readonly causes?: readonly StatusCause[];
  /** Whether the server refuses the change, and would take the same object as a new one. */
  readonly isImmutable?: boolean;
}

const LACKS_RIGHT = /cannot \w+ resource "|is attempting to grant RBAC permissions/;
export const NOT_YET = /not yet ready to handle request|status unknown for quota/;
const NO_NAMESPACE = /namespaces "([^"]+)" not found/;
/** A field of the wrong type or name, which the server words as its own fault. */
const SCHEMA_MISMATCH = /failed to create typed patch object|failed to convert new object/;

export function isForbidden({ status, message }: Rejection): boolean {
  return status === 401 || (status === 403 && LACKS_RIGHT.test(message));
}

/** Whether the object is malformed, whatever else is in the cluster. A custom resource's CRD may still change that. */
export function isMalformed({ status, message }: Rejection): boolean {
  const isPolicy = /admission webhook|AdmissionPolicy/.test(message);
  return (
    (SCHEMA_MISMATCH.test(message) && !message.includes("conversion webhook")) ||
    ([400, 413, 422].includes(status ?? 0) && !isPolicy)
  );
}

/** The field that the server names first, such as `selector` for "spec.selector: Invalid value". */
function parseFieldName(message: string): string | undefined {
  const path = /(?:invalid: \[?|\): (?:errors:\s+)?)(\S+): /.exec(message) ?? /unknown field "([^"]+)"/.exec(message);
  return path?.[1]
    ?.replace(/\[[^\]]*\]/g, "")
    .split(".")
    .at(-1);
}

/** Judges the rejection of any request about an object. */
export function judgeRequestError(subject: ObjectRef, rejection: Rejection): Finding {
  const { status, message } = rejection;
  const evidence = [message];
  if (status === undefined) return toFinding("ClusterUnreachable", subject, "waits for the API server", { evidence });
  if (isForbidden(rejection)) return toFinding("Forbidden", subject, "is forbidden to this user", { evidence });
  if (!isMalformed(rejection) && (status >= 500 || [404, 408, 409, 429].includes(status) || NOT_YET.test(message))) {
    return toFinding("ServerError", subject, "meets an error from the API server", { evidence });
  }
  const key = parseFieldName(message);
  return toFinding("Rejected", subject, "is rejected by the API server", {
    evidence,
    field: key ? { key } : undefined,
  });
}

export function judgeImmutable(
  subject: ObjectRef,
  fields: readonly string[],
  { message }: Rejection,
  remedy: string,
): Finding {
  const key = fields[0]
    ?.replace(/\[.*?\]/g, "")
    .split(".")
    .at(-1);
  const what = fields.length > 0 ? fields.join(", ") : "a field";
  return toFinding("Immutable", subject, `has a change to ${what}, which is immutable`, {
    evidence: [message],
    remedy,
    field: { key },
  });
}

/** Judges the rejection of a create or an update. */
export function judgeRejection(object: KubeObject, rejection: Rejection, context: HealthContext): Finding {
  const { message } = rejection;
  const namespace = NO_NAMESPACE.exec(message)?.[1];
  if (namespace) {
    const cause = toFinding("ObjectMissing", makeRef("Namespace", namespace), "does not exist");
    return deriveFinding(object, "cannot be created", [cause]);
  }
  if (/because it is being terminated|custom resource definition is terminating/.test(message)) {
    return toFinding("PredecessorTerminating", object, "waits for its namespace or CRD to finish being deleted", {
      evidence: [message],
      state: "stalled",
    });
  }
  return judgeAdmission(object, message, context) ?? judgeRequestError(toRef(object), rejection);
}

export function judgeMissingKind(object: KubeObject, servedVersions: readonly string[], unavailable?: string): Finding {
  const served = servedVersions.length > 0 ? ` (it serves ${servedVersions.join(", ")})` : "";
  return toFinding(
    "KindMissing",
    object,
    `is of a kind that the cluster does not serve: ${object.apiVersion} ${object.kind}${served}`,
    {
      evidence: unavailable ? [unavailable] : [],
      // Discovery shows a kind a moment after its CRD is established.
      debounce: 2 * SECOND,
    },
  );
}

/** The finding on an object that cannot be judged, as something that it depends on cannot be watched. */
export function judgeWatchError(subject: ObjectRef, error: unknown): Finding {
  const reason = error instanceof FairleadError && error.code === "unreachable" ? "ClusterUnreachable" : "ServerError";
  return toFinding(reason, subject, "cannot be checked, as a list fails", { evidence: [getMessage(error)] });
}
