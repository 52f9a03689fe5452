import type { Capabilities, Client } from "../index.ts";
import type { Sandbox } from "../sandbox/index.ts";
import { openClient } from "./connection.ts";
import type { Invocation } from "./invocation.ts";

/** What rendering may need to know of where an app is going. */
export interface Surroundings {
  /** The one to use where none is given. */
  namespace(): Promise<string>;
  capabilities(): Promise<Capabilities | undefined>;
}

/** The cluster of one command. Nothing starts until it is needed, so bad input is reported first and at once. */
export interface Destination extends Surroundings {
  client(): Promise<Client>;
}

export async function withDestination<T>(
  { globals, terminal, interrupts: { signal } }: Invocation,
  { sandbox: rehearse, onWarning }: { readonly sandbox?: boolean; readonly onWarning: (message: string) => void },
  use: (destination: Destination) => Promise<T>,
): Promise<T> {
  let sandbox: Sandbox | undefined;
  let opening: Promise<Client> | undefined;
  const open = async () => {
    if (!rehearse) return openClient(globals, onWarning);
    const { startSandbox } = await import("../sandbox/index.ts");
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
