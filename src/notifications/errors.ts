import { FairleadError } from "../core/errors.ts";

/**
 * A receiver that does not answer, refuses the login, or asks for patience. Every message to it has to wait. Any other
 * `FairleadError` of a delivery is about that one message.
 */
export class OutageError extends FairleadError {
  /** The least time to wait, in milliseconds. */
  readonly retryAfter: number;

  constructor(message: string, retryAfter = 0) {
    super("unreachable", message);
    this.retryAfter = retryAfter;
  }
}
