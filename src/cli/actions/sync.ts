import { FairleadError, loadHealthChecks, type SyncOptions } from "../../index.ts";
import { withClient } from "../connection.ts";
import { durationOf } from "../durations.ts";
import type { GlobalFlags, HealthFlags, InputFlags, RunFlags } from "../flags.ts";
import { readInput, sourceOf } from "../input.ts";
import type { Invocation } from "../invocation.ts";
import { readPolicy } from "../policy.ts";
import type { HistoryFlags, PatienceFlags, PolicyFlags } from "../policy-flags.ts";
import { RunReporter } from "../run-reporter.ts";

export interface SyncFlags extends InputFlags, RunFlags, HealthFlags, PolicyFlags, PatienceFlags, HistoryFlags {
  readonly sandbox?: boolean;
}

export async function sync(paths: readonly string[], flags: SyncFlags, invocation: Invocation): Promise<number> {
  const { globals } = invocation;
  if (flags.sandbox) refuseOtherCluster(globals);
  const reporter = new RunReporter("sync", invocation);
  const options: SyncOptions = {
    timeout: durationOf("--timeout", flags.timeout),
    grace: durationOf("--grace", flags.grace),
    settle: durationOf("--settle", flags.settle),
    rollbackOnFailure: flags.rollbackOnFailure,
    historyLimit: flags.historyLimit,
    ...(await readPolicy(flags)),
    healthCheck: await loadHealthChecks(flags),
    source: sourceOf(paths),
    ...(await readInput(paths, flags, invocation, reporter.warn)),
  };
  const syncTo = (kubeconfig: string | undefined) =>
    withClient({ ...globals, kubeconfig }, reporter.warn, async (client) => {
      const result = await reporter.follow((onEvent) => client.sync({ ...options, onEvent }));
      return reporter.conclude(result, client.rehearsal || Boolean(flags.sandbox));
    });
  return flags.sandbox ? withSandbox(invocation, syncTo) : syncTo(globals.kubeconfig);
}

function refuseOtherCluster(globals: GlobalFlags): void {
  const flag = (["kubeconfig", "context"] as const).find((name) => globals[name] !== undefined);
  if (flag) throw new FairleadError("input", `--sandbox starts a cluster of its own, so it cannot go with --${flag}.`);
}

async function withSandbox<T>({ terminal, interrupts }: Invocation, use: (kubeconfig: string) => Promise<T>) {
  const { startSandbox } = await import("../../sandbox/index.ts");
  const sandbox = await startSandbox({
    signal: interrupts.signal,
    onProgress: (text) => terminal.log([{ text, style: "dim" }]),
  });
  try {
    return await use(sandbox.kubeconfig);
  } finally {
    await sandbox.stop();
  }
}
