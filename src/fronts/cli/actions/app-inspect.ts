/** Runs the `app` commands that look into an Application. */
import { withChildAbort } from "../../../core/abort.ts";
import { toExactYaml } from "../../../core/yaml.ts";
import {
  type ApplicationLogLine,
  type ApplicationLogOptions,
  type ApplicationOptions,
  type Client,
  FairleadError,
} from "../../../index.ts";
import { withClient } from "../connection.ts";
import { EXIT } from "../exit-codes.ts";
import { readSourceOverrides, type SourceOverrideFlags } from "../input/source-overrides.ts";
import type { Invocation } from "../invocation.ts";
import { formatLogLine, renderApplicationDiff, renderApplicationHistory } from "../render/app-inspect.ts";
import { formatJson, toLines } from "../render/line.ts";
import { renderNotificationTest } from "../render/notification.ts";
import { locateApplication } from "./app.ts";

interface TargetFlags {
  readonly appNamespace?: string;
}

interface DiffFlags extends TargetFlags, SourceOverrideFlags {
  readonly refresh?: boolean;
  readonly hardRefresh?: boolean;
  readonly exitCode?: boolean;
  readonly diffExitCode?: number;
}

interface LogFlags extends TargetFlags, Omit<ApplicationLogOptions, keyof ApplicationOptions | "resource" | "onLine"> {
  readonly group?: string;
  readonly kind?: string;
  readonly name?: string;
  readonly resourceNamespace?: string;
  readonly prefix?: boolean;
}

function withApplication<T>(
  invocation: Invocation,
  target: string,
  { appNamespace }: TargetFlags,
  use: (client: Client, app: ApplicationOptions) => Promise<T>,
): Promise<T> {
  const { globals, signal } = invocation;
  const { namespace = appNamespace } = globals;
  if (namespace !== (appNamespace ?? namespace))
    throw new FairleadError("input", "-n and -N name different namespaces.");
  const inNamespace = { ...invocation, globals: { ...globals, namespace } };
  return withClient(invocation, async (client) =>
    use(client, { ...(await locateApplication(client, target, inNamespace)), signal }),
  );
}

export async function runAppDiff(invocation: Invocation, target: string, flags: DiffFlags): Promise<number> {
  const overrides = await readSourceOverrides(flags);
  const refresh = flags.hardRefresh ? "hard" : flags.refresh ? "normal" : undefined;
  const diff = await withApplication(invocation, target, flags, async (client, app) => {
    if (refresh) await client.getApplication({ ...app, refresh });
    return client.diffApplication({ ...app, ...overrides });
  });
  invocation.print(diff, () => renderApplicationDiff(diff));
  const differs = diff.differences.length + diff.refusals.length > 0;
  return differs && flags.exitCode !== false ? (flags.diffExitCode ?? EXIT.different) : EXIT.done;
}

export async function runAppHistory(invocation: Invocation, target: string, flags: TargetFlags): Promise<void> {
  const history = await withApplication(invocation, target, flags, (client, app) => client.applicationHistory(app));
  invocation.print(history, () =>
    invocation.globals.output === "id"
      ? toLines(history.map(({ id }) => String(id)))
      : renderApplicationHistory(history),
  );
}

export async function runAppManifests(
  invocation: Invocation,
  target: string,
  flags: TargetFlags & SourceOverrideFlags & { readonly source?: "git" | "live" },
): Promise<void> {
  const options = { ...(await readSourceOverrides(flags)), source: flags.source };
  const objects = await withApplication(invocation, target, flags, (client, app) =>
    client.applicationManifests({ ...app, ...options }),
  );
  invocation.print(objects, () => objects.map((object) => `---\n${toExactYaml(object)}`).join(""));
}

export async function runAppLogs(invocation: Invocation, target: string, flags: LogFlags): Promise<void> {
  const { globals, terminal } = invocation;
  const { group, kind, name, resourceNamespace: namespace, prefix, tail, sinceSeconds, ...rest } = flags;
  const onLine = (line: ApplicationLogLine): void =>
    terminal.print(`${globals.output === "json" ? formatJson(line, 0) : formatLogLine(line, prefix)}\n`);
  // To `argocd`, 0 is no limit.
  const limits = { tail: tail || undefined, sinceSeconds: sinceSeconds || undefined };
  const options = { ...rest, ...limits, resource: { group, kind, name, namespace }, onLine };
  await withApplication(invocation, target, flags, (client, app) =>
    withChildAbort([app.signal, terminal.outputLost], ({ signal }) =>
      client.streamApplicationLogs({ ...options, ...app, signal }),
    ),
  ).catch((error: unknown) => {
    if (!terminal.outputLost.aborted) throw error;
  });
}

export async function runNotifyTest(
  invocation: Invocation,
  target: string,
  trigger: string,
  { recipient: recipients, send }: { readonly recipient?: string[]; readonly send?: boolean },
): Promise<number> {
  const result = await withApplication(invocation, target, {}, (client, app) =>
    client.testNotification({ ...app, trigger, recipients, send }),
  );
  invocation.print(result, () => renderNotificationTest(trigger, result));
  return result.messages.some(({ error }) => error) ? EXIT.failed : EXIT.done;
}
