/** Runs the server for a test's Applications, with three accounts and two projects. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { hashSync } from "bcryptjs";
import { SignJWT } from "jose";
import { inject } from "vitest";
import { createSelfSigned } from "../../src/fronts/terraform/plugin/serve.ts";
import { startServer } from "../../src/server/start.ts";
import { type GitOps, project } from "../controller/e2e/gitops.ts";
import { configMap, secret } from "../support/objects.ts";

export const PASSWORD = "correct-horse";
export const KEY = "the key of the tests, which is long enough";
const OPEN = { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] };
const POLICY = `
p, role:viewer, applications, get, */*, allow
p, role:shop, applications, *, shop/*, allow
p, role:shop, logs, get, shop/*, allow
p, role:shop, projects, get, shop, allow
p, role:blog, applications, *, blog/*, allow
p, role:blog, applicationsets, *, blog/*, allow
p, role:blog, logs, get, blog/*, allow
g, vic, role:viewer
g, sam, role:shop
g, bea, role:blog`;

export function signToken(sub: string, claims: object = {}, key = KEY) {
  const iat = Math.floor(Date.now() / 1000);
  return new SignJWT({ iss: "argocd", sub, jti: "one", iat, exp: iat + 3600, ...claims })
    .setProtectedHeader({ alg: "HS256" })
    .sign(Buffer.from(key));
}

export function createSettings(gitops: GitOps, { config = {}, secrets = {}, shop = {} } = {}) {
  const accounts = Object.fromEntries(["vic", "sam", "bea"].map((name) => [`accounts.${name}`, "login, apiKey"]));
  const hash = hashSync(PASSWORD, 4);
  const all = [
    configMap("argocd-cm", { ...accounts, ...config }),
    configMap("argocd-rbac-cm", { "policy.csv": POLICY }),
    secret("argocd-secret", { "server.secretkey": KEY, "accounts.sam.password": hash, ...secrets }),
  ];
  const projects = [project("shop", { ...OPEN, ...shop }), project("blog", OPEN)];
  return Promise.all([...all, ...projects].map((each) => gitops.home.create(each)));
}

/** Reads a stream's events as they come. `ended` resolves when the server ends it. */
function collect(response: Response) {
  const events = [];
  const read = async () => {
    let rest = "";
    for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop();
      events.push(
        ...lines.flatMap((line) => (/^(data: )?\{/.test(line) ? JSON.parse(line.replace("data: ", "")) : [])),
      );
    }
  };
  return { events, ended: read().catch(() => undefined), latest: () => events.findLast((each) => each.value)?.value };
}

/** A client of the server at `url`, which may have the token of `ui` in it. */
export function createClient(url: string, token?: string) {
  const send = (path: string, { body, headers, ...init } = {}) => {
    const address = new URL(path, url);
    for (const [name, value] of new URL(url).searchParams) address.searchParams.set(name, value);
    return fetch(address, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }), ...headers },
      redirect: "manual",
      ...init,
    });
  };
  return {
    send,
    json: async (path: string, init?: object) => (await send(path, init)).json(),
    stream: async (path: string, init?: object) => collect(await send(path, init)),
  };
}

export async function createCertificate(gitops: GitOps) {
  const { cert, key } = await createSelfSigned("127.0.0.1");
  const folder = mkdtempSync(join(tmpdir(), "fairlead-tls-"));
  gitops.home.afterwards(() => rmSync(folder, { recursive: true }));
  const [tlsCert, tlsKey] = [join(folder, "tls.crt"), join(folder, "tls.key")];
  writeFileSync(tlsCert, cert);
  writeFileSync(tlsKey, key);
  return { cert, tlsCert, tlsKey, folder };
}

export async function serve(gitops: GitOps, options: object = {}) {
  const [log, stopping] = [[], new AbortController()];
  const { url, stopped } = await startServer({
    ...{ kubeconfig: inject("kubeconfig"), namespaces: [gitops.home.namespace], listen: "127.0.0.1:0" },
    ...{ allowLocalRepos: true, onLog: (entry) => log.push(entry), signal: stopping.signal, ...options },
  });
  gitops.home.afterwards(() => {
    stopping.abort();
    return stopped;
  });
  return { url, log, as: async (name: string) => createClient(url, await signToken(`${name}:login`)) };
}
