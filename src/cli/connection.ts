import { type Client, connect } from "../index.ts";
import type { GlobalFlags } from "./flags.ts";

export function openClient(
  { kubeconfig, context, as, asGroup, asUid }: GlobalFlags,
  onWarning: (message: string) => void,
): Promise<Client> {
  return connect({ kubeconfig, context, as, asGroups: asGroup, asUid, onWarning });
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
