import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { type ClientHttp2Session, connect } from "node:http2";
import { type AddressInfo, createConnection, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { getIn, getText, withField } from "../src/core/json.ts";
import type { KubeObject } from "../src/core/object.ts";
import { guessPlural } from "../src/plan/order/webhooks.ts";
import { startSandbox } from "../src/sandbox/index.ts";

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

  async send(method: string, path: string, body?: object, type = "application/json"): Promise<string> {
    const headers = { ":method": method, ":path": path, authorization: `Bearer ${this.#token}`, "content-type": type };
    // The server closes a connection that has been idle for 90 s.
    if (this.#session.closed || this.#session.destroyed) this.#session = this.#open();
    const stream = this.#session.request(headers).end(body && JSON.stringify(body));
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

/** A fresh control plane, and a way to it that has the asked round-trip time. */
export interface Server {
  readonly kubeconfig: string;
  readonly binaries: string;
  /** Direct, and not counted. */
  readonly admin: BareClient;
  /** By the same way and as the same user as the kubeconfig. */
  readonly floor: BareClient;
  /** How many requests that user has made, by the API server's own count. */
  requests(): Promise<number>;
  stop(): Promise<void>;
}

/** Holds every chunk for half the round trip, each way. */
async function delayed(port: number, roundTrip: number): Promise<{ port: number; close(): void }> {
  const relay = (from: Socket, to: Socket): void => {
    const later = (act: () => void): unknown => setTimeout(act, roundTrip / 2);
    from.on("data", (chunk) => later(() => to.write(chunk)));
    from.on("close", () => later(() => to.destroy()));
    from.on("error", () => to.destroy());
  };
  const proxy = createServer({ noDelay: true }, (near) => {
    const far = createConnection({ port, host: "127.0.0.1", noDelay: true });
    relay(near, far);
    relay(far, near);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  return { port: (proxy.address() as AddressInfo).port, close: () => proxy.close() };
}

/** An admin with a flow schema of its own, whose requests the server therefore counts apart. */
async function countedUser(admin: BareClient): Promise<string> {
  const account = { name: "bench", namespace: "default" };
  const everything = { verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true };
  const rule = {
    subjects: [{ kind: "ServiceAccount", serviceAccount: account }],
    resourceRules: [everything],
    nonResourceRules: [{ verbs: ["*"], nonResourceURLs: ["*"] }],
  };
  await admin.applyAll([
    { apiVersion: "v1", kind: "ServiceAccount", metadata: account },
    {
      ...{ apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRoleBinding", metadata: { name: "bench" } },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "cluster-admin" },
      subjects: [{ kind: "ServiceAccount", ...account }],
    },
    {
      ...{ apiVersion: "flowcontrol.apiserver.k8s.io/v1", kind: "FlowSchema", metadata: { name: "bench" } },
      spec: { matchingPrecedence: 2, priorityLevelConfiguration: { name: "exempt" }, rules: [rule] },
    },
  ]);
  const request = { spec: { expirationSeconds: 7200 } };
  return (
    getText(
      JSON.parse(await admin.send("POST", "/api/v1/namespaces/default/serviceaccounts/bench/token", request)),
      "status",
      "token",
    ) ?? ""
  );
}

export async function startServer(folder: string, roundTrip: number): Promise<Server> {
  const sandbox = await startSandbox();
  const config: unknown = JSON.parse(await readFile(sandbox.kubeconfig, "utf8"));
  const ca = Buffer.from(String(getIn(config, "clusters", 0, "cluster", "certificate-authority-data")), "base64");
  const admin = new BareClient(sandbox.server, ca, String(getIn(config, "users", 0, "user", "token")));
  const token = await countedUser(admin);
  const proxy = roundTrip > 0 ? await delayed(Number(new URL(sandbox.server).port), roundTrip) : undefined;
  const address = proxy ? `https://127.0.0.1:${proxy.port}` : sandbox.server;
  const kubeconfig = join(folder, "kubeconfig");
  const routed = withField(
    withField(config, ["clusters", 0, "cluster", "server"], address),
    ["users", 0, "user", "token"],
    token,
  );
  await writeFile(kubeconfig, JSON.stringify(routed), { mode: 0o600 });

  // The controllers are busy for a moment after they start.
  await sleep(1500);
  const floor = new BareClient(address, ca, token);
  await floor.send("GET", "/version");
  return {
    kubeconfig,
    binaries: sandbox.binaries,
    admin,
    floor,
    requests: async () =>
      Number(
        /^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="bench".* (\S+)$/m.exec(
          await admin.send("GET", "/metrics"),
        )?.[1] ?? 0,
      ),
    stop: async () => {
      for (const each of [admin, floor, proxy]) each?.close();
      await sandbox.stop();
    },
  };
}
