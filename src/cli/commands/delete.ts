import type { DeleteFlags } from "../actions/delete.ts";
import { addRunFlags } from "../flags.ts";
import type { Declaration } from "../invocation.ts";
import { addConsentFlags, addGraceFlag } from "../policy-flags.ts";

export const declareDelete: Declaration = (program, perform) => {
  addGraceFlag(addRunFlags(addConsentFlags(program.command("delete"))))
    .description("delete an app's objects and its record")
    .argument("<name>", "the app's name")
    .action((name: string, flags: DeleteFlags) =>
      perform(async (invocation) => (await import("../actions/delete.ts")).deleteApp(name, flags, invocation)),
    );
};
