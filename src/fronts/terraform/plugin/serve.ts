/** Serves the plugin protocol over gRPC with mutual TLS. */
import "reflect-metadata";
import { KeyObject, webcrypto, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { promisify } from "node:util";
import { type handleUnaryCall, Server, ServerCredentials } from "@grpc/grpc-js";
import { SubjectAlternativeNameExtension, X509CertificateGenerator } from "@peculiar/x509";
import { HOUR } from "../../../core/units.ts";
import { CONTROL_SERVICE, type PluginHandlers, type PluginRequest, PROVIDER_SERVICE } from "./protocol.ts";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY = 24 * HOUR;

/** A certificate and its key, in PEM. */
export interface PemKeyPair {
  readonly cert: string;
  readonly key: string;
}

/** A certificate for one name or address, which is its own authority. Node can check one, but cannot make one. */
export async function createSelfSigned(name: string): Promise<PemKeyPair> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const certificate = await X509CertificateGenerator.createSelfSigned({
    name: `CN=${name}`,
    notBefore: new Date(Date.now() - DAY),
    notAfter: new Date(Date.now() + 30 * DAY),
    signingAlgorithm: ALGORITHM,
    keys,
    extensions: [new SubjectAlternativeNameExtension([{ type: isIP(name) ? "ip" : "dns", value: name }])],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" });
  return { cert: certificate.toString("pem"), key: key.toString() };
}

/** Terraform's own limit on a message. gRPC's default of 4 MiB is less than two copies of some charts' manifests. */
const MAX_MESSAGE_BYTES = 256 * 1024 * 1024;

function toGrpcHandler(call: (request: PluginRequest) => unknown): handleUnaryCall<PluginRequest, unknown> {
  return ({ request }, answer) => {
    Promise.resolve(request)
      .then(call)
      .then((response) => answer(null, response), answer);
  };
}

/** Listens on loopback for the one client with this certificate. Its handshake line must be printed first. */
export async function servePlugin(
  calls: PluginHandlers,
  clientCertificate: string,
  onShutdown: () => void,
): Promise<string> {
  const { cert, key } = await createSelfSigned("localhost");
  const server = new Server({ "grpc.max_receive_message_length": MAX_MESSAGE_BYTES });
  const handlers = Object.entries(calls).map(([name, call]) => [name, toGrpcHandler(call)]);
  server.addService(PROVIDER_SERVICE, Object.fromEntries(handlers));
  // Without it, Terraform waits two seconds each time before it kills the provider.
  const shutDown = (): object => {
    setImmediate(onShutdown);
    return {};
  };
  server.addService(CONTROL_SERVICE, { Shutdown: toGrpcHandler(shutDown) });
  const identity = { cert_chain: Buffer.from(cert), private_key: Buffer.from(key) };
  const credentials = ServerCredentials.createSsl(Buffer.from(clientCertificate), [identity], true);
  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", credentials);
  const unpadded = new X509Certificate(cert).raw.toString("base64").replace(/=+$/, "");
  return `1|6|tcp|127.0.0.1:${port}|grpc|${unpadded}`;
}
