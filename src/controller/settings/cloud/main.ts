/** The program that logs in to a cloud. Its argument is a `CloudRequest`, and its last line a `CloudAnswer`. */

import { getMessage } from "../../../core/errors.ts";
import type { CloudAnswer, CloudRequest, CloudToken } from "./request.ts";

async function fetchToken(request: CloudRequest): Promise<CloudToken> {
  if (request.cloud === "aws") return (await import("./aws.ts")).fetchEksToken(request, process.env);
  if (request.cloud === "gcp") return (await import("./gcp.ts")).fetchGkeToken(process.env);
  return (await import("./azure.ts")).fetchAksToken(process.env);
}

/** A parser's message quotes its input, which here is a key or a token. */
function describeError(error: unknown): string {
  const message = getMessage(error);
  const isParsers = error instanceof SyntaxError || /is not valid JSON|in JSON at position/.test(message);
  return isParsers ? "a credentials file, or an answer, is not valid JSON" : message;
}

const answer: CloudAnswer = await fetchToken(JSON.parse(process.argv[2] ?? "")).catch((error) => ({
  error: describeError(error),
}));
// The libraries keep their sockets open.
process.stdout.write(`\n${JSON.stringify(answer)}`, () => process.exit());
