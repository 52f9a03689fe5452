import { addHealthFlags, type HealthFlags } from "../flags.ts";
import type { Declaration } from "../invocation.ts";

export const declareWhy: Declaration = (program, perform) => {
  addHealthFlags(program.command("why"))
    .description("explain an app, a Helm release, an Argo CD Application or any object; it only reads")
    .argument("<target>", "NAME, KIND/NAME, release/NAME or application/NAME")
    .action((target: string, flags: HealthFlags) =>
      perform(async (invocation) => (await import("../actions/why.ts")).why(target, flags, invocation)),
    );
};
