import { Command, CommanderError, Help, type Option, type ParseOptionsResult } from "commander";
import manifest from "../../package.json" with { type: "json" };

/**
 * A program whose `--version` must stand alone. Commander's own would answer after a command too, and exit with 0, so a
 * line ported from Helm would pass with nothing deployed.
 */
export class VersionedProgram extends Command {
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

/** A command's help and completion must not offer what it refuses. */
export function visibleGlobalOptions(this: Help, command: Command): Option[] {
  return Help.prototype.visibleGlobalOptions.call(this, command).filter(({ long }) => long !== "--version");
}
