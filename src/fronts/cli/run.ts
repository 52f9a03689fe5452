import { CommanderError } from "commander";
import { type CommandFailure, EXIT, getErrorExitCode, toCommandFailure } from "./exit-codes.ts";
import type { GlobalFlags } from "./flags/common.ts";
import type { Interrupts } from "./invocation.ts";
import { createProgram } from "./program.ts";
import { renderParagraph } from "./render/line.ts";
import type { ReportFile } from "./report.ts";
import type { Terminal } from "./terminal.ts";

/** Runs one command line, and resolves with its exit code once its output is written. */
export async function run(args: readonly string[], terminal: Terminal, interrupts: Interrupts): Promise<number> {
  let exitCode: number = EXIT.done;
  let report: ReportFile | undefined;
  /** The flags of a command that has `--timeout`, whether or not that is given. */
  let limit: { readonly timeout?: string } | undefined;
  const program = createProgram(terminal, async (action) => {
    const invocation = { globals: program.opts<GlobalFlags>(), terminal, interrupts, report };
    exitCode = await (limit
      ? (await import("./timeout.ts")).runWithTimeout(limit, invocation, action)
      : action(invocation));
  }).hook("preAction", async (_, command) => {
    if (command.options.some(({ long }) => long === "--timeout")) limit = command.opts();
    const { report: path } = command.opts<{ report?: string }>();
    if (path !== undefined) report = new (await import("./report.ts")).ReportFile(path);
  });
  const trouble = () => getErrorExitCode(program.args[0]);
  await program.parseAsync(args, { from: "user" }).catch(async (error: unknown) => {
    // Help and the version end this way.
    if (error instanceof CommanderError && error.exitCode === 0) return;
    const { code, message, exitCode: ownCode } = await diagnose(error, interrupts);
    terminal.log(renderParagraph("failed", message));
    const headline = { mark: "failed", text: `fairlead ${program.args[0]} stopped with no result` } as const;
    report?.conclude({ headline, cause: message.split("\n").map((text) => ({ text })) }, terminal.warn);
    if (program.opts<GlobalFlags>().output === "json") terminal.printJson({ error: { code, message } });
    exitCode = ownCode === EXIT.failed ? trouble() : ownCode;
  });
  const delivered = await terminal.flush();
  return delivered || exitCode > EXIT.failed ? exitCode : trouble();
}

async function diagnose(error: unknown, interrupts: Interrupts): Promise<CommandFailure> {
  if (error instanceof CommanderError) return { code: "usage", message: formatUsageError(error), exitCode: EXIT.input };
  if (interrupts.signal.aborted) return { code: "interrupted", message: "Interrupted.", exitCode: interrupts.exitCode };
  return toCommandFailure(error);
}

function formatUsageError({ code, message }: CommanderError): string {
  if (code === "commander.help") return "Name a command.";
  const complaint = message.replace(/^error: /, "").replace(/^./, (first) => first.toUpperCase());
  return `${complaint}\nAdd --help to see the usage.`;
}
