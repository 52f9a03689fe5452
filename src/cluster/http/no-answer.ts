import { messageOf } from "../../resource/errors.ts";
import { textAt } from "../../resource/json.ts";

const PLAIN_WORDS: Readonly<Record<string, string>> = {
  ECONNREFUSED: "the connection was refused",
  ECONNRESET: "the connection was reset",
  EPIPE: "the connection was reset",
  ETIMEDOUT: "the connection timed out",
  EHOSTUNREACH: "there is no route to the host",
  ENETUNREACH: "there is no route to the network",
  ENOTFOUND: "DNS does not know the name",
  EAI_AGAIN: "DNS did not answer",
  ERR_STREAM_PREMATURE_CLOSE: "the connection closed before the answer was complete",
  ERR_SSL_WRONG_VERSION_NUMBER: "it does not speak TLS",
  ERR_SSL_PACKET_LENGTH_TOO_LONG: "it does not speak TLS",
};

/** A request got no complete answer. The message is the cause, as a clause. */
export class NoAnswer extends Error {
  override readonly name: string = "NoAnswer";
  /** `connect`: the request was not sent. `exchange`: the server may have carried it out. */
  readonly stage: "connect" | "exchange";

  constructor(stage: NoAnswer["stage"], message: string) {
    super(message);
    this.stage = stage;
  }
}

export function describeNetworkError(error: unknown): string {
  const code = textAt(error, "code") ?? "";
  // OpenSSL's `reason` is its message without the source file and line.
  const detail = textAt(error, "library") ? textAt(error, "reason") : undefined;
  return PLAIN_WORDS[code] ?? (detail ? `TLS failed: ${detail}` : messageOf(error).trim() || code);
}
