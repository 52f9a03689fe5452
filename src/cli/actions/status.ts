import { loadHealthChecks } from "../../index.ts";
import { withClient } from "../connection.ts";
import { EXIT } from "../exit-codes.ts";
import type { HealthFlags } from "../flags.ts";
import type { Invocation } from "../invocation.ts";
import { renderStatus } from "../render/status.ts";
import { unknownApp } from "../unknown-app.ts";

export async function status(name: string, flags: HealthFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal, interrupts } = invocation;
  const healthCheck = await loadHealthChecks(flags);
  return withClient(globals, terminal.warn, async (client) => {
    const namespace = globals.namespace ?? client.namespace;
    const found = await client.status({ name, namespace, healthCheck, signal: interrupts.signal });
    if (!found) throw unknownApp({ name, namespace });
    if (globals.output === "json") terminal.printJson(found);
    else terminal.print(renderStatus(found, Date.now()));
    return EXIT.done;
  });
}
