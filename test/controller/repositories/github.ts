/** A stand-in on loopback for GitHub's API and for its Git host. */
import { generateKeyPairSync, verify } from "node:crypto";
import type { RequestListener } from "node:http";
import type { PemKeyPair } from "../../../src/fronts/terraform/plugin/serve.ts";
import { gitBackend, serve } from "../../source/render/servers.ts";

const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

/** The installation for acme is on the second page. */
const INSTALLATIONS = [
  ...Array.from({ length: 100 }, (_, index) => ({ id: 1000 + index, account: { login: `other-${index}` } })),
  { id: 42, account: { login: "Acme" } },
];

function isFromApp(authorization = ""): boolean {
  const [header, payload = "", signature = ""] = authorization.replace(/^bearer /i, "").split(".");
  const isSigned = verify(
    "sha256",
    Buffer.from(`${header}.${payload}`),
    publicKey,
    Buffer.from(signature, "base64url"),
  );
  return isSigned && String(JSON.parse(Buffer.from(payload, "base64url").toString()).iss) === "7";
}

export async function serveGitHub(folder: string, tls?: PemKeyPair) {
  const state = { issued: 0, valid: new Set<string>(), minutes: 60, isDown: false, used: "" };
  const api: RequestListener = ({ url = "", method, headers }, response) => {
    const reply = (status: number, body: unknown) =>
      void response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
    const { pathname, searchParams } = new URL(url, "http://localhost");
    if (state.isDown) return reply(503, { message: `No answer for ${headers.authorization}` });
    if (!isFromApp(headers.authorization)) return reply(401, { message: "Bad credentials" });
    if (pathname === "/api/v3/app/installations") {
      const [page, size] = [Number(searchParams.get("page")), Number(searchParams.get("per_page"))];
      return reply(200, INSTALLATIONS.slice((page - 1) * size, page * size));
    }
    if (method !== "POST" || pathname !== "/api/v3/app/installations/42/access_tokens") {
      return reply(404, { message: "Not Found" });
    }
    const token = `ghs_hunter${++state.issued}`;
    state.valid.add(token);
    reply(201, { token, expires_at: new Date(Date.now() + state.minutes * 60_000).toISOString() });
  };
  const backend = gitBackend(folder);
  const git: RequestListener = (request, response) => {
    const [user, token = ""] = atob(request.headers.authorization?.slice("Basic ".length) ?? "").split(":");
    if (user !== "x-access-token" || !state.valid.has(token)) {
      return void response.writeHead(401, { "WWW-Authenticate": 'Basic realm="test"' }).end();
    }
    state.used = token;
    backend(request, response);
  };
  const host = `http://${await serve(git)}`;
  const apiHost = await serve(api, { tls });
  return {
    state,
    host,
    apiHost,
    /** A Secret's fields. They always name the stand-in's API, as the default is GitHub's own. */
    fields: {
      url: `${host}/acme/shop.git`,
      githubAppID: "7",
      githubAppPrivateKey: String(privateKey.export({ type: "pkcs1", format: "pem" })),
      githubAppEnterpriseBaseUrl: `${tls ? "https" : "http"}://${apiHost}/api/v3/`,
    },
  };
}
