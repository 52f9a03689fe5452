import { type Plan, type PlanOptions, planOffline } from "../../index.ts";
import { type Surroundings, withDestination } from "../destination.ts";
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
  const policy = await readPolicy(flags, terminal.warn);
  const optionsIn = async (surroundings: Surroundings) => ({
    ...policy,
    ...(await readInput(paths, flags, invocation, terminal.warn, surroundings)),
  });
  const planned = flags.offline
    ? await planWithoutCluster(optionsIn)
    : await withDestination(invocation, { onWarning: terminal.warn }, async (destination) => {
        const options = await optionsIn(destination);
        return (await destination.client()).plan(options);
      });
  if (globals.output === "json") terminal.printJson(planned);
  else terminal.print(globals.output === "mermaid" ? renderMermaid(planned) : renderPlan(planned));
  return EXIT.done;
}

async function planWithoutCluster(optionsIn: (surroundings: Surroundings) => Promise<PlanOptions>): Promise<Plan> {
  const assumed: string[] = [];
  const options = await optionsIn({
    namespace: async () => "default",
    async capabilities() {
      assumed.push("The cluster has the Kubernetes version and the built-in APIs that Helm assumes, and no others.");
      assumed.push("The chart's lookups find nothing.");
      return undefined;
    },
  });
  const planned = planOffline(options);
  return { ...planned, assumptions: [...planned.assumptions, ...assumed] };
}
