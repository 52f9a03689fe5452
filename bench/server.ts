import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { type ClientHttp2Session, type ClientHttp2Stream, connect } from "node:http2";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { getIn, getText, withField } from "../src/core/json.ts";
import type { KubeObject } from "../src/core/object.ts";
import { guessPlural } from "../src/plan/order/webhooks.ts";
import { startSandbox } from "../src/sandbox/index.ts";
import { openRelay } from "./relay.ts";

/** The floor's client. It is as little code as can send an apply, and none of it is Fairlead's. */
export class BareClient {
  #session: ClientHttp2Session;
  readonly #open: () => ClientHttp2Session;
  readonly #token: string;

  constructor(server: string, ca: Buffer, token: string) {
    this.#open = () => connect(server, { ca });
    this.#session = this.#open();
    this.#token = token;
  }

  request(method: string, path: string, body?: object, type = "application/json"): ClientHttp2Stream {
    const headers = { ":method": method, ":path": path, authorization: `Bearer ${this.#token}`, "content-type": type };
    // The server closes a connection that has been idle for 90 s.
    if (this.#session.closed || this.#session.destroyed) this.#session = this.#open();
    return this.#session.request(headers).end(body && JSON.stringify(body));
  }

  async send(method: string, path: string, body?: object, type?: string): Promise<string> {
    const stream = this.request(method, path, body, type);
    const [[answer], reply] = await Promise.all([once(stream, "response"), text(stream)]);
    if (answer[":status"] >= 300) throw new Error(`${method} ${path}: ${reply}`);
    return reply;
  }

  /** 32 at a time. An object's scope is as its manifest says. */
  async applyAll(objects: readonly KubeObject[]): Promise<void> {
    const queue = objects.values();
    const work = async (): Promise<void> => {
      for (const object of queue) {
        const { apiVersion, kind, metadata } = object;
        const scope = metadata.namespace ? `/namespaces/${metadata.namespace}` : "";
        const path = `/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}${scope}/${guessPlural(kind)}/${metadata.name}`;
        await this.send("PATCH", `${path}?fieldManager=floor&force=true`, object, "application/apply-patch+yaml");
      }
    };
    await Promise.all(Array.from({ length: 32 }, work));
  }

  close(): void {
    this.#session.destroy();
  }
}

/** An admin whose requests the server counts apart. */
export interface CountedUser {
  /** Also the namespace whose service accounts are counted with it. */
  readonly name: string;
  readonly token: string;
  readonly kubeconfig: string;
  /** How many requests it has made, by the API server's own count. That is slow to read, so keep it off the clock. */
  requests(): Promise<number>;
}

/** A fresh control plane, and a way to it that has the asked round-trip time. */
export interface Server extends CountedUser {
  /** The API server's own port, and the authority of its certificate. */
  readonly port: number;
  readonly ca: Buffer;
  readonly binaries: string;
  /** Direct, and not counted. */
  readonly admin: BareClient;
  /** By the same way and as the same user as the kubeconfig. */
  readonly floor: BareClient;
  /** Adds the user `bench-<suffix>`. */
  addUser(suffix: string): Promise<CountedUser>;
  stop(): Promise<void>;
}

/** Makes an admin with a flow schema of its own, by which the server counts requests, and gives its token. */
async function createAccount(admin: BareClient, name: string): Promise<string> {
  const account = { name, namespace: "default" };
  const everything = { verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true };
  const rule = {
    subjects: [account, { name: "*", namespace: name }].map((serviceAccount) => ({
      kind: "ServiceAccount",
      serviceAccount,
    })),
    resourceRules: [everything],
    nonResourceRules: [{ verbs: ["*"], nonResourceURLs: ["*"] }],
  };
  await admin.applyAll([
    { apiVersion: "v1", kind: "ServiceAccount", metadata: account },
    {
      ...{ apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRoleBinding", metadata: { name } },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "cluster-admin" },
      subjects: [{ kind: "ServiceAccount", ...account }],
    },
    {
      ...{ apiVersion: "flowcontrol.apiserver.k8s.io/v1", kind: "FlowSchema", metadata: { name } },
      spec: { matchingPrecedence: 2, priorityLevelConfiguration: { name: "exempt" }, rules: [rule] },
    },
  ]);
  return requestToken(admin, account);
}

export async function requestToken(
  admin: BareClient,
  { name, namespace }: { name: string; namespace: string },
): Promise<string> {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  const reply = await admin.send("POST", path, { spec: { expirationSeconds: 7 * 24 * 3600 } });
  return getText(JSON.parse(reply), "status", "token") ?? "";
}

export async function startServer(folder: string, roundTrip: number): Promise<Server> {
  const sandbox = await startSandbox();
  const config: unknown = JSON.parse(await readFile(sandbox.kubeconfig, "utf8"));
  const ca = Buffer.from(String(getIn(config, "clusters", 0, "cluster", "certificate-authority-data")), "base64");
  const admin = new BareClient(sandbox.server, ca, String(getIn(config, "users", 0, "user", "token")));
  const port = Number(new URL(sandbox.server).port);
  const proxy = roundTrip > 0 ? await openRelay(port, roundTrip) : undefined;
  const address = proxy ? `https://127.0.0.1:${proxy.port}` : sandbox.server;
  const routed = withField(config, ["clusters", 0, "cluster", "server"], address);
  const createUser = async (name: string): Promise<CountedUser> => {
    const token = await createAccount(admin, name);
    const kubeconfig = join(folder, `${name}.kubeconfig`);
    await writeFile(kubeconfig, JSON.stringify(withField(routed, ["users", 0, "user", "token"], token)), {
      mode: 0o600,
    });
    const counter = new RegExp(
      `^apiserver_flowcontrol_dispatched_requests_total\\{flow_schema="${name}".* (\\S+)$`,
      "m",
    );
    return {
      name,
      token,
      kubeconfig,
      requests: async () => Number(counter.exec(await admin.send("GET", "/metrics"))?.[1] ?? 0),
    };
  };
  const user = await createUser("bench");

  // The controllers are busy for a moment after they start.
  await sleep(1500);
  const floor = new BareClient(address, ca, user.token);
  await floor.send("GET", "/version");
  return {
    ...user,
    port,
    ca,
    binaries: sandbox.binaries,
    admin,
    floor,
    addUser: (suffix) => createUser(`bench-${suffix}`),
    stop: async () => {
      for (const each of [admin, floor, proxy]) each?.close();
      await sandbox.stop();
    },
  };
}
