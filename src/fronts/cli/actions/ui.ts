import { once } from "node:events";
import { startUi } from "../../../server/ui.ts";
import { toConnectOptions } from "../connection.ts";
import type { Invocation } from "../invocation.ts";

interface UiFlags {
  readonly port?: number;
  readonly allowActions?: boolean;
}

export async function runUi({ globals, terminal, signal, print }: Invocation, flags: UiFlags): Promise<void> {
  const { url, close } = await startUi({ ...toConnectOptions(globals), ...flags, namespace: globals.namespace });
  const powers = flags.allowActions ? "can see and sync" : "can see";
  terminal.log([{ mark: "done", text: `Whoever has this address ${powers} what you can. Ctrl-C stops the server.` }]);
  print({ url }, () => `${url}\n`);
  if (!signal.aborted) await once(signal, "abort");
  close();
}
