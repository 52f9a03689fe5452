/** Declares the commands that write to a cluster: sync, rollback, test and delete. */
import { type Command, InvalidArgumentError } from "commander";
import { addHealthFlags, REPORT, TIMEOUT } from "../flags/common.ts";
import { ADOPT, addOverrideFlags, addPlanFlags, RECREATE, STRICT_ORDER } from "../flags/policy.ts";
import type { LazyHandler } from "../invocation.ts";

const GRACE = ["--grace <duration>", "how long an error that may clear gets to clear (default: 30s)"] as const;
const SETTLE = [
  "--settle <duration>",
  "how long a new container with no readiness probe must stay up (default: 3s)",
] as const;

function parsePositiveInteger(value: string): number {
  if (!/^[1-9]\d{0,14}$/.test(value)) throw new InvalidArgumentError("Use a whole number, 1 or more.");
  return Number(value);
}

export function declareSync(program: Command, lazy: LazyHandler): void {
  const sync = addPlanFlags(program.command("sync"))
    .description("plan, apply, and wait until this revision is running")
    .option(...REPORT)
    .option(...TIMEOUT)
    .option(...GRACE)
    .option(...SETTLE)
    .option("--rollback-on-failure", "after a failure or a timeout, go back to the last revision that succeeded")
    .option("--history-limit <count>", "how many revisions to keep (default: 10)", parsePositiveInteger);
  addHealthFlags(sync)
    .option("--sandbox", "rehearse on a throw-away control plane, where no container runs")
    .action(lazy(async () => (await import("../actions/deploy.ts")).runSync));
}

export function declareDeployedAppCommands(program: Command, lazy: LazyHandler): void {
  const named = (verb: string, description: string) =>
    program.command(verb).description(description).argument("<name>", "the app's name");

  const rollback = named("rollback", "go back to an earlier revision, and wait until it is running")
    .argument("[revision]", "default: the last one that succeeded before the present one", parsePositiveInteger)
    .option("--prune", "delete every object that the revision does not declare, not only those added since")
    .option(...ADOPT)
    .option(...STRICT_ORDER);
  addOverrideFlags(rollback)
    .option(...RECREATE)
    .option(...TIMEOUT)
    .option(...GRACE)
    .option(...SETTLE);
  addHealthFlags(rollback)
    .option(...REPORT)
    .action(lazy(async () => (await import("../actions/deploy.ts")).runRollback));
  named("test", "run an app's Helm test hooks, and show their logs")
    .option(...TIMEOUT)
    .option(...GRACE)
    .action(lazy(async () => (await import("../actions/deploy.ts")).runTest));
  addOverrideFlags(named("delete", "delete an app's objects and its record"))
    .option(...TIMEOUT)
    .option(...GRACE)
    .action(lazy(async () => (await import("../actions/deploy.ts")).runDelete));
}
