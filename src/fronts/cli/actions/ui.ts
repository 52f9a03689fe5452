import { once } from "node:events";
import { servePage } from "../../server/serve.ts";
import { toConnectOptions } from "../connection.ts";
import { EXIT } from "../exit-codes.ts";
import type { Invocation } from "../invocation.ts";

export interface UiFlags {
  readonly port?: number;
  readonly allowActions?: boolean;
}

export async function runUi(
  flags: UiFlags,
  { globals, terminal, interrupts: { signal } }: Invocation,
): Promise<number> {
  const { url, close } = await servePage({ ...toConnectOptions(globals), ...flags, namespace: globals.namespace });
  const powers = flags.allowActions ? "can see and sync" : "can see";
  terminal.log([{ mark: "done", text: `Whoever has this address ${powers} what you can. Ctrl-C stops the server.` }]);
  if (globals.output === "json") terminal.printJson({ url });
  else terminal.write(`${url}\n`);
  if (!signal.aborted) await once(signal, "abort");
  close();
  return EXIT.done;
}
