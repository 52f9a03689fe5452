/** Runs etcd, the API server, the scheduler and the controller manager. */
import { generateKeyPairSync, randomBytes, randomInt } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { get } from "node:https";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { FairleadError, getMessage } from "../core/errors.ts";
import { formatDuration, MINUTE, SECOND } from "../core/units.ts";
import { type ControlPlaneComponent, GO_ARCH } from "./binaries.ts";
import type { SandboxWorkspace, SupervisedProcess } from "./workspace.ts";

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

/** etcd asks for no password. A socket in a private folder keeps other users out, and needs no free port. */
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

function buildApiServerFlags(port: number, admissionWebhooks: boolean): string[] {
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

const SCHEDULER_FLAGS = [...LONE_CLIENT_FLAGS, `--kubeconfig=${FILES.schedulerKubeconfig}`];

const NAME = "fairlead-sandbox";
const REHEARSAL = { name: "fairlead.dev/rehearsal", extension: { admissionWebhooks: false } };

function createAccount(kubeconfig: string, user: string) {
  return { kubeconfig, user, token: randomBytes(24).toString("hex") };
}

type Account = ReturnType<typeof createAccount>;

function writePrivate(folder: string, file: string, text: string): void {
  writeFileSync(join(folder, file), text, { mode: 0o600 });
}

/** Writes what the API server needs to start. It makes its own certificate. */
function writeCredentials(folder: string, accounts: readonly Account[]): void {
  const { privateKey, publicKey } = generateKeyPairSync("ec", {
    namedCurve: "P-256",
    privateKeyEncoding: { type: "sec1", format: "pem" },
    publicKeyEncoding: { type: "spki", format: "pem" },
  });
  writePrivate(folder, FILES.signingKey, privateKey);
  writePrivate(folder, FILES.verifyingKey, publicKey);
  const lines = accounts.map(({ user, token }) => `${token},${user},${user},system:masters\n`);
  writePrivate(folder, FILES.tokens, lines.join(""));
}

function writeKubeconfig(folder: string, account: Account, server: string, rehearsal: boolean): void {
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

/** Below the ports that the system hands out and the node ports, so none takes ours while the API server restarts. */
const LOWEST_PORT = 20_000;
const HIGHEST_PORT = 29_999;
const FREE_PORT_TRIES = 100;
const PORT_TRIES = 5;

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once("error", () => resolve(false));
    server.listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
  });
}

/** A port that was free a moment ago: the caller must be ready to find it taken. */
async function findFreePort(): Promise<number> {
  for (let tries = 0; tries < FREE_PORT_TRIES; tries++) {
    const port = randomInt(LOWEST_PORT, HIGHEST_PORT + 1);
    if (await isFree(port)) return port;
  }
  const range = `${LOWEST_PORT} to ${HIGHEST_PORT}`;
  throw new FairleadError("failed", `The sandbox cannot listen on 127.0.0.1 at a port from ${range}`);
}

async function launchOnFreePort(launch: (port: number) => Promise<void>): Promise<number> {
  for (let tries = 1; ; tries++) {
    const port = await findFreePort();
    try {
      await launch(port);
      return port;
    } catch (error) {
      if (tries === PORT_TRIES || !getMessage(error).includes("address already in use")) throw error;
    }
  }
}

const START_LIMIT = 2 * MINUTE;
const PROBE_PERIOD = 50;

interface ControlPlaneOptions {
  readonly workspace: SandboxWorkspace;
  readonly binaries: string;
  readonly admissionWebhooks: boolean;
  /** Ends a start or a restart. */
  readonly signal: AbortSignal;
  /** A component that had started has ended, and not at our wish. */
  readonly onCrash: (error: FairleadError) => void;
}

interface ControlPlane {
  readonly server: string;
  restartApiServer(): Promise<void>;
}

/** Starts the four real components. They end with their workspace. */
export async function startControlPlane({
  workspace,
  binaries,
  admissionWebhooks,
  signal,
  onCrash,
}: ControlPlaneOptions): Promise<ControlPlane> {
  const folder = workspace.path;
  const admin = createAccount(FILES.kubeconfig, "admin");
  // Messages from admission name the user, so the components keep their usual names.
  const accounts = [
    admin,
    createAccount(FILES.controllerKubeconfig, "system:kube-controller-manager"),
    createAccount(FILES.schedulerKubeconfig, "system:kube-scheduler"),
  ];
  const running = new Map<ControlPlaneComponent, SupervisedProcess>();

  /** Starts a component and waits for it. A program that is starting has nothing to watch yet, so this one polls. */
  async function launch(component: ControlPlaneComponent, flags: string[], isUp: () => boolean | Promise<boolean>) {
    signal.throwIfAborted();
    // The user's proxies and ETCD_ variables must not reach the components. Old versions of etcd run on Arm if told to.
    const env = { PATH: process.env.PATH, HOME: folder, TMPDIR: folder, ETCD_UNSUPPORTED_ARCH: GO_ARCH };
    const child = workspace.run(component, join(binaries, component), flags, env);
    const failure = (what: string) =>
      new FairleadError("failed", `The sandbox's ${component} ${what}:\n${child.output()}`);

    const deadline = Date.now() + START_LIMIT;
    while (!(await isUp())) {
      const ending = await Promise.race([child.ended, sleep(PROBE_PERIOD)]);
      signal.throwIfAborted();
      if (ending) throw failure(`ended with ${ending}`);
      if (Date.now() > deadline) throw failure(`was not ready after ${formatDuration(START_LIMIT)}`);
    }
    running.set(component, child);
    void child.ended.then((ending) => {
      if (running.get(component) === child && !signal.aborted) onCrash(failure(`ended with ${ending}`));
    });
  }

  /** Whether the API server answers. Only ours has this certificate, so a stranger on the port never gets the token. */
  async function serves(port: number, path: string): Promise<boolean> {
    const ca = await readFile(join(folder, FILES.certificate)).catch(() => undefined);
    if (!ca?.length) return false;
    const headers = { authorization: `Bearer ${admin.token}` };
    const options = { ca, headers, agent: false, signal: AbortSignal.timeout(5 * SECOND) };
    return new Promise((resolve) => {
      get(`https://127.0.0.1:${port}${path}`, options)
        .on("response", (response) => resolve(response.resume().statusCode === 200))
        .on("error", () => resolve(false));
    });
  }

  /** Starts an API server, in place of any that runs. */
  async function launchApiServer(port: number): Promise<void> {
    const old = running.get("kube-apiserver");
    running.delete("kube-apiserver");
    await old?.kill();
    await launch("kube-apiserver", buildApiServerFlags(port, admissionWebhooks), () => serves(port, "/readyz"));
  }

  writeCredentials(folder, accounts);
  await launch("etcd", ETCD_FLAGS, () => existsSync(join(folder, FILES.etcdSocket)));
  const port = await launchOnFreePort(launchApiServer);
  const server = `https://127.0.0.1:${port}`;
  for (const account of accounts) writeKubeconfig(folder, account, server, !admissionWebhooks);
  await launch("kube-scheduler", SCHEDULER_FLAGS, () => true);
  // A namespace's default account is the first thing that a pod needs of the controllers.
  const hasDefaultAccount = () => serves(port, "/api/v1/namespaces/default/serviceaccounts/default");
  await launch("kube-controller-manager", CONTROLLER_MANAGER_FLAGS, hasDefaultAccount);

  let restart: Promise<void> | undefined;
  function restartApiServer(): Promise<void> {
    restart ??= launchApiServer(port).finally(() => {
      restart = undefined;
    });
    return restart;
  }
  return { server, restartApiServer };
}
