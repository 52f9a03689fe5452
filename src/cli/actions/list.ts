import { withClient } from "../connection.ts";
import { EXIT } from "../exit-codes.ts";
import type { Invocation } from "../invocation.ts";
import { renderList } from "../render/list.ts";

export interface ListFlags {
  readonly allNamespaces?: boolean;
}

export function list({ allNamespaces = false }: ListFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal, interrupts } = invocation;
  return withClient(globals, terminal.warn, async (client) => {
    const namespace = globals.namespace ?? client.namespace;
    const apps = await client.list({ namespace, allNamespaces, signal: interrupts.signal });
    if (globals.output === "json") terminal.printJson(apps);
    else if (apps.length > 0) terminal.print(renderList(apps, allNamespaces, Date.now()));
    else
      terminal.log([{ text: `There are no apps in ${allNamespaces ? "any namespace" : `namespace ${namespace}`}.` }]);
    return EXIT.done;
  });
}
