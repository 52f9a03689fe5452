/** Opens and closes the client, and the sandbox, that one command uses. */
import { type App, type Capabilities, type Client, connect, FairleadError } from "../../index.ts";
import type { Sandbox } from "../../sandbox/index.ts";
import type { GlobalFlags } from "./flags/common.ts";
import type { Invocation } from "./invocation.ts";

export function toConnectOptions({ kubeconfig, context, as, asGroup, asUid }: GlobalFlags) {
  return { kubeconfig, context, as, asGroups: asGroup, asUid };
}

export function openClient(globals: GlobalFlags, onWarning: (message: string) => void): Promise<Client> {
  return connect({ ...toConnectOptions(globals), onWarning });
}

export async function withClient<T>(
  globals: GlobalFlags,
  onWarning: (message: string) => void,
  use: (client: Client) => Promise<T>,
): Promise<T> {
  const client = await openClient(globals, onWarning);
  try {
    return await use(client);
  } finally {
    client.close();
  }
}

/** What rendering may need to know of where an app is going. */
export interface RenderTarget {
  /** The namespace to use where none is given. */
  namespace(): Promise<string>;
  capabilities(): Promise<Capabilities | undefined>;
}

/** The cluster of one command. Nothing starts until it is needed, so bad input is reported first and at once. */
export interface LazyDestination extends RenderTarget {
  client(): Promise<Client>;
}

export async function withDestination<T>(
  { globals, terminal, interrupts: { signal } }: Invocation,
  { sandbox: rehearse, onWarning }: { readonly sandbox?: boolean; readonly onWarning: (message: string) => void },
  use: (destination: LazyDestination) => Promise<T>,
): Promise<T> {
  let sandbox: Sandbox | undefined;
  let opening: Promise<Client> | undefined;
  const open = async () => {
    if (!rehearse) return openClient(globals, onWarning);
    const { startSandbox } = await import("../../sandbox/index.ts");
    sandbox = await startSandbox({ signal, onProgress: (text) => terminal.log([{ text, style: "dim" }]) });
    return openClient({ ...globals, kubeconfig: sandbox.kubeconfig }, onWarning);
  };
  const client = () => {
    opening ??= open();
    return opening;
  };
  try {
    return await use({
      client,
      // A kubeconfig that cannot be read is reported when the cluster is needed.
      namespace: async () => (rehearse ? undefined : await client().catch(() => undefined))?.namespace ?? "default",
      capabilities: async () => (await client()).capabilities({ signal }),
    });
  } finally {
    (await opening?.catch(() => undefined))?.close();
    await sandbox?.stop();
  }
}

export function createUnknownAppError({ name, namespace }: App): FairleadError {
  const message = `There is no app ${name} in namespace ${namespace}. "fairlead list -A" shows every app.`;
  return new FairleadError("failed", message);
}
