import { FairleadError, loadHealthChecks, type SyncOptions } from "../../index.ts";
import { withDestination } from "../destination.ts";
import { durationOf } from "../durations.ts";
import type { GlobalFlags, HealthFlags, InputFlags, RunFlags } from "../flags.ts";
import { readInput } from "../input.ts";
import type { Invocation } from "../invocation.ts";
import { readPolicy } from "../policy.ts";
import type { HistoryFlags, PatienceFlags, PolicyFlags } from "../policy-flags.ts";
import { renderNotes } from "../render/result.ts";
import { RunReporter } from "../run-reporter.ts";

export interface SyncFlags extends InputFlags, RunFlags, HealthFlags, PolicyFlags, PatienceFlags, HistoryFlags {
  readonly sandbox?: boolean;
}

export async function sync(paths: readonly string[], flags: SyncFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal } = invocation;
  if (flags.sandbox) refuseOtherCluster(globals);
  const reporter = new RunReporter("sync", invocation);
  const options: Partial<SyncOptions> = {
    timeout: durationOf("--timeout", flags.timeout),
    grace: durationOf("--grace", flags.grace),
    settle: durationOf("--settle", flags.settle),
    rollbackOnFailure: flags.rollbackOnFailure,
    historyLimit: flags.historyLimit,
    ...(await readPolicy(flags, reporter.warn)),
    healthCheck: await loadHealthChecks(flags),
  };
  return withDestination(invocation, { sandbox: flags.sandbox, onWarning: reporter.warn }, async (destination) => {
    const input = await readInput(paths, flags, invocation, reporter.warn, destination);
    const client = await destination.client();
    await invocation.report?.takeDiff(client, { ...options, ...input });
    const notes: string[] = [];
    const onNotes = (text: string): number => notes.push(text);
    const result = await reporter.follow((onEvent) => client.sync({ ...options, ...input, onEvent, onNotes }));
    // They may hold passwords, so they are only for a person who is watching.
    if (terminal.isWatched) terminal.log(notes.flatMap(renderNotes));
    return reporter.conclude(result, client.rehearsal || Boolean(flags.sandbox));
  });
}

function refuseOtherCluster(globals: GlobalFlags): void {
  const flag = (["kubeconfig", "context"] as const).find((name) => globals[name] !== undefined);
  if (flag) throw new FairleadError("input", `--sandbox starts a cluster of its own, so it cannot go with --${flag}.`);
}
