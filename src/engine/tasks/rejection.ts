/** Turns the error of a request into the rejection that the health rules judge. */

import { FairleadError } from "../../core/errors.ts";
import type { Rejection } from "../../health/rejection.ts";
import { ApiError } from "../../kube/errors.ts";

/** The refusal of a change to an object that the server would take as a new one. */
export class ImmutableError extends ApiError {
  constructor({ status, reason, message, causes }: ApiError) {
    super(status, reason, message, causes);
  }
}

/** How the server quotes a value of the wrong type, which may be a secret in any kind of object. */
const GO_VALUE = /&value\.valueUnstructured\{.*\}/g;

/** Rethrows whatever is not the cluster's doing. */
export function toRejection(error: unknown): Rejection {
  if (error instanceof ApiError) {
    const { status, causes } = error;
    const message = error.message.replace(GO_VALUE, "another type");
    return { status, message, causes, isImmutable: error instanceof ImmutableError };
  }
  if (!(error instanceof FairleadError)) throw error;
  const status = error.code === "unreachable" ? undefined : error.code === "denied" ? 401 : 400;
  return { status, message: error.message };
}
