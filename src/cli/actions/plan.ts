import { planOffline } from "../../index.ts";
import { withClient } from "../connection.ts";
import { EXIT } from "../exit-codes.ts";
import type { InputFlags } from "../flags.ts";
import { readInput } from "../input.ts";
import type { Invocation } from "../invocation.ts";
import { readPolicy } from "../policy.ts";
import type { PolicyFlags } from "../policy-flags.ts";
import { renderMermaid } from "../render/mermaid.ts";
import { renderPlan } from "../render/plan.ts";

export interface PlanFlags extends InputFlags, PolicyFlags {
  readonly offline?: boolean;
}

export async function plan(paths: readonly string[], flags: PlanFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal } = invocation;
  const options = { ...(await readPolicy(flags)), ...(await readInput(paths, flags, invocation, terminal.warn)) };
  const planned = flags.offline
    ? planOffline(options)
    : await withClient(globals, terminal.warn, (client) => client.plan(options));
  if (globals.output === "json") terminal.printJson(planned);
  else terminal.print(globals.output === "mermaid" ? renderMermaid(planned) : renderPlan(planned));
  return EXIT.done;
}
