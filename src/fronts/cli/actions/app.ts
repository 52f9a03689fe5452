/** Runs the `app` commands, which find an Application and then read it or ask its controller to act. */
import {
  type App,
  type Application,
  ApplicationNotFoundError,
  type Client,
  ControllerTimeoutError,
  FairleadError,
  type RequestedSync,
  type ResourceName,
  type WaitForApplicationOptions,
} from "../../../index.ts";
import { withClient } from "../connection.ts";
import { EXIT, EXIT_ON_OUTCOME } from "../exit-codes.ts";
import type { ListFlags } from "../flags/common.ts";
import type { Invocation } from "../invocation.ts";
import {
  renderApplication,
  renderApplications,
  renderProgress,
  renderWaitResult,
  toJsonOutput,
} from "../render/app.ts";
import { formatApp, joinBlocks, type Line, renderParagraph, renderWarning, toLines } from "../render/line.ts";
import { parseDurationFlag } from "../timeout.ts";

/** Where Applications are looked for, in order. */
export function chooseNamespaces(client: Client, given: string | undefined): string[] {
  return given === undefined ? [...new Set(["fairlead", client.namespace, "argocd"])] : [given];
}

function formatNamespaces(namespaces: readonly string[]): string {
  return `namespace ${new Intl.ListFormat("en-GB", { type: "disjunction" }).format(namespaces)}`;
}

function isDenied(error: unknown): error is FairleadError {
  return error instanceof FairleadError && error.code === "denied";
}

function parseTarget(target: string, flag: string | undefined): { name: string; namespace?: string } {
  const slash = target.indexOf("/");
  if (slash < 0) return { name: target, namespace: flag };
  const namespace = target.slice(0, slash);
  if (flag !== undefined && flag !== namespace) {
    throw new FairleadError("input", `${target} and --namespace ${flag} name different namespaces.`);
  }
  return { name: target.slice(slash + 1), namespace };
}

export function locateApplication(client: Client, target: string, invocation: Invocation): Promise<App> {
  const read = (app: App) => client.getApplication({ ...app, signal: invocation.signal });
  return locateByName(client, target, invocation, { kind: "Application", read });
}

/** Finds an Application or a set by its name. A namespace that the user may not read is passed over, and the answer says so. */
export async function locateByName(
  client: Client,
  target: string,
  { globals, warn }: Invocation,
  { kind, read }: { readonly kind: string; read(app: App): Promise<unknown> },
): Promise<App> {
  const { name, namespace: given } = parseTarget(target, globals.namespace);
  if (given !== undefined) return { name, namespace: given };
  const absent: string[] = [];
  const unread: string[] = [];
  for (const namespace of chooseNamespaces(client, undefined)) {
    try {
      await read({ name, namespace });
      if (unread.length > 0) warn(`Using ${namespace}/${name}. Could not look in ${formatNamespaces(unread)}.`);
      return { name, namespace };
    } catch (error) {
      if (error instanceof ApplicationNotFoundError) absent.push(namespace);
      else if (isDenied(error)) unread.push(namespace);
      else throw error;
    }
  }
  const lines = [
    ...(absent.length > 0 ? [`There is no ${kind} ${name} in ${formatNamespaces(absent)}.`] : []),
    ...(unread.length > 0 ? [`The cluster denies access to ${kind}s in ${formatNamespaces(unread)}.`] : []),
    "For another namespace, give -n or NAMESPACE/NAME.",
  ];
  throw new FairleadError(absent.length > 0 ? "failed" : "denied", lines.join("\n"));
}

/** Lists Applications, and says which namespaces could be read. It is an error only if none could. */
export async function listInNamespaces(
  client: Client,
  namespaces: readonly string[],
  { signal, warn }: Invocation,
  selector?: string,
) {
  const found: Application[] = [];
  const unread: string[] = [];
  for (const namespace of namespaces) {
    try {
      found.push(...(await client.listApplications({ namespace, selector, signal })));
    } catch (error) {
      unread.push(namespace);
      if (!isDenied(error) || unread.length === namespaces.length) throw error;
    }
  }
  if (unread.length > 0) warn(`Could not look in ${formatNamespaces(unread)}.`);
  return { found, read: namespaces.filter((each) => !unread.includes(each)) };
}

interface GetFlags {
  readonly refresh?: boolean;
  readonly hardRefresh?: boolean;
  readonly timeout?: string;
}

export interface WaitFlags {
  readonly failedPhaseRetryLimit?: number;
  readonly timeout?: string;
}

interface AppSyncFlags extends WaitFlags {
  readonly revision?: readonly string[];
  readonly prune?: boolean;
  readonly dryRun?: boolean;
  readonly resource?: readonly string[];
  readonly supersede?: boolean;
  readonly force?: boolean;
  readonly async?: boolean;
}

/** A resource as the `argocd` command takes it. The name of an RBAC object may hold colons. */
const RESOURCE = /^([^:/]*):([^:/]+):(?:([^/]+)\/)?([^/]+)$/;

function parseResource(text: string): ResourceName {
  const [, group, kind, namespace, name] = RESOURCE.exec(text) ?? [];
  if (kind && name) return { group, kind, name, namespace };
  const advice = "write GROUP:KIND:NAME or GROUP:KIND:NAMESPACE/NAME, as in apps:Deployment:web or :Service:web";
  throw new FairleadError("input", `--resource cannot be ${JSON.stringify(text)}: ${advice}.`);
}

export function parseWaitFlags({ failedPhaseRetryLimit = 0, timeout }: WaitFlags) {
  return { failedPhaseRetryLimit, timeout: parseDurationFlag("--timeout", timeout) };
}

