/** Runs the commands that only read: list, status, history, why and health. */

import { healthOfFiles, loadHealthChecks } from "../../../index.ts";
import { createUnknownAppError, withClient } from "../connection.ts";
import { EXIT } from "../exit-codes.ts";
import type { HealthFlags } from "../flags/common.ts";
import type { Invocation } from "../invocation.ts";
import { renderHealth, renderHistory, renderList, renderStatus } from "../render/status.ts";
import { renderWhy } from "../render/why.ts";

export interface ListFlags {
  readonly allNamespaces?: boolean;
}

export function runList({ allNamespaces = false }: ListFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal, interrupts } = invocation;
  return withClient(globals, terminal.warn, async (client) => {
    const namespace = globals.namespace ?? client.namespace;
    const apps = await client.list({ namespace, allNamespaces, signal: interrupts.signal });
    if (globals.output === "json") terminal.printJson(apps);
    else if (apps.length > 0) terminal.print(renderList(apps, allNamespaces, Date.now()));
    else
      terminal.log([{ text: `There are no apps in ${allNamespaces ? "any namespace" : `namespace ${namespace}`}.` }]);
    return EXIT.done;
  });
}

export async function runStatus(name: string, flags: HealthFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal, interrupts } = invocation;
  const healthCheck = await loadHealthChecks(flags);
  return withClient(globals, terminal.warn, async (client) => {
    const namespace = globals.namespace ?? client.namespace;
    const found = await client.status({ name, namespace, healthCheck, signal: interrupts.signal });
    if (!found) throw createUnknownAppError({ name, namespace });
    if (globals.output === "json") terminal.printJson(found);
    else terminal.print(renderStatus(found, Date.now()));
    return EXIT.done;
  });
}

export function runHistory(name: string, { globals, terminal, interrupts }: Invocation): Promise<number> {
  return withClient(globals, terminal.warn, async (client) => {
    const app = { name, namespace: globals.namespace ?? client.namespace };
    const revisions = await client.history({ ...app, signal: interrupts.signal });
    if (!revisions) throw createUnknownAppError(app);
    if (globals.output === "json") terminal.printJson(revisions);
    else terminal.print(renderHistory(revisions, Date.now()));
    return EXIT.done;
  });
}

export async function runWhy(target: string, flags: HealthFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal, interrupts } = invocation;
  const healthCheck = await loadHealthChecks(flags);
  return withClient(globals, terminal.warn, async (client) => {
    const explanation = await client.why({
      target,
      namespace: globals.namespace,
      healthCheck,
      signal: interrupts.signal,
    });
    if (globals.output === "json") terminal.printJson(explanation);
    else terminal.print(renderWhy(explanation, Date.now()));
    return EXIT.done;
  });
}

export async function runHealth(files: readonly string[], flags: HealthFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal, interrupts } = invocation;
  const healthCheck = await loadHealthChecks(flags);
  const judged = await healthOfFiles(files, { healthCheck, signal: interrupts.signal, onWarning: terminal.warn });
  if (globals.output === "json") terminal.printJson(judged);
  else terminal.print(renderHealth(judged));
  return EXIT.done;
}
