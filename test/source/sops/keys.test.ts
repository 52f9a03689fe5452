/** Each kind of key that a project may have. The services are stand-ins on loopback, and the sops is real. */
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { folderWith } from "../../fronts/cli/program.ts";
import { TestSigner } from "../../support/gpg.ts";
import { createAgeKey, encryptFor } from "../../support/sops.ts";
import { opened } from "../render/controller.ts";
import { serve } from "../render/servers.ts";
import { freshEnv, PATH, refusal, rendered, repository } from "../render/setup.ts";

const SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: Planted-one}\n";
const OPENED = { manifests: [{ object: { stringData: { password: "Planted-one" } } }] };
const toSource = (text: string) => ({ repoURL: repository({ "db.yaml": text }).url, path: "." });
const withKeys = (...secrets: Record<string, string>[]) => ({ sopsKeys: { secrets, digest: JSON.stringify(secrets) } });

/** Encrypts while this process goes on serving. */
async function encryptWith(flag: string, env: Record<string, string>): Promise<string> {
  const options = { cwd: folderWith({ "db.yaml": SECRET }), env: { ...freshEnv(), ...env } };
  return (await promisify(execFile)("sops", ["encrypt", flag, "db.yaml"], options)).stdout;
}

test("age keys from several Secrets are tried, and the controller's own are not", async () => {
  const [one, other] = [createAgeKey(), createAgeKey()];
  const source = toSource(one.encrypt(SECRET));
  const home = folderWith({ ".config/sops/age/keys.txt": one.identity });
  const sources = opened({}, { SOPS_AGE_KEY: one.identity, HOME: home });
  expect(await sources.refusal(source, withKeys({ "a.agekey": other.identity }))).toContain(one.recipient);
  const keys = withKeys({ "a.agekey": other.identity }, { "b.agekey": one.identity.replaceAll("\n", "\r\n") });
  expect(await sources.once(source, keys)).toMatchObject(OPENED);
});

test("a render is not reused once its key has been taken away", async () => {
  const key = createAgeKey();
  const app = opened().follow(toSource(key.encrypt(SECRET)));
  expect(await app.read(undefined, withKeys({ "a.agekey": key.identity }))).toMatchObject(OPENED);
  await expect(app.read(undefined, withKeys())).rejects.toThrow(/cannot be decrypted/);
});

test("a PGP key opens a file, for a project and for the user", async () => {
  const signer = await TestSigner.open();
  onTestFinished(() => signer.close());
  const [other, key] = [await signer.createEncryptionKey("Other"), await signer.createEncryptionKey("Shop")];
  const source = toSource(encryptFor([`--pgp=${key.fingerprint}`], SECRET, {}, key.env));
  const sources = opened({}, key.env);
  expect(await sources.refusal(source, withKeys({ "a.asc": other.privateKey }))).toContain(key.fingerprint);
  expect(await sources.once(source, withKeys({ "a.asc": other.privateKey, "b.asc": key.privateKey }))).toMatchObject(
    OPENED,
  );
  expect(await rendered(source, { env: { ...freshEnv(), ...key.env } })).toMatchObject(OPENED);
});

/** Vault's transit engine, whose ciphertext is the plain text. */
async function serveVault() {
  const tokens: unknown[] = [];
  const host = await serve(async (request, response) => {
    tokens.push(request.headers["x-vault-token"]);
    const { plaintext, ciphertext } = await json(request);
    response.end(JSON.stringify({ data: { ciphertext: plaintext, plaintext: ciphertext } }));
  });
  return { address: `http://${host}`, tokens };
}

test("a Vault token goes only to its own server, whichever one a file names", async () => {
  const [vault, other] = [await serveVault(), await serveVault()];
  const text = await encryptWith(`--hc-vault-transit=${vault.address}/v1/sops/keys/shop`, { VAULT_TOKEN: "author" });
  const [source, diverted] = [toSource(text), toSource(text.replaceAll(vault.address, other.address))];
  const keys = withKeys({ "sops.vault-token": "project\n", "sops.vault-address": `${vault.address}/` });
  const sources = opened();
  expect(await sources.once(source, keys)).toMatchObject(OPENED);
  expect(await sources.refusal(diverted, keys)).toContain(other.address);
  expect(await sources.refusal(source, withKeys({ "sops.vault-token": "project" }))).toMatch(/sops\.vault-address/);

  const env = { ...freshEnv(), VAULT_ADDR: vault.address, VAULT_TOKEN: "user" };
  expect(await rendered(source, { env })).toMatchObject(OPENED);
  expect(await refusal(diverted, { env })).toContain(other.address);
  expect([vault.tokens, other.tokens]).toEqual([["author", "project", "user"], []]);
});

test("AWS KMS is asked with the project's login, and with the controller's only where a Secret says so", async () => {
  const callers: unknown[] = [];
  const host = await serve(async (request, response) => {
    callers.push(/Credential=(\w+)/.exec(request.headers.authorization ?? "")?.[1] ?? request.url);
    const { Plaintext, CiphertextBlob } = await json(request).catch(() => ({}));
    response.end(JSON.stringify({ CiphertextBlob: Plaintext, Plaintext: CiphertextBlob }));
  });
  // The stand-in takes the place of the metadata server too, and would note a request for it.
  const endpoints = { AWS_ENDPOINT_URL: `http://${host}`, AWS_EC2_METADATA_SERVICE_ENDPOINT: `http://${host}` };
  const login = (id: string) => ({ AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: "secret" });
  const arn = "arn:aws:kms:eu-west-1:111122223333:key/shop";
  const source = toSource(await encryptWith(`--kms=${arn}`, { ...endpoints, ...login("AUTHOR") }));
  const bin = folderWith();
  const variables = Object.entries({ ...endpoints, PATH }).map(([name, value]) => `${name}='${value}'`);
  writeFileSync(join(bin, "sops"), `#!/bin/sh\nexport ${variables.join(" ")}\nexec sops "$@"\n`, { mode: 0o755 });
  const sources = opened({}, { ...login("CONTROLLER"), PATH: bin + delimiter + PATH });

  expect(await sources.refusal(source, withKeys())).toContain(arn);
  const own = withKeys({ "sops.aws-kms": "aws_access_key_id: PROJECT\naws_secret_access_key: secret\n" });
  expect(await sources.once(source, own)).toMatchObject(OPENED);
  expect(await sources.once(source, withKeys({ "sops.workload-identity": "true" }))).toMatchObject(OPENED);
  expect(callers).toEqual(["AUTHOR", "PROJECT", "CONTROLLER"]);
});
