import type { RollbackFlags } from "../actions/rollback.ts";
import { addHealthFlags, addReportFlag, addRunFlags } from "../flags.ts";
import type { Declaration } from "../invocation.ts";
import { addConsentFlags, addPatienceFlags, addRecreateFlag, countingNumber } from "../policy-flags.ts";

export const declareRollback: Declaration = (program, perform) => {
  const command = program
    .command("rollback")
    .description("go back to an earlier revision, and wait until it is running")
    .argument("<name>", "the app's name")
    .argument("[revision]", "default: the last one that succeeded before the present one", countingNumber)
    .option("--prune", "delete every object that the revision does not declare, not only those added since")
    .option("--adopt", "take over objects that belong to another app")
    .option("--strict-order", "refuse to create a prerequisite ahead of its wave")
    .action((name: string, revision: number | undefined, flags: RollbackFlags) =>
      perform(async (invocation) =>
        (await import("../actions/rollback.ts")).rollback(name, revision, flags, invocation),
      ),
    );
  for (const add of [addConsentFlags, addRecreateFlag, addRunFlags, addPatienceFlags, addHealthFlags]) add(command);
  addReportFlag(command);
};
