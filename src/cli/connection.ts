import { type Client, connect } from "../index.ts";
import type { GlobalFlags } from "./flags.ts";

export function connectOptionsOf({ kubeconfig, context, as, asGroup, asUid }: GlobalFlags) {
  return { kubeconfig, context, as, asGroups: asGroup, asUid };
}

export function openClient(globals: GlobalFlags, onWarning: (message: string) => void): Promise<Client> {
  return connect({ ...connectOptionsOf(globals), onWarning });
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
