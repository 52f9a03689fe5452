/** A stand-in for an OpenID provider, which can be made to misbehave. */
import { hash } from "node:crypto";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { startReceiver } from "../notifications/receiver.ts";

export const [own, other] = await Promise.all([generateKeyPair("RS256"), generateKeyPair("RS256")]);
export const GROUPS = Array.from({ length: 200 }, (_, index) => `a-group-with-a-long-name-${index}`);

export async function startProvider() {
  const login = { nonce: "", challenge: "" };
  const sign = (claims = {}, key = own.privateKey, alg = "RS256") =>
    new SignJWT({
      iss: provider.url,
      sub: "7",
      aud: "cd",
      exp: Date.now() / 1000 + 600,
      iat: 1,
      email: "ada@example.com",
      ...claims,
    })
      .setProtectedHeader({ alg })
      .sign(key);
  const provider = await startReceiver(async ({ path, body }) => {
    const { url } = provider;
    if (path === "/keys") return { status: 200, body: { keys: [await exportJWK(own.publicKey)] } };
    if (path === "/user") return { status: 200, body: { sub: "7", groups: ["from-user-info"] } };
    const endpoints = {
      authorization_endpoint: `${url}/authorize`,
      token_endpoint: `${url}/token`,
      userinfo_endpoint: `${url}/user`,
    };
    if (path !== "/token")
      return {
        status: 200,
        body: { issuer: url, response_types_supported: ["code"], jwks_uri: `${url}/keys`, ...endpoints },
      };
    if (hash("sha256", new URLSearchParams(body).get("code_verifier"), "base64url") !== login.challenge)
      return { status: 400, body: { error: "invalid_grant" } };
    return {
      status: 200,
      body: { token_type: "bearer", access_token: "a~b", id_token: await sign({ nonce: login.nonce, groups: GROUPS }) },
    };
  });
  return { url: provider.url, sign, login };
}
