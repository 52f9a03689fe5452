import {
  type App,
  type ApplicationOutcome,
  type Client,
  ControllerTimeoutError,
  FairleadError,
  type ResourceName,
  type WaitForApplicationOptions,
} from "../../index.ts";
import { withClient } from "../connection.ts";
import { durationOf } from "../durations.ts";
import { EXIT } from "../exit-codes.ts";
import type { Invocation } from "../invocation.ts";
import { forOutput, renderApplication, renderApplications, renderEnding, renderProgress } from "../render/app.ts";
import { type Line, paragraph, spaced } from "../render/line.ts";
import { formatApp } from "../render/words.ts";
import { inNamespaces, listIn, locate, namespacesFor } from "./app-lookup.ts";
import type { ListFlags } from "./list.ts";

export interface GetFlags {
  readonly refresh?: boolean;
  readonly hardRefresh?: boolean;
  readonly timeout?: string;
}

export interface WaitFlags {
  readonly failedPhaseRetryLimit?: number;
  readonly timeout?: string;
}

export interface SyncFlags extends WaitFlags {
  readonly revision?: readonly string[];
  readonly prune?: boolean;
  readonly dryRun?: boolean;
  readonly resource?: readonly string[];
  readonly supersede?: boolean;
  readonly async?: boolean;
}

const EXIT_ON_OUTCOME: Readonly<Record<ApplicationOutcome, number>> = {
  succeeded: EXIT.done,
  failed: EXIT.failed,
  deleted: EXIT.failed,
  "timed-out": EXIT.timedOut,
  suspended: EXIT.suspended,
};

/** As the `argocd` command takes it. The name of an RBAC object may hold colons. */
const RESOURCE = /^([^:/]*):([^:/]+):(?:([^/]+)\/)?([^/]+)$/;

function resourceOf(text: string): ResourceName {
  const [, group, kind, namespace, name] = RESOURCE.exec(text) ?? [];
  if (kind && name) return { group, kind, name, namespace };
  const advice = "write GROUP:KIND:NAME or GROUP:KIND:NAMESPACE/NAME, as in apps:Deployment:web or :Service:web";
  throw new FairleadError("input", `--resource cannot be ${JSON.stringify(text)}: ${advice}.`);
}

function limitsOf({ failedPhaseRetryLimit = 0, timeout }: WaitFlags) {
  return { failedPhaseRetryLimit, timeout: durationOf("--timeout", timeout) };
}

function show({ globals, terminal }: Invocation, document: unknown, lines: readonly Line[]): void {
  if (globals.output === "json") terminal.printJson(forOutput(document));
  else terminal.print(lines);
}

function withApplication(
  target: string,
  invocation: Invocation,
  use: (client: Client, app: App & { readonly signal: AbortSignal }) => Promise<number>,
): Promise<number> {
  const { globals, terminal, interrupts } = invocation;
  return withClient(globals, terminal.warn, async (client) => {
    try {
      return await use(client, { ...(await locate(client, target, invocation)), signal: interrupts.signal });
    } catch (error) {
      if (!(error instanceof ControllerTimeoutError)) throw error;
      terminal.log(paragraph("failed", error.message));
      show(invocation, { error: { code: "timed-out", message: error.message } }, []);
      return EXIT.timedOut;
    }
  });
}

async function awaitResult(client: Client, options: WaitForApplicationOptions, invocation: Invocation) {
  const result = await client.waitForApplication({
    ...options,
    onProgress: (progress) => invocation.terminal.log(renderProgress(progress)),
  });
  const lines = renderEnding(result, options.operationId);
  show(invocation, result, lines);
  const opening = lines.findLastIndex(({ mark }) => mark);
  const account = { headline: lines[opening] ?? { text: result.outcome }, cause: lines.slice(opening + 1) };
  invocation.report?.conclude({ ...account, details: lines.slice(0, opening) }, invocation.terminal.warn);
  return EXIT_ON_OUTCOME[result.outcome];
}

export function get(target: string, flags: GetFlags, invocation: Invocation): Promise<number> {
  const refresh = flags.hardRefresh ? "hard" : flags.refresh ? "normal" : undefined;
  const timeout = durationOf("--timeout", flags.timeout);
  return withApplication(target, invocation, async (client, app) => {
    if (refresh) invocation.terminal.log([{ mark: "busy", text: `Refreshing Application ${formatApp(app)}` }]);
    const application = await client.getApplication({ ...app, refresh, timeout });
    const logs = invocation.globals.output === "json" ? [] : await client.applicationLogs(app);
    show(invocation, application, spaced([renderApplication(application, Date.now()), logs.map((text) => ({ text }))]));
    return EXIT.done;
  });
}

export function list({ allNamespaces }: ListFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal, interrupts } = invocation;
  return withClient(globals, terminal.warn, async (client) => {
    const namespaces = namespacesFor(client, globals.namespace);
    const found = allNamespaces
      ? await client.listApplications({ allNamespaces, signal: interrupts.signal })
      : await listIn(client, namespaces, invocation);
    const where = allNamespaces ? "any namespace" : inNamespaces(namespaces);
    if (found.length === 0) terminal.log([{ text: `Found no Applications in ${where}.` }]);
    show(invocation, found, renderApplications(found));
    return EXIT.done;
  });
}

export function sync(target: string, flags: SyncFlags, invocation: Invocation): Promise<number> {
  const { revision, prune, dryRun, supersede } = flags;
  const request = { revision, prune, dryRun, supersede, resources: flags.resource?.map(resourceOf) };
  const limits = limitsOf(flags);
  return withApplication(target, invocation, async (client, app) => {
    const requested = await client.syncApplication({ ...app, ...request });
    const asked: Line = { text: `Asked for a ${dryRun ? "dry run" : "sync"} of Application ${formatApp(app)}.` };
    if (flags.async) {
      show(invocation, requested, [asked]);
      invocation.report?.conclude({ headline: asked }, invocation.terminal.warn);
      return EXIT.done;
    }
    invocation.terminal.log([asked]);
    return awaitResult(client, { ...app, ...limits, operationId: requested.operationId }, invocation);
  });
}

export function wait(target: string, flags: WaitFlags, invocation: Invocation): Promise<number> {
  const limits = limitsOf(flags);
  return withApplication(target, invocation, (client, app) => awaitResult(client, { ...app, ...limits }, invocation));
}

export function terminate(target: string, invocation: Invocation): Promise<number> {
  return withApplication(target, invocation, async (client, app) => {
    const termination = await client.terminateOperation(app);
    const text = termination.terminated
      ? `Asked to end the operation of Application ${formatApp(app)}.`
      : `Application ${formatApp(app)} has no operation in progress.`;
    show(invocation, termination, [{ text }]);
    return EXIT.done;
  });
}
