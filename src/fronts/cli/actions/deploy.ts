/** Runs the commands that write to a cluster: sync, rollback, test and delete. */
import {
  type App,
  type Client,
  FairleadError,
  type HealthCheckSources,
  loadHealthChecks,
  type SyncResult,
  type TestOptions,
} from "../../../index.ts";
import { createUnknownAppError, withClient, withDestination } from "../connection.ts";
import { EXIT } from "../exit-codes.ts";
import type { RunFlags } from "../flags/common.ts";
import type { OverrideFlags, PlanFlags } from "../flags/policy.ts";
import { readInput } from "../input/manifests.ts";
import { readPolicy, toOverrides } from "../input/policy.ts";
import type { Invocation } from "../invocation.ts";
import { RunReporter } from "../progress/run-reporter.ts";
import { type RunKind, renderNotes } from "../render/result.ts";
import { parseRunFlags } from "../timeout.ts";

interface SyncFlags extends PlanFlags, RunFlags, HealthCheckSources {
  readonly rollbackOnFailure?: boolean;
  readonly historyLimit?: number;
  readonly sandbox?: boolean;
}

export async function runSync(given: Invocation, paths: readonly string[], flags: SyncFlags): Promise<number> {
  const { globals, terminal, report } = given;
  const other = flags.sandbox && (["kubeconfig", "context"] as const).find((name) => globals[name] !== undefined);
  if (other)
    throw new FairleadError("input", `--sandbox starts a cluster of its own, so it cannot go with --${other}.`);
  const reporter = new RunReporter("sync", given);
  const invocation = { ...given, warn: reporter.warn };
  const policy = {
    ...parseRunFlags(flags),
    rollbackOnFailure: flags.rollbackOnFailure,
    historyLimit: flags.historyLimit,
    ...(await readPolicy(flags, reporter.warn)),
    // With a check, even an object that has no status is kept for it to judge.
    healthCheck: (flags.config ?? flags.healthDir) === undefined ? undefined : await loadHealthChecks(flags),
  };
  return withDestination(invocation, flags, async (destination) => {
    await destination.dialEarly();
    // Nobody else will make them in a sandbox of this run's own.
    const onValuesWait = flags.sandbox ? undefined : (absence: string) => reporter.warn(`${absence} Waiting for it.`);
    const options = { ...policy, ...(await readInput(paths, flags, invocation, destination, onValuesWait)) };
    const client = await destination.client();
    await report?.fetchDiff(client, options);
    const notes: string[] = [];
    const onNotes = (text: string): number => notes.push(text);
    const result = await reporter.follow((onEvent) => client.sync({ ...options, onEvent, onNotes }));
    // They may hold passwords, so they are only for a person who is watching.
    if (terminal.isWatched) terminal.log(notes.flatMap(renderNotes));
    return reporter.conclude(result, client.rehearsal || Boolean(flags.sandbox));
  });
}

/** Shows a run on a deployed app. `onAbsent` answers for an app that is not there, which is an error without it. */
function followRun(
  invocation: Invocation,
  operation: RunKind,
  name: string,
  run: (client: Client, app: TestOptions) => Promise<SyncResult | undefined>,
  onAbsent?: (client: Client, app: App) => Promise<number>,
): Promise<number> {
  const reporter = new RunReporter(operation, invocation);
  return withClient({ ...invocation, warn: reporter.warn }, async (client, namespace) => {
    const app = { name, namespace };
    const result = await reporter.follow((onEvent) => run(client, { ...app, signal: invocation.signal, onEvent }));
    if (result) return reporter.conclude(result, client.rehearsal);
    if (onAbsent) return onAbsent(client, app);
    throw createUnknownAppError(app);
  });
}

export async function runRollback(
  invocation: Invocation,
  name: string,
  revision: number | undefined,
  flags: SyncFlags,
): Promise<number> {
  const { prune, adopt, strictOrder, recreate } = flags;
  const policy = { prune, adopt, strictOrder, recreate, ...toOverrides(flags) };
  const options = { ...policy, ...parseRunFlags(flags), revision, healthCheck: await loadHealthChecks(flags) };
  return followRun(invocation, "rollback", name, (client, app) => client.rollback({ ...app, ...options }));
}

export function runTest(invocation: Invocation, name: string, flags: RunFlags): Promise<number> {
  const options = parseRunFlags(flags);
  return followRun(invocation, "test", name, (client, app) => client.test({ ...app, ...options }));
}

export function runDelete(invocation: Invocation, name: string, flags: RunFlags & OverrideFlags): Promise<number> {
  const options = { ...parseRunFlags(flags), ...toOverrides(flags) };
  const onAbsent = async (client: Client, app: App) => {
    if (await client.helmRelease({ ...app, signal: invocation.signal })) {
      const refusal = `${name} is a Helm release that Fairlead has not synced, so nothing was deleted.`;
      throw new FairleadError("refused", `${refusal} Use helm uninstall, or sync it first to take it over.`);
    }
    const message = `There is no app ${name} in namespace ${app.namespace}, so there is nothing to delete.`;
    invocation.print({ app, outcome: "absent", message, objects: [] }, () => [{ text: message }]);
    return EXIT.done;
  };
  return followRun(invocation, "delete", name, (client, app) => client.delete({ ...app, ...options }), onAbsent);
}
