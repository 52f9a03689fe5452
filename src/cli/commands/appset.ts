import type { GenerateFlags } from "../actions/appset.ts";
import { addSettingsFlag } from "../flags.ts";
import type { Declaration } from "../invocation.ts";

export const declareAppSet: Declaration = (program, perform) => {
  addSettingsFlag(program.command("appset").description("work with ApplicationSets").command("generate"))
    .description("print the Applications that a set would make, with no cluster")
    .argument("<file>", "a file with ApplicationSets, or - for standard input")
    .option("--local <dir>", "have Git generators read this work tree, in place of their repositories")
    .action((file: string, flags: GenerateFlags) =>
      perform(async (invocation) => (await import("../actions/appset.ts")).generate(file, flags, invocation)),
    );
};
