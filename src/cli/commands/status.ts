import { addHealthFlags, type HealthFlags } from "../flags.ts";
import type { Declaration } from "../invocation.ts";

export const declareStatus: Declaration = (program, perform) => {
  addHealthFlags(program.command("status"))
    .description("show an app's last run, and how its objects are doing now")
    .argument("<name>", "the app's name")
    .action((name: string, flags: HealthFlags) =>
      perform(async (invocation) => (await import("../actions/status.ts")).status(name, flags, invocation)),
    );
};
