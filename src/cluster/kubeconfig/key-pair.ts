import { createSecureContext } from "node:tls";

/** Says what is wrong with a client certificate and its key, if anything. */
export function keyPairProblem(cert: string | undefined, key: string | undefined): string | undefined {
  if (!cert && !key) return undefined;
  if (!cert || !key) return cert ? "a client certificate with no key" : "a client key with no certificate";
  try {
    createSecureContext({ cert, key });
    return undefined;
  } catch {
    return "a client certificate and key that are damaged or do not belong together";
  }
}
