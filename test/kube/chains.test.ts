import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import { createServer } from "node:https";
import * as x509 from "@peculiar/x509";
import { expect, test } from "vitest";
import { connect } from "../../src/kube/connect.ts";
import { base64, closedAfterTest, kubeconfigOf } from "./setup.ts";
import { listen } from "./tunnels.ts";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

async function issue(name: string, extension: x509.Extension, issuer?) {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const certificate = await x509.X509CertificateGenerator.create({
    ...{ subject: `CN=${name}`, issuer: `CN=${issuer?.name ?? name}`, notBefore: new Date(Date.now() - 60_000) },
    ...{ publicKey: keys.publicKey, signingKey: (issuer?.keys ?? keys).privateKey, signingAlgorithm: ALGORITHM },
    extensions: [extension],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }).toString();
  return { name, keys, key, cert: `${certificate.toString("pem")}\n` };
}

const AUTHORITY = new x509.BasicConstraintsExtension(true, undefined, true);
const LOOPBACK = new x509.SubjectAlternativeNameExtension([{ type: "ip", value: "127.0.0.1" }]);
const root = await issue("root", AUTHORITY);
const [middle, sibling] = await Promise.all(["middle", "sibling"].map((name) => issue(name, AUTHORITY, root)));
const [server, user] = await Promise.all([issue("server", LOOPBACK, middle), issue("user", LOOPBACK, sibling)]);

/** The server knows only the root, so it takes the user's certificate only with its chain. */
async function askVersion(bundle: string, served: string) {
  const tls = { cert: served, key: server.key, ca: root.cert, requestCert: true };
  const port = await listen(createServer(tls, (_, response) => response.end('{"gitVersion":"v1"}')));
  const kubeconfig = kubeconfigOf(
    { server: `https://127.0.0.1:${port}`, "certificate-authority-data": base64(bundle) },
    { "client-certificate-data": base64(user.cert + sibling.cert), "client-key-data": base64(user.key) },
  );
  return closedAfterTest(await connect({ kubeconfigText: JSON.stringify(kubeconfig) })).readVersion();
}

test.each([
  ["the root", root.cert, server.cert + middle.cert],
  ["an intermediate", middle.cert, server.cert],
  ["an intermediate that the server sends too", middle.cert, server.cert + middle.cert + root.cert],
  ["the server's own certificate", server.cert, server.cert],
])("the authority may be %s", async (_, bundle, served) => {
  expect(await askVersion(bundle, served)).toBe("v1");
});

test("another intermediate of the same root is not trusted", async () => {
  await expect(askVersion(sibling.cert, server.cert + middle.cert + root.cert)).rejects.toThrow(/TLS handshake failed/);
});
