import { generateKeyPairSync, randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { FILES } from "./flags.ts";

const NAME = "fairlead-sandbox";
const REHEARSAL = { name: "fairlead.dev/rehearsal", extension: { admissionWebhooks: false } };

/** Messages from admission name the user, so the components keep their usual names. */
const USERS = {
  [FILES.kubeconfig]: "admin",
  [FILES.controllerKubeconfig]: "system:kube-controller-manager",
  [FILES.schedulerKubeconfig]: "system:kube-scheduler",
};

export interface Account {
  readonly kubeconfig: string;
  readonly user: string;
  readonly token: string;
}

function writePrivate(folder: string, file: string, text: string): void {
  writeFileSync(join(folder, file), text, { mode: 0o600 });
}

/** Writes what the API server needs to start. It makes its own certificate. */
export function writeCredentials(folder: string): readonly Account[] {
  const { privateKey, publicKey } = generateKeyPairSync("ec", {
    namedCurve: "P-256",
    privateKeyEncoding: { type: "sec1", format: "pem" },
    publicKeyEncoding: { type: "spki", format: "pem" },
  });
  writePrivate(folder, FILES.signingKey, privateKey);
  writePrivate(folder, FILES.verifyingKey, publicKey);
  const accounts = Object.entries(USERS).map(([kubeconfig, user]) => ({
    kubeconfig,
    user,
    token: randomBytes(24).toString("hex"),
  }));
  writePrivate(
    folder,
    FILES.tokens,
    accounts.map(({ user, token }) => `${token},${user},${user},system:masters\n`).join(""),
  );
  return accounts;
}

export function writeKubeconfig(folder: string, account: Account, server: string, rehearsal: boolean): void {
  const cluster = {
    server,
    "certificate-authority-data": readFileSync(join(folder, FILES.certificate), "base64"),
    ...(rehearsal && { extensions: [REHEARSAL] }),
  };
  const kubeconfig = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": NAME,
    clusters: [{ name: NAME, cluster }],
    contexts: [{ name: NAME, context: { cluster: NAME, user: NAME } }],
    users: [{ name: NAME, user: { token: account.token } }],
  };
  writePrivate(folder, account.kubeconfig, `${JSON.stringify(kubeconfig, undefined, 2)}\n`);
}
