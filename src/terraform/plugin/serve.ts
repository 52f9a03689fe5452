import { X509Certificate } from "node:crypto";
import { promisify } from "node:util";
import { type handleUnaryCall, Server, ServerCredentials } from "@grpc/grpc-js";
import { selfSigned } from "./certificate.ts";
import { type Calls, CONTROL_SERVICE, PROVIDER_SERVICE, type Request } from "./protocol.ts";

/** Terraform's own limit. The default of 4 MiB is less than two copies of some charts' manifests. */
const LARGEST_MESSAGE = 256 * 1024 * 1024;

function handlerOf(call: (request: Request) => unknown): handleUnaryCall<Request, unknown> {
  return ({ request }, answer) => {
    Promise.resolve(request)
      .then(call)
      .then((response) => answer(null, response), answer);
  };
}

/**
 * Listens on loopback, for the one client that has this certificate. Resolves with the line that tells Terraform so,
 * which must be the first that is printed.
 */
export async function serve(calls: Calls, clientCertificate: string, onShutdown: () => void): Promise<string> {
  const { cert, key } = await selfSigned("localhost");
  const server = new Server({ "grpc.max_receive_message_length": LARGEST_MESSAGE });
  const handlers = Object.entries(calls).map(([name, call]) => [name, handlerOf(call)]);
  server.addService(PROVIDER_SERVICE, Object.fromEntries(handlers));
  // Without it, Terraform waits two seconds each time before it kills the provider.
  const shutDown = (): object => {
    setImmediate(onShutdown);
    return {};
  };
  server.addService(CONTROL_SERVICE, { Shutdown: handlerOf(shutDown) });
  const identity = { cert_chain: Buffer.from(cert), private_key: Buffer.from(key) };
  const credentials = ServerCredentials.createSsl(Buffer.from(clientCertificate), [identity], true);
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", credentials);
  const unpadded = new X509Certificate(cert).raw.toString("base64").replace(/=+$/, "");
  return `1|6|tcp|127.0.0.1:${port}|grpc|${unpadded}`;
}
