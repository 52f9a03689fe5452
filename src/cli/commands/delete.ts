import { addRunFlags, type RunFlags } from "../flags.ts";
import type { Declaration } from "../invocation.ts";

export const declareDelete: Declaration = (program, perform) => {
  addRunFlags(program.command("delete"))
    .description("delete an app's objects and its record")
    .argument("<name>", "the app's name")
    .action((name: string, flags: RunFlags) =>
      perform(async (invocation) => (await import("../actions/delete.ts")).deleteApp(name, flags, invocation)),
    );
};
