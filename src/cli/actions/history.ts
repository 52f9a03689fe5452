import { withClient } from "../connection.ts";
import { EXIT } from "../exit-codes.ts";
import type { Invocation } from "../invocation.ts";
import { renderHistory } from "../render/history.ts";
import { unknownApp } from "../unknown-app.ts";

export function history(name: string, { globals, terminal, interrupts }: Invocation): Promise<number> {
  return withClient(globals, terminal.warn, async (client) => {
    const app = { name, namespace: globals.namespace ?? client.namespace };
    const revisions = await client.history({ ...app, signal: interrupts.signal });
    if (!revisions) throw unknownApp(app);
    if (globals.output === "json") terminal.printJson(revisions);
    else terminal.print(renderHistory(revisions, Date.now()));
    return EXIT.done;
  });
}
