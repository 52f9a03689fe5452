import { loadHealthChecks } from "../../index.ts";
import { withClient } from "../connection.ts";
import { EXIT } from "../exit-codes.ts";
import type { HealthFlags } from "../flags.ts";
import type { Invocation } from "../invocation.ts";
import { renderWhy } from "../render/why.ts";

export async function why(target: string, flags: HealthFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal, interrupts } = invocation;
  const healthCheck = await loadHealthChecks(flags);
  return withClient(globals, terminal.warn, async (client) => {
    const explanation = await client.why({
      target,
      namespace: globals.namespace,
      healthCheck,
      signal: interrupts.signal,
    });
    if (globals.output === "json") terminal.printJson(explanation);
    else terminal.print(renderWhy(explanation, Date.now()));
    return EXIT.done;
  });
}
