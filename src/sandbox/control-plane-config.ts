/** The flags, keys and kubeconfigs that the control plane starts with. */

import { generateKeyPairSync, randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ControlPlaneComponent } from "./binaries.ts";

/** The control plane's files, relative to the sandbox's folder, in which every component runs. */
export const FILES = {
  kubeconfig: "kubeconfig",
  tokens: "tokens.csv",
  signingKey: "accounts.key",
  verifyingKey: "accounts.pub",
  certificate: "certificates/apiserver.crt",
  certificateKey: "certificates/apiserver.key",
  controllerKubeconfig: "controller-manager.kubeconfig",
  schedulerKubeconfig: "scheduler.kubeconfig",
  // etcd wants the name of a socket to look like a host and a port.
  etcdSocket: "etcd:2379",
} as const;

export interface ApiServerSettings {
  readonly port: number;
  readonly admissionWebhooks: boolean;
}

/**
 * Where etcd listens. It asks for no password. A socket in a private folder keeps other users out, and needs no free
 * port.
 */
const ETCD = `unix://${FILES.etcdSocket}`;
const ETCD_PEER = "unix://etcd:2380";

const ETCD_FLAGS = [
  "--data-dir=etcd-data",
  `--listen-client-urls=${ETCD}`,
  `--advertise-client-urls=${ETCD}`,
  `--listen-peer-urls=${ETCD_PEER}`,
  `--initial-advertise-peer-urls=${ETCD_PEER}`,
  `--initial-cluster=default=${ETCD_PEER}`,
  "--enable-grpc-gateway=false",
  "--unsafe-no-fsync",
  // A lone member still waits out an election before it serves.
  "--heartbeat-interval=20",
  "--election-timeout=100",
  "--logger=zap",
  "--log-level=error",
];

const LONE_CLIENT_FLAGS = ["--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000"];

function buildApiServerFlags({ port, admissionWebhooks }: ApiServerSettings): string[] {
  const webhooks = admissionWebhooks ? [] : ["MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"];
  return [
    `--etcd-servers=${ETCD}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    `--secure-port=${port}`,
    "--cert-dir=certificates",
    `--token-auth-file=${FILES.tokens}`,
    "--authorization-mode=RBAC",
    "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
    `--service-account-key-file=${FILES.verifyingKey}`,
    `--service-account-signing-key-file=${FILES.signingKey}`,
    // A call to a Service, such as a webhook's, never leaves loopback.
    "--service-cluster-ip-range=127.77.0.0/16",
    "--endpoint-reconciler-type=none",
    "--kubelet-preferred-address-types=InternalIP",
    "--allow-privileged=true",
    // Nothing would lift the not-ready taint, since the node lifecycle controller is off.
    `--disable-admission-plugins=${["TaintNodesByCondition", ...webhooks].join(",")}`,
  ];
}

const CONTROLLER_MANAGER_FLAGS = [
  ...LONE_CLIENT_FLAGS,
  `--kubeconfig=${FILES.controllerKubeconfig}`,
  // The simulated node sends no heartbeats.
  "--controllers=*,-nodelifecycle",
  `--service-account-private-key-file=${FILES.signingKey}`,
  `--root-ca-file=${FILES.certificate}`,
  // It creates this folder, by default under /usr.
  "--flex-volume-plugin-dir=volume-plugins",
];

export function buildFlags(component: ControlPlaneComponent, settings: ApiServerSettings): readonly string[] {
  switch (component) {
    case "etcd":
      return ETCD_FLAGS;
    case "kube-apiserver":
      return buildApiServerFlags(settings);
    case "kube-controller-manager":
      return CONTROLLER_MANAGER_FLAGS;
    case "kube-scheduler":
      return [...LONE_CLIENT_FLAGS, `--kubeconfig=${FILES.schedulerKubeconfig}`];
  }
}

const NAME = "fairlead-sandbox";
const REHEARSAL = { name: "fairlead.dev/rehearsal", extension: { admissionWebhooks: false } };

/** The user of each kubeconfig. Messages from admission name the user, so the components keep their usual names. */
const USERS = {
  [FILES.kubeconfig]: "admin",
  [FILES.controllerKubeconfig]: "system:kube-controller-manager",
  [FILES.schedulerKubeconfig]: "system:kube-scheduler",
};

export interface ControlPlaneAccount {
  readonly kubeconfig: string;
  readonly user: string;
  readonly token: string;
}

function writePrivate(folder: string, file: string, text: string): void {
  writeFileSync(join(folder, file), text, { mode: 0o600 });
}

/** Writes what the API server needs to start. It makes its own certificate. */
export function writeCredentials(folder: string): readonly ControlPlaneAccount[] {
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

export function writeKubeconfig(
  folder: string,
  account: ControlPlaneAccount,
  server: string,
  rehearsal: boolean,
): void {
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
