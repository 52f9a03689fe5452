import { CommanderError } from "commander";
import { capitalize } from "../../core/wording.ts";
import { type CommandFailure, EXIT, toCommandFailure } from "./exit-codes.ts";
import type { GlobalFlags, RunFlags } from "./flags/common.ts";
import type { Interrupts, Invocation } from "./invocation.ts";
import { createProgram } from "./program.ts";
import { renderParagraph, toLines } from "./render/line.ts";
import type { ReportFile } from "./report.ts";
import type { Terminal } from "./terminal.ts";

/** Runs one command line, and resolves with its exit code once its output is written. */
export async function run(args: readonly string[], terminal: Terminal, interrupts: Interrupts): Promise<number> {
  let exitCode: number = EXIT.done;
  let report: ReportFile | undefined;
  /** The flags of a command that has `--timeout`, whether or not that is given. */
  let limit: RunFlags | undefined;
  const program = createProgram(terminal, async (action) => {
    const globals = program.opts<GlobalFlags>();
    const print: Invocation["print"] = (document, render) =>
      globals.output === "json" ? terminal.printJson(document) : terminal.print(render());
    const start = (signal: AbortSignal) =>
      action({ globals, terminal, interrupts, signal, report, warn: terminal.warn, print });
    const { signal } = interrupts;
    exitCode = await (limit ? (await import("./timeout.ts")).runWithTimeout(limit, signal, start) : start(signal));
  }).hook("preAction", async (_, command) => {
    if (command.options.some(({ long }) => long === "--timeout")) limit = command.opts();
    const { report: path } = command.opts<{ report?: string }>();
    if (path !== undefined) report = new (await import("./report.ts")).ReportFile(path, terminal.warn);
  });
  // The exit code of an error with no code of its own. As with diff(1), 1 means that a comparison found differences.
  const isComparison = () => ["diff", "preview"].includes(program.args[program.args[0] === "app" ? 1 : 0] ?? "");
  const trouble = () => (isComparison() ? EXIT.input : EXIT.failed);
  await program.parseAsync(args, { from: "user" }).catch(async (error: unknown) => {
    // Help and the version end this way.
    if (error instanceof CommanderError && error.exitCode === 0) return;
    const { code, message, exitCode: ownCode } = await diagnose(error, interrupts);
    terminal.log(renderParagraph("failed", message));
    const headline = { mark: "failed", text: `fairlead ${program.args[0]} stopped with no result` } as const;
    report?.conclude({ headline, cause: toLines(message.split("\n")) });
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
  const complaint = capitalize(message.replace(/^error: /, ""));
  return `${complaint}\nAdd --help to see the usage.`;
}
