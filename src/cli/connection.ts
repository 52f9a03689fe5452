import { type Client, connect } from "../index.ts";
import type { GlobalFlags } from "./flags.ts";

export async function withClient<T>(
  { kubeconfig, context, as, asGroup, asUid }: GlobalFlags,
  onWarning: (message: string) => void,
  use: (client: Client) => Promise<T>,
): Promise<T> {
  const client = await connect({ kubeconfig, context, as, asGroups: asGroup, asUid, onWarning });
  try {
    return await use(client);
  } finally {
    client.close();
  }
}
