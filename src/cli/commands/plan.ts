import type { PlanFlags } from "../actions/plan.ts";
import { addInputFlags } from "../flags.ts";
import type { Declaration } from "../invocation.ts";
import { addConfigFlag, addPolicyFlags } from "../policy-flags.ts";

export const declarePlan: Declaration = (program, perform) => {
  addConfigFlag(addPolicyFlags(addInputFlags(program.command("plan"))))
    .description("show the order of a sync and its hazards, and write nothing")
    .option("--offline", "use no cluster, and say what was assumed")
    .action((paths: string[], flags: PlanFlags) =>
      perform(async (invocation) => (await import("../actions/plan.ts")).plan(paths, flags, invocation)),
    );
};
