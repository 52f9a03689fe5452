/** Runs the commands that show what a sync would do: plan and diff. */
import { type Plan, type PlanOptions, planOffline } from "../../../index.ts";
import { type RenderTarget, withDestination } from "../connection.ts";
import { EXIT } from "../exit-codes.ts";
import type { InputFlags } from "../flags/common.ts";
import type { PolicyFlags } from "../flags/policy.ts";
import { readInput } from "../input/manifests.ts";
import { readPolicy } from "../input/policy.ts";
import type { Invocation } from "../invocation.ts";
import { renderDiff } from "../render/diff.ts";
import { renderMermaid, renderPlan } from "../render/plan.ts";

export interface PlanFlags extends InputFlags, PolicyFlags {
  readonly offline?: boolean;
}

export async function runPlan(paths: readonly string[], flags: PlanFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal } = invocation;
  const policy = await readPolicy(flags, terminal.warn);
  const optionsIn = async (target: RenderTarget) => ({
    ...policy,
    ...(await readInput(paths, flags, invocation, terminal.warn, target)),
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

async function planWithoutCluster(optionsIn: (target: RenderTarget) => Promise<PlanOptions>): Promise<Plan> {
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

export interface DiffFlags extends InputFlags, PolicyFlags {}

export async function runDiff(paths: readonly string[], flags: DiffFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal, report } = invocation;
  const policy = await readPolicy(flags, terminal.warn);
  return withDestination(invocation, { onWarning: terminal.warn }, async (destination) => {
    const input = await readInput(paths, flags, invocation, terminal.warn, destination);
    const client = await destination.client();
    const differences = await client.diff({ ...policy, ...input });
    const namespace = globals.namespace ?? client.namespace;
    if (globals.output === "json") terminal.printJson(differences);
    else terminal.print(renderDiff(differences, namespace));
    if (differences.length > 0) await report?.fetchDiff(client, { ...policy, ...input });
    const text = `${namespace}/${input.name} ${differences.length > 0 ? "differs from" : "is the same as"} its manifests`;
    report?.conclude({ headline: { mark: differences.length > 0 ? "note" : "done", text } }, terminal.warn);
    return differences.length > 0 ? EXIT.different : EXIT.done;
  });
}
