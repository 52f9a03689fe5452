import { createHash, createHmac } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import * as http from "node:http";
import * as https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { createSelfSigned } from "../../../src/fronts/terraform/plugin/serve.ts";
import { listen } from "../../kube/tunnels.ts";

export const keysOf = (id: string) => ({ AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: `secret-of-${id}` });

function answerSts(action: string, id: string): string {
  const keys = `<AccessKeyId>${id}</AccessKeyId><SecretAccessKey>secret-of-${id}</SecretAccessKey>`;
  const rest = "<SessionToken>a+b/c=</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>";
  return `<${action}Response><${action}Result><Credentials>${keys}${rest}</Credentials></${action}Result></${action}Response>`;
}

/**
 * Stands in for the three clouds' token and metadata services. `env` points every endpoint at it, and switches off the
 * probes that have no other setting, so no test may log in without it.
 */
export async function startClouds(tlsHost = "127.0.0.1") {
  const requests: { url: URL; form: Record<string, string>; authorization?: string }[] = [];
  const serve = async (request: http.IncomingMessage, response: http.ServerResponse) => {
    const url = new URL(request.url ?? "", `https://${request.headers.host}`);
    const form = Object.fromEntries(new URLSearchParams(await text(request)));
    requests.push({ url, form, authorization: request.headers.authorization });
    if (form.Action) return response.end(answerSts(form.Action, form.RoleArn.split("/")[1]));
    const headers = { "content-type": "application/json", "metadata-flavor": "Google" };
    const send = (body: object, status = 200) => response.writeHead(status, headers).end(JSON.stringify(body));
    if (url.pathname === "/pod-identity") {
      const keys = { AccessKeyId: "agent", SecretAccessKey: "secret-of-agent" };
      return send({ ...keys, Token: "session", Expiration: "2999-01-01T00:00:00Z" });
    }
    if (url.pathname.endsWith("openid-configuration")) {
      const base = `${url.origin}/tenant`;
      const endpoints = { authorization_endpoint: `${base}/authorize`, token_endpoint: `${base}/token` };
      return send({ ...endpoints, issuer: `${base}/v2.0`, jwks_uri: `${base}/keys` });
    }
    if (form.client_secret === "wrong-hunter2") {
      return send({ error: "invalid_client", error_description: `${form.client_secret} is not the secret` }, 401);
    }
    const expiry = { expires_in: 3600, expires_on: Math.round(Date.now() / 1000) + 3600 };
    return send({ access_token: "cloud-token", token_type: "Bearer", ...expiry });
  };
  const identity = await createSelfSigned(tlsHost);
  const plain = `127.0.0.1:${await listen(http.createServer(serve))}`;
  const secure = `https://${tlsHost}:${await listen(https.createServer(identity, serve))}`;
  const folder = await mkdtemp(join(tmpdir(), "fairlead-clouds-"));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  const write = async (name: string, content: string | Buffer) => {
    await writeFile(join(folder, name), content);
    return join(folder, name);
  };
  const authority = await write("ca.pem", identity.cert);
  const env = {
    HOME: folder,
    NODE_EXTRA_CA_CERTS: authority,
    AWS_CA_BUNDLE: authority,
    AWS_REGION: "eu-west-1",
    AWS_ENDPOINT_URL: secure,
    AWS_ENDPOINT_URL_STS: secure,
    AWS_EC2_METADATA_DISABLED: "true",
    GCE_METADATA_HOST: plain,
    METADATA_SERVER_DETECTION: "assume-present",
    AZURE_AUTHORITY_HOST: secure,
    AZURE_POD_IDENTITY_AUTHORITY_HOST: `http://${plain}`,
  };
  return { env, requests, write, url: secure };
}

/** Who signed an EKS token, if its signature holds for this cluster. */
export function verifyEksToken(authorization: string | undefined, cluster: string): string | undefined {
  const [, encoded] = /^Bearer k8s-aws-v1\.([-\w]+)$/.exec(authorization ?? "") ?? [];
  if (!encoded) return undefined;
  const { host, pathname, searchParams: query } = new URL(Buffer.from(encoded, "base64url").toString());
  const signature = query.get("X-Amz-Signature");
  query.delete("X-Amz-Signature");
  query.sort();
  const hash = (data: string) => createHash("sha256").update(data).digest("hex");
  const headers = `host:${host}\nx-k8s-aws-id:${cluster}\n`;
  const request = ["GET", pathname, query, headers, "host;x-k8s-aws-id", hash("")].join("\n");
  const [id, ...scope] = query.get("X-Amz-Credential")?.split("/") ?? [];
  const signed = ["AWS4-HMAC-SHA256", query.get("X-Amz-Date"), scope.join("/"), hash(request)].join("\n");
  const sign = (key: Buffer, data: string) => createHmac("sha256", key).update(data).digest();
  const expected = [...scope, signed].reduce(sign, Buffer.from(`AWS4secret-of-${id}`)).toString("hex");
  return signature === expected && query.get("Action") === "GetCallerIdentity" ? id : undefined;
}
