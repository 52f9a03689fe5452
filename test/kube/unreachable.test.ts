import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { createServer } from "node:net";
import { expect, test } from "vitest";
import { createSelfSigned } from "../../src/fronts/terraform/plugin/serve.ts";
import { openCluster } from "../../src/kube/connect.ts";
import { describeNetworkError } from "../../src/kube/errors.ts";
import type { RestConfig } from "../../src/kube/rest-config.ts";
import type { ClientTiming } from "../../src/kube/retry.ts";
import { closedAfterTest, follow, TEST_TIMING } from "./setup.ts";
import { connectProxy, listen } from "./tunnels.ts";

async function expectUnreachable(access: RestConfig, cause: RegExp, timing: Partial<ClientTiming> = {}) {
  const cluster = closedAfterTest(openCluster(access, { timing: { ...TEST_TIMING, ...timing } }));
  const error = { code: "unreachable", message: expect.stringMatching(cause) };
  await expect(cluster.readCatalog()).rejects.toMatchObject(error);
  await expect(follow(cluster, "default").ended).rejects.toMatchObject(error);
}

async function closedPort(): Promise<number> {
  const server = createServer();
  const port = await listen(server);
  await once(server.close(), "close");
  return port;
}

test("a closed port", async () => {
  const server = `https://127.0.0.1:${await closedPort()}`;
  await expectUnreachable({ server }, /^Cannot reach the cluster at https:.*: the connection was refused\.$/);
});

test("a name that does not resolve", () => {
  expect(describeNetworkError(Object.assign(new Error(), { code: "ENOTFOUND" }))).toBe("DNS does not know the name");
});

test("a server that takes the connection and says nothing", async () => {
  const port = await listen(createServer());
  await expectUnreachable({ server: `https://127.0.0.1:${port}` }, /within 0.1s/, { firstConnect: 100 });
  await expectUnreachable({ server: `http://127.0.0.1:${port}` }, /no answer within 0.1s/, {
    firstAnswer: 100,
    retryStranger: 50,
  });
});

test("a server that hangs up", async () => {
  const port = await listen(createServer((socket) => socket.once("data", () => socket.destroy())));
  await expectUnreachable({ server: `http://127.0.0.1:${port}` }, /reset/, { retryStranger: 50 });
});

test("a certificate from another authority, or for another name", async () => {
  const identity = await createSelfSigned("other.test");
  const server = `https://127.0.0.1:${await listen(https.createServer(identity))}`;
  await expectUnreachable({ server }, /TLS handshake failed: self.signed certificate/);
  await expectUnreachable({ server, ca: identity.cert }, /TLS handshake failed: .*does not match/);
});

test("a web server that is not Kubernetes", async () => {
  const port = await listen(http.createServer((_request, response) => response.end("<html>Log in</html>")));
  await expectUnreachable({ server: `http://127.0.0.1:${port}` }, /does not answer as a Kubernetes API server/);
  await expectUnreachable({ server: `https://127.0.0.1:${port}` }, /does not speak TLS/);
});

test("a proxy that refuses the login, which the message leaves out", async () => {
  const { address } = await connectProxy({ login: "me:right" });
  const access = { server: "https://127.0.0.1:1", proxy: `http://me:wrong@${address}` };
  await expectUnreachable(access, /: at the proxy 127.0.0.1:\d+, the tunnel was refused with status 407\.$/);
});
