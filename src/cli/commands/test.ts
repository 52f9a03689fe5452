import type { TestFlags } from "../actions/test.ts";
import { addRunFlags } from "../flags.ts";
import type { Declaration } from "../invocation.ts";
import { addGraceFlag } from "../policy-flags.ts";

export const declareTest: Declaration = (program, perform) => {
  addGraceFlag(addRunFlags(program.command("test")))
    .description("run an app's Helm test hooks, and show their logs")
    .argument("<name>", "the app's name")
    .action((name: string, flags: TestFlags) =>
      perform(async (invocation) => (await import("../actions/test.ts")).testApp(name, flags, invocation)),
    );
};
