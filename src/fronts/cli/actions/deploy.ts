/** Runs the commands that write to a cluster: sync, rollback, test and delete. */
import { FairleadError, loadHealthChecks, type SyncOptions } from "../../../index.ts";
import { createUnknownAppError, withClient, withDestination } from "../connection.ts";
import { EXIT } from "../exit-codes.ts";
import type { GlobalFlags, HealthFlags, InputFlags, RunFlags } from "../flags/common.ts";
import type { GraceFlags, HistoryFlags, OverrideFlags, PolicyFlags } from "../flags/policy.ts";
import { readInput } from "../input/manifests.ts";
import { readPolicy, toOverrides } from "../input/policy.ts";
import type { Invocation } from "../invocation.ts";
import { RunReporter } from "../progress/run-reporter.ts";
import { renderNotes } from "../render/result.ts";
import { parseDurationFlag } from "../timeout.ts";

export interface SyncFlags extends InputFlags, RunFlags, HealthFlags, PolicyFlags, GraceFlags, HistoryFlags {
  readonly sandbox?: boolean;
}

export async function runSync(paths: readonly string[], flags: SyncFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal } = invocation;
  if (flags.sandbox) refuseOtherCluster(globals);
  const reporter = new RunReporter("sync", invocation);
  const options: Partial<SyncOptions> = {
    timeout: parseDurationFlag("--timeout", flags.timeout),
    grace: parseDurationFlag("--grace", flags.grace),
    settle: parseDurationFlag("--settle", flags.settle),
    rollbackOnFailure: flags.rollbackOnFailure,
    historyLimit: flags.historyLimit,
    ...(await readPolicy(flags, reporter.warn)),
    healthCheck: await loadHealthChecks(flags),
  };
  return withDestination(invocation, { sandbox: flags.sandbox, onWarning: reporter.warn }, async (destination) => {
    const input = await readInput(paths, flags, invocation, reporter.warn, destination);
    const client = await destination.client();
    await invocation.report?.fetchDiff(client, { ...options, ...input });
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

export interface RollbackFlags
  extends Pick<InputFlags, "prune" | "adopt" | "strictOrder">,
    OverrideFlags,
    RunFlags,
    GraceFlags,
    HealthFlags {
  readonly recreate?: boolean;
}

export async function runRollback(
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
    ...toOverrides(flags),
    timeout: parseDurationFlag("--timeout", flags.timeout),
    grace: parseDurationFlag("--grace", flags.grace),
    settle: parseDurationFlag("--settle", flags.settle),
    healthCheck: await loadHealthChecks(flags),
    signal: interrupts.signal,
  };
  const reporter = new RunReporter("rollback", invocation);
  return withClient(globals, reporter.warn, async (client) => {
    const app = { name, namespace: globals.namespace ?? client.namespace };
    const result = await reporter.follow((onEvent) => client.rollback({ ...app, ...options, onEvent }));
    if (!result) throw createUnknownAppError(app);
    return reporter.conclude(result, client.rehearsal);
  });
}

export interface TestFlags extends RunFlags, Pick<GraceFlags, "grace"> {}

export function runTest(name: string, flags: TestFlags, invocation: Invocation): Promise<number> {
  const { globals, interrupts } = invocation;
  const options = {
    timeout: parseDurationFlag("--timeout", flags.timeout),
    grace: parseDurationFlag("--grace", flags.grace),
  };
  const reporter = new RunReporter("test", invocation);
  return withClient(globals, reporter.warn, async (client) => {
    const app = { name, namespace: globals.namespace ?? client.namespace };
    const result = await reporter.follow((onEvent) =>
      client.test({ ...app, ...options, signal: interrupts.signal, onEvent }),
    );
    if (!result) throw createUnknownAppError(app);
    return reporter.conclude(result, client.rehearsal);
  });
}

export interface DeleteFlags extends RunFlags, OverrideFlags, Pick<GraceFlags, "grace"> {}

export function runDelete(name: string, flags: DeleteFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal, interrupts } = invocation;
  const timeout = parseDurationFlag("--timeout", flags.timeout);
  const grace = parseDurationFlag("--grace", flags.grace);
  const reporter = new RunReporter("delete", invocation);
  return withClient(globals, reporter.warn, async (client) => {
    const app = { name, namespace: globals.namespace ?? client.namespace };
    const options = { ...app, timeout, grace, ...toOverrides(flags), signal: interrupts.signal };
    const result = await reporter.follow((onEvent) => client.delete({ ...options, onEvent }));
    if (result) return reporter.conclude(result, client.rehearsal);
    if (await client.helmRelease(options)) {
      const advice = "Use helm uninstall, or sync it first to take it over";
      throw new FairleadError(
        "refused",
        `${name} is a Helm release that Fairlead has not synced, so nothing was deleted. ${advice}.`,
      );
    }

    const message = `There is no app ${name} in namespace ${app.namespace}, so there is nothing to delete.`;
    if (globals.output === "json") terminal.printJson({ app, outcome: "absent", message, objects: [] });
    else terminal.print([{ text: message }]);
    return EXIT.done;
  });
}
