import type { SyncFlags } from "../actions/sync.ts";
import { addHealthFlags, addInputFlags, addReportFlag, addRunFlags } from "../flags.ts";
import type { Declaration } from "../invocation.ts";
import { addHistoryFlags, addPatienceFlags, addPolicyFlags } from "../policy-flags.ts";

export const declareSync: Declaration = (program, perform) => {
  const command = addPolicyFlags(addInputFlags(program.command("sync")));
  addHealthFlags(addHistoryFlags(addPatienceFlags(addRunFlags(addReportFlag(command)))))
    .description("plan, apply, and wait until this revision is running")
    .option("--sandbox", "rehearse on a throw-away control plane, where no container runs")
    .action((paths: string[], flags: SyncFlags) =>
      perform(async (invocation) => (await import("../actions/sync.ts")).sync(paths, flags, invocation)),
    );
};