export function printResult({ print }: Invocation, document: unknown, lines: readonly Line[]): void {
  print(toJsonOutput(document), () => lines);
}

function withApplication(
  target: string,
  invocation: Invocation,
  use: (client: Client, app: App & { readonly signal: AbortSignal }) => Promise<number>,
): Promise<number> {
  const { terminal, signal } = invocation;
  return withClient(invocation, async (client) => {
    try {
      return await use(client, { ...(await locateApplication(client, target, invocation)), signal });
    } catch (error) {
      if (!(error instanceof ControllerTimeoutError)) throw error;
      terminal.log(renderParagraph("failed", error.message));
      printResult(invocation, { error: { code: "timed-out", message: error.message } }, []);
      return EXIT.timedOut;
    }
  });
}

async function awaitResult(client: Client, options: WaitForApplicationOptions, invocation: Invocation) {
  const result = await client.waitForApplication({
    ...options,
    onProgress: (progress) => invocation.terminal.log(renderProgress(progress)),
  });
  const lines = renderWaitResult(result, options.operationId);
  printResult(invocation, result, lines);
  const advice = "To wait for them too, and fail if one does, use fairlead app wait --recursive.";
  const warning = result.warning ? renderWarning(`${result.warning}\n${advice}`) : [];
  if (warning.length > 0) invocation.terminal.log(warning);
  const opening = lines.findLastIndex(({ mark }) => mark);
  const content = {
    headline: lines[opening] ?? { text: result.outcome },
    cause: [...lines.slice(opening + 1), ...warning],
  };
  invocation.report?.conclude({ ...content, details: lines.slice(0, opening) });
  return EXIT_ON_OUTCOME[result.outcome];
}

export function runAppGet(invocation: Invocation, target: string, flags: GetFlags): Promise<number> {
  const refresh = flags.hardRefresh ? "hard" : flags.refresh ? "normal" : undefined;
  const timeout = parseDurationFlag("--timeout", flags.timeout);
  return withApplication(target, invocation, async (client, app) => {
    if (refresh) invocation.terminal.log([{ mark: "busy", text: `Refreshing Application ${formatApp(app)}` }]);
    const application = await client.getApplication({ ...app, refresh, timeout });
    const logs = invocation.globals.output === "json" ? [] : await client.applicationLogs(app);
    printResult(invocation, application, joinBlocks([renderApplication(application, Date.now()), toLines(logs)]));
    return EXIT.done;
  });
}

export function runAppList(invocation: Invocation, { allNamespaces }: ListFlags): Promise<void> {
  const { globals, terminal, signal } = invocation;
  return withClient(invocation, async (client) => {
    const namespaces = chooseNamespaces(client, globals.namespace);
    const found = allNamespaces
      ? await client.listApplications({ allNamespaces, signal })
      : (await listInNamespaces(client, namespaces, invocation)).found;
    const where = allNamespaces ? "any namespace" : formatNamespaces(namespaces);
    if (found.length === 0) terminal.log([{ text: `Found no Applications in ${where}.` }]);
    printResult(invocation, found, renderApplications(found));
  });
}

/** Asks for an operation and, unless the flags say not to, waits for it. `what` is as in "a dry run". */
function runOperation(
  invocation: Invocation,
  target: string,
  flags: WaitFlags & { readonly async?: boolean },
  request: (client: Client, app: App) => Promise<{ requested: RequestedSync; what: string }>,
): Promise<number> {
  const limits = parseWaitFlags(flags);
  return withApplication(target, invocation, async (client, app) => {
    const { requested, what } = await request(client, app);
    const asked: Line = { text: `Asked for ${what} of Application ${formatApp(app)}.` };
    if (flags.async) {
      printResult(invocation, requested, [asked]);
      invocation.report?.conclude({ headline: asked });
      return EXIT.done;
    }
    invocation.terminal.log([asked]);
    return awaitResult(client, { ...app, ...limits, operationId: requested.operationId }, invocation);
  });
}

export function runAppSync(invocation: Invocation, target: string, flags: AppSyncFlags): Promise<number> {
  const { revision, prune, dryRun, supersede, force } = flags;
  const options = { revision, prune, dryRun, supersede, force, resources: flags.resource?.map(parseResource) };
  return runOperation(invocation, target, flags, async (client, app) => ({
    requested: await client.syncApplication({ ...app, ...options }),
    what: dryRun ? "a dry run" : "a sync",
  }));
}

export function runAppRollback(
  invocation: Invocation,
  target: string,
  id: number | undefined,
  flags: Pick<AppSyncFlags, "prune" | "supersede" | "async" | keyof WaitFlags>,
): Promise<number> {
  const { prune, supersede } = flags;
  return runOperation(invocation, target, flags, async (client, app) => {
    const requested = await client.rollbackApplication({ ...app, id, prune, supersede });
    return { requested, what: `a rollback to sync ${requested.id}` };
  });
}

/** Waits for one Application, and for nothing below it. */
export function waitForOne(invocation: Invocation, target: string, flags: WaitFlags): Promise<number> {
  const limits = parseWaitFlags(flags);
  return withApplication(target, invocation, (client, app) => awaitResult(client, { ...app, ...limits }, invocation));
}

export function runAppTerminate(invocation: Invocation, target: string): Promise<number> {
  return withApplication(target, invocation, async (client, app) => {
    const termination = await client.terminateOperation(app);
    const text = termination.terminated
      ? `Asked to end the operation of Application ${formatApp(app)}.`
      : `Application ${formatApp(app)} has no operation in progress.`;
    printResult(invocation, termination, [{ text }]);
    return EXIT.done;
  });
}
