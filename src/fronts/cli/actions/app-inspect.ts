/** Runs the `app` commands that look into an Application. */
import { withChildAbort } from "../../../core/abort.ts";
import { toExactYaml } from "../../../core/yaml.ts";
import {
  type ApplicationLogLine,
  type ApplicationLogOptions,
  ApplicationNotFoundError,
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

/** Finds the namespace of an Application that is given by its name alone. */
async function findNamespace(client: Client, name: string, { signal }: Invocation): Promise<string> {
  const namespaces = [...new Set(["fairlead", client.namespace, "argocd"])];
  const errors: FairleadError[] = [];
  for (const namespace of namespaces) {
    try {
      return (await client.getApplication({ name, namespace, signal })).metadata.namespace;
    } catch (error) {
      if (!(error instanceof ApplicationNotFoundError || (error instanceof FairleadError && error.code === "denied")))
        throw error;
      errors.push(error);
    }
  }
  const lines = [...errors.map(({ message }) => message), "For another namespace, give -n or NAMESPACE/NAME."];
  throw new FairleadError(errors.every(({ code }) => code === "denied") ? "denied" : "failed", lines.join("\n"));
}

function withApplication<T>(
  invocation: Invocation,
  target: string,
  { appNamespace }: TargetFlags,
  use: (client: Client, app: ApplicationOptions) => Promise<T>,
): Promise<T> {
  const { globals, signal } = invocation;
  const slash = target.indexOf("/");
  const name = target.slice(slash + 1);
  const named = [slash < 0 ? undefined : target.slice(0, slash), appNamespace, globals.namespace];
  const [given, other] = new Set(named.filter((each) => each !== undefined));
  if (other !== undefined) throw new FairleadError("input", `The Application cannot be in both ${given} and ${other}.`);
  return withClient(invocation, async (client) =>
    use(client, { name, namespace: given ?? (await findNamespace(client, name, invocation)), signal }),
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
