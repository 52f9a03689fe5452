/** Declares the commands that write to a cluster: sync, rollback, test and delete. */
import type { DeleteFlags, RollbackFlags, SyncFlags, TestFlags } from "../actions/deploy.ts";
import { addHealthFlags, addInputFlags, addReportFlag, addRunFlags } from "../flags/common.ts";
import {
  addGraceAndSettleFlags,
  addGraceFlag,
  addHistoryFlags,
  addOverrideFlags,
  addPolicyFlags,
  addRecreateFlag,
  parsePositiveInteger,
} from "../flags/policy.ts";
import type { DeclareCommand } from "../invocation.ts";

export const declareSync: DeclareCommand = (program, perform) => {
  const command = addPolicyFlags(addInputFlags(program.command("sync")));
  addHealthFlags(addHistoryFlags(addGraceAndSettleFlags(addRunFlags(addReportFlag(command)))))
    .description("plan, apply, and wait until this revision is running")
    .option("--sandbox", "rehearse on a throw-away control plane, where no container runs")
    .action((paths: string[], flags: SyncFlags) =>
      perform(async (invocation) => (await import("../actions/deploy.ts")).runSync(paths, flags, invocation)),
    );
};

export const declareRollback: DeclareCommand = (program, perform) => {
  const command = program
    .command("rollback")
    .description("go back to an earlier revision, and wait until it is running")
    .argument("<name>", "the app's name")
    .argument("[revision]", "default: the last one that succeeded before the present one", parsePositiveInteger)
    .option("--prune", "delete every object that the revision does not declare, not only those added since")
    .option("--adopt", "take over objects that belong to another app")
    .option("--strict-order", "refuse to create a prerequisite ahead of its wave")
    .action((name: string, revision: number | undefined, flags: RollbackFlags) =>
      perform(async (invocation) =>
        (await import("../actions/deploy.ts")).runRollback(name, revision, flags, invocation),
      ),
    );
  for (const add of [addOverrideFlags, addRecreateFlag, addRunFlags, addGraceAndSettleFlags, addHealthFlags])
    add(command);
  addReportFlag(command);
};

export const declareTest: DeclareCommand = (program, perform) => {
  addGraceFlag(addRunFlags(program.command("test")))
    .description("run an app's Helm test hooks, and show their logs")
    .argument("<name>", "the app's name")
    .action((name: string, flags: TestFlags) =>
      perform(async (invocation) => (await import("../actions/deploy.ts")).runTest(name, flags, invocation)),
    );
};

export const declareDelete: DeclareCommand = (program, perform) => {
  addGraceFlag(addRunFlags(addOverrideFlags(program.command("delete"))))
    .description("delete an app's objects and its record")
    .argument("<name>", "the app's name")
    .action((name: string, flags: DeleteFlags) =>
      perform(async (invocation) => (await import("../actions/deploy.ts")).runDelete(name, flags, invocation)),
    );
};
