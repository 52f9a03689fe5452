import { addHealthFlags, type HealthFlags } from "../flags.ts";
import type { Declaration } from "../invocation.ts";

export const declareHealth: Declaration = (program, perform) => {
  addHealthFlags(program.command("health"))
    .description("judge saved objects, with no cluster")
    .argument("<file...>", "files or folders of objects with their status, or - for standard input")
    .action((files: string[], flags: HealthFlags) =>
      perform(async (invocation) => (await import("../actions/health.ts")).health(files, flags, invocation)),
    );
};
