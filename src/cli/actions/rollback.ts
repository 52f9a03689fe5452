import { loadHealthChecks } from "../../index.ts";
import { withClient } from "../connection.ts";
import { durationOf } from "../durations.ts";
import type { HealthFlags, InputFlags, RunFlags } from "../flags.ts";
import type { Invocation } from "../invocation.ts";
import { consentsOf } from "../policy.ts";
import type { ConsentFlags, PatienceFlags } from "../policy-flags.ts";
import { RunReporter } from "../run-reporter.ts";
import { unknownApp } from "../unknown-app.ts";

export interface RollbackFlags
  extends Pick<InputFlags, "prune" | "adopt" | "strictOrder">,
    ConsentFlags,
    RunFlags,
    PatienceFlags,
    HealthFlags {
  readonly recreate?: boolean;
}

export async function rollback(
  name: string,
  revision: number | undefined,
  flags: RollbackFlags,
  invocation: Invocation,
): Promise<number> {
  const { globals, interrupts } = invocation;
  const { prune, adopt, strictOrder, recreate } = flags;
  const options = {
    revision,
    prune,
    adopt,
    strictOrder,
    recreate,
    ...consentsOf(flags),
    timeout: durationOf("--timeout", flags.timeout),
    grace: durationOf("--grace", flags.grace),
    settle: durationOf("--settle", flags.settle),
    healthCheck: await loadHealthChecks(flags),
    signal: interrupts.signal,
  };
  const reporter = new RunReporter("rollback", invocation);
  return withClient(globals, reporter.warn, async (client) => {
    const app = { name, namespace: globals.namespace ?? client.namespace };
    const result = await reporter.follow((onEvent) => client.rollback({ ...app, ...options, onEvent }));
    if (!result) throw unknownApp(app);
    return reporter.conclude(result, client.rehearsal);
  });
}
