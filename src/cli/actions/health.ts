import { healthOfFiles, loadHealthChecks } from "../../index.ts";
import { EXIT } from "../exit-codes.ts";
import type { HealthFlags } from "../flags.ts";
import type { Invocation } from "../invocation.ts";
import { renderHealth } from "../render/health.ts";

export async function health(files: readonly string[], flags: HealthFlags, invocation: Invocation): Promise<number> {
  const { globals, terminal, interrupts } = invocation;
  const healthCheck = await loadHealthChecks(flags);
  const judged = await healthOfFiles(files, { healthCheck, signal: interrupts.signal, onWarning: terminal.warn });
  if (globals.output === "json") terminal.printJson(judged);
  else terminal.print(renderHealth(judged));
  return EXIT.done;
}
