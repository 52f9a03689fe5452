/** The command tree. */

import { Command, CommanderError, Help, type Option, type ParseOptionsResult } from "commander";
import manifest from "../../../package.json" with { type: "json" };
import { declareAppInspectCommands } from "./commands/app-inspect.ts";
import { declareArgoCommands } from "./commands/argo.ts";
import { declareCompletion } from "./commands/completion.ts";
import { declareDeployedAppCommands, declareSync } from "./commands/deploy.ts";
import { declareInspectCommands } from "./commands/inspect.ts";
import { declareSetupCommands } from "./commands/setup.ts";
import { EXIT } from "./exit-codes.ts";
import { addGlobalFlags, findFormatError, type GlobalFlags } from "./flags/common.ts";
import type { LazyHandler, RunAction } from "./invocation.ts";
import type { Terminal } from "./terminal.ts";

/**
 * A program whose `--version` must stand alone. Commander's own would answer after a command too, and exit with 0, so a
 * line ported from Helm would pass with nothing deployed.
 */
class VersionedProgram extends Command {
  constructor(name: string) {
    super(name);
    this.option("-V, --version", "output the version number");
  }

  override parseOptions(args: string[]): ParseOptionsResult {
    const parsed = super.parseOptions(args);
    const end = parsed.unknown.indexOf("--");
    const hasValue = parsed.unknown.slice(0, end < 0 ? undefined : end).some((word) => word.startsWith("--version="));
    if (!hasValue && !this.getOptionValue("version")) return parsed;
    if (hasValue || parsed.operands.length > 0) {
      this.error("--version prints Fairlead's version, and goes with no command. For a chart's, use --chart-version.");
    }
    this.configureOutput().writeOut?.(`${manifest.version}\n`);
    throw new CommanderError(0, "commander.version", manifest.version);
  }
}

/** The global options without `--version`. A command's help and completion must not offer what it refuses. */
function visibleGlobalOptions(this: Help, command: Command): Option[] {
  return Help.prototype.visibleGlobalOptions.call(this, command).filter(({ long }) => long !== "--version");
}

/** The command tree. It throws a CommanderError where commander would exit. */
export function createProgram(terminal: Terminal, perform: RunAction): Command {
  // Subcommands copy these settings when they are added.
  const program = new VersionedProgram("fairlead")
    .description("Deploys to Kubernetes, and always knows what it is waiting for.")
    .exitOverride()
    .configureHelp({ showGlobalOptions: true, visibleGlobalOptions })
    .configureOutput({
      writeOut: (text) => terminal.print(text),
      writeErr: (text) => terminal.writeError(text),
      // They are reported with every other error.
      outputError: () => {},
    })
    .hook("preAction", (root, command) => {
      const formatError = findFormatError(root.opts<GlobalFlags>().output ?? "text", command);
      if (formatError) command.error(formatError);
    });
  addGlobalFlags(program);
  const lazy: LazyHandler =
    (load) =>
    (...args) =>
      perform(async (invocation) => {
        const action = await load();
        return (await action(invocation, ...(args as never[]))) ?? EXIT.done;
      });
  declareSync(program, lazy);
  declareInspectCommands(program, lazy);
  declareDeployedAppCommands(program, lazy);
  declareArgoCommands(program, lazy);
  declareAppInspectCommands(program, lazy);
  declareSetupCommands(program, lazy);
  declareCompletion(program, lazy);
  return program;
}
