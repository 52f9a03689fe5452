/** The controller's sources, with the access that a project and its Secrets give. */
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { expect, onTestFinished } from "vitest";
import type { TrustStore } from "../../../src/argo/settings/repository-secret.ts";
import type { KubeObject } from "../../../src/core/object.ts";
import { opened } from "../../source/render/controller.ts";
import { application, createResolver, project, REPO, typedSecret } from "../settings/fixtures.ts";

export const LOGIN = { username: "me", password: "hunter2" };

export const repositorySecret = (fields: Record<string, string>, type = "repository") =>
  typedSecret(type, `secret-${fields.url}`, fields);

export async function declare(secrets: KubeObject[], sourceRepos = ["*"], trust?: TrustStore) {
  const resolve = await createResolver([project({ sourceRepos: [REPO, ...sourceRepos] }), ...secrets], {}, trust);
  return { repositories: resolve(application()).repositories };
}

/** A proxy that notes each host that it is asked for. It tunnels only to loopback, and answers the rest with `listener`. */
export async function serveProxy(listener: RequestListener = (_request, response) => response.writeHead(502).end()) {
  const asked: string[] = [];
  const server = createServer((request, response) => {
    asked.push(request.headers.host ?? "");
    listener(request, response);
  });
  server.on("connect", ({ url = "" }, client) => {
    asked.push(url);
    const [host, port] = url.split(":");
    if (host !== "127.0.0.1") return void client.end("HTTP/1.1 502 Bad Gateway\r\n\r\n");
    const upstream = connect(Number(port), host, () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    client.on("error", () => upstream.destroy());
    upstream.on("error", () => client.destroy());
    client.pipe(upstream).pipe(client);
  });
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, asked };
}

/** The variables for a proxy that stops any request for another machine, and fails the test if there is one. */
export async function serveGuardProxy(): Promise<Record<string, string>> {
  const { url, asked } = await serveProxy();
  onTestFinished(() => expect(asked).toEqual([]));
  const variables = Object.entries({ http_proxy: url, https_proxy: url, no_proxy: "127.0.0.1" });
  return Object.fromEntries([...variables, ...variables.map(([name, value]) => [name.toUpperCase(), value])]);
}

export async function openedOffline(env: Record<string, string> = {}) {
  return opened({}, { ...(await serveGuardProxy()), ...env });
}
