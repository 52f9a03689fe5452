import { once } from "node:events";
import { connect, type Server } from "node:net";
import { pipeline } from "node:stream";
import { getMessage } from "../../../src/core/errors.ts";
import { launchSandbox } from "../../../src/sandbox/sandbox.ts";
import { createNetwork, createRealNode, type NodeOptions } from "./node.ts";

/*
 * The program that runs a sandbox with a real node, inside that node's network. It is sent a socket that listens on
 * the machine's own loopback, and relays it to the API server. It ends when its parent disconnects.
 */

export interface SupervisorRequest extends Omit<NodeOptions, "onCrash"> {
  /** The folder of the control plane's programs. */
  readonly binaries: string;
}

export type SupervisorReply = { readonly kubeconfig: string; readonly server: string } | { readonly error: string };

function reply(message: SupervisorReply): void {
  if (process.connected) process.send?.(message, () => undefined);
}

function relay(listener: Server, server: URL): void {
  listener.on("connection", (client) => {
    const upstream = connect({ host: server.hostname, port: Number(server.port), noDelay: true });
    pipeline(client.setNoDelay(), upstream, client, () => upstream.destroy());
  });
}

async function supervise(request: SupervisorRequest, listener: Server, signal: AbortSignal): Promise<void> {
  const onCrash = (error: Error) => reply({ error: error.message });
  createNetwork(request.programs);
  const options = { binaries: request.binaries, admissionWebhooks: true, signal };
  const sandbox = await launchSandbox(options, onCrash, createRealNode({ ...request, onCrash }));
  relay(listener, new URL(sandbox.server));
  reply({ kubeconfig: sandbox.kubeconfig, server: sandbox.server });
  if (!signal.aborted) await once(signal, "abort");
  await sandbox.stop();
}

const parent = new AbortController();
process.once("disconnect", () => parent.abort());
const [request, listener] = await once(process, "message");
await supervise(request, listener, parent.signal).catch(async (error) => {
  reply({ error: getMessage(error) });
  if (process.connected) await once(process, "disconnect");
});
process.exit();
