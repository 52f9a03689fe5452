/** Runs the commands that only read: list, status, history, why and health. */
import { type HealthCheckSources, healthOfFiles, loadHealthChecks } from "../../../index.ts";
import { createUnknownAppError, withClient } from "../connection.ts";
import type { ListFlags } from "../flags/common.ts";
import type { Invocation } from "../invocation.ts";
import { renderHealth, renderHistory, renderList, renderStatus } from "../render/status.ts";
import { renderWhy } from "../render/why.ts";

export function runList(invocation: Invocation, { allNamespaces = false }: ListFlags): Promise<void> {
  const { globals, terminal, signal, print } = invocation;
  return withClient(invocation, async (client, namespace) => {
    const apps = await client.list({ namespace, allNamespaces, signal });
    const where = allNamespaces ? "any namespace" : `namespace ${namespace}`;
    if (apps.length === 0 && globals.output !== "json") terminal.log([{ text: `There are no apps in ${where}.` }]);
    else print(apps, () => renderList(apps, allNamespaces, Date.now()));
  });
}

export async function runStatus(invocation: Invocation, name: string, flags: HealthCheckSources): Promise<void> {
  const healthCheck = await loadHealthChecks(flags);
  await withClient(invocation, async (client, namespace) => {
    const found = await client.status({ name, namespace, healthCheck, signal: invocation.signal });
    if (!found) throw createUnknownAppError({ name, namespace });
    invocation.print(found, () => renderStatus(found, Date.now()));
  });
}

export function runHistory(invocation: Invocation, name: string): Promise<void> {
  return withClient(invocation, async (client, namespace) => {
    const revisions = await client.history({ name, namespace, signal: invocation.signal });
    if (!revisions) throw createUnknownAppError({ name, namespace });
    invocation.print(revisions, () => renderHistory(revisions, Date.now()));
  });
}

export async function runWhy(invocation: Invocation, target: string, flags: HealthCheckSources): Promise<void> {
  const { globals, signal, print } = invocation;
  const options = { target, namespace: globals.namespace, healthCheck: await loadHealthChecks(flags), signal };
  const explanation = await withClient(invocation, (client) => client.why(options));
  print(explanation, () => renderWhy(explanation, Date.now()));
}

export async function runHealth(
  { signal, warn, print }: Invocation,
  files: string[],
  flags: HealthCheckSources,
): Promise<void> {
  const judged = await healthOfFiles(files, { healthCheck: await loadHealthChecks(flags), signal, onWarning: warn });
  print(judged, () => renderHealth(judged));
}
