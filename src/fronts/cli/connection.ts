/** Opens and closes the client, and the sandbox, that one command uses. */
import { type App, type Capabilities, type Client, type ClientOptions, connect, FairleadError } from "../../index.ts";
import type { Sandbox } from "../../sandbox/index.ts";
import type { GlobalFlags } from "./flags/common.ts";
import type { Invocation } from "./invocation.ts";

export function toConnectOptions({
  kubeconfig,
  context,
  as,
  asGroup,
  asUid,
}: GlobalFlags): Pick<ClientOptions, "kubeconfig" | "context" | "as" | "asGroups" | "asUid"> {
  return { kubeconfig, context, as, asGroups: asGroup, asUid };
}

/** Runs `use` with a client, and with the namespace of `-n` or else of the context. */
export function withClient<T>(
  invocation: Invocation,
  use: (client: Client, namespace: string) => Promise<T>,
): Promise<T> {
  return withDestination(invocation, {}, async (destination) => {
    const client = await destination.client();
    return use(client, invocation.globals.namespace ?? client.namespace);
  });
}

/** What rendering may need to know of where an app is going. */
export interface RenderTarget {
  /** The namespace to use where none is given. */
  namespace(): Promise<string>;
  capabilities(): Promise<Capabilities | undefined>;
}

/** The cluster of one command. Nothing waits for it until it is needed, so bad input is reported first and at once. */
interface LazyDestination extends RenderTarget {
  /** Lets the handshake go on while the input is read. It starts no sandbox, and leaves any error to `client`. */
  dialEarly(): Promise<void>;
  client(): Promise<Client>;
}

export async function withDestination<T>(
  { globals, terminal, signal, warn }: Invocation,
  { sandbox: rehearse }: { readonly sandbox?: boolean },
  use: (destination: LazyDestination) => Promise<T>,
): Promise<T> {
  let sandbox: Sandbox | undefined;
  let opening: Promise<Client> | undefined;
  const open = async (dialsEarly = false) => {
    const options = { ...toConnectOptions(globals), onWarning: warn, dialsEarly };
    if (!rehearse) return connect(options);
    const { startSandbox } = await import("../../sandbox/index.ts");
    sandbox = await startSandbox({ signal, onProgress: (text) => terminal.log([{ text, style: "dim" }]) });
    return connect({ ...options, kubeconfig: sandbox.kubeconfig });
  };
  const client = () => {
    opening ??= open();
    return opening;
  };
  try {
    return await use({
      client,
      async dialEarly() {
        if (!rehearse) opening ??= open(true);
        await opening?.catch(() => undefined);
      },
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
