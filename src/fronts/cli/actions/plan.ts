/** Runs the commands that show what a sync would do: plan and diff. */
import { type Plan, type PlanOptions, planOffline } from "../../../index.ts";
import { type RenderTarget, withDestination } from "../connection.ts";
import { EXIT } from "../exit-codes.ts";
import type { PlanFlags } from "../flags/policy.ts";
import { readInput } from "../input/manifests.ts";
import { readPolicy } from "../input/policy.ts";
import type { Invocation } from "../invocation.ts";
import { renderDiff } from "../render/diff.ts";
import { renderMermaid, renderPlan } from "../render/plan.ts";

export async function runPlan(
  invocation: Invocation,
  paths: string[],
  flags: PlanFlags & { offline?: boolean },
): Promise<void> {
  const { globals, warn, print } = invocation;
  const policy = await readPolicy(flags, warn);
  const readOptions = async (target: RenderTarget) => ({
    ...policy,
    ...(await readInput(paths, flags, invocation, target)),
  });
  const planned = flags.offline
    ? await planWithoutCluster(readOptions)
    : await withDestination(invocation, {}, async (destination) => {
        const options = await readOptions(destination);
        return (await destination.client()).plan(options);
      });
  print(planned, () => (globals.output === "mermaid" ? renderMermaid(planned) : renderPlan(planned)));
}

async function planWithoutCluster(readOptions: (target: RenderTarget) => Promise<PlanOptions>): Promise<Plan> {
  const assumed: string[] = [];
  const options = await readOptions({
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

export async function runDiff(invocation: Invocation, paths: string[], flags: PlanFlags): Promise<number> {
  const { report, warn, print } = invocation;
  const policy = await readPolicy(flags, warn);
  return withDestination(invocation, {}, async (destination) => {
    const options = { ...policy, ...(await readInput(paths, flags, invocation, destination)) };
    const client = await destination.client();
    const differences = await client.diff(options);
    const { name, namespace = client.namespace } = options;
    print(differences, () => renderDiff(differences, namespace));
    const differs = differences.length > 0;
    if (differs) await report?.fetchDiff(client, options);
    const text = `${namespace}/${name} ${differs ? "differs from" : "is the same as"} its manifests`;
    report?.conclude({ headline: { mark: differs ? "note" : "done", text } });
    return differs ? EXIT.different : EXIT.done;
  });
}
