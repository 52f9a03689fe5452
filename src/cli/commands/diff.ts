import type { DiffFlags } from "../actions/diff.ts";
import { addInputFlags, addReportFlag } from "../flags.ts";
import type { Declaration } from "../invocation.ts";
import { addConfigFlag, addPolicyFlags } from "../policy-flags.ts";

export const declareDiff: Declaration = (program, perform) => {
  addReportFlag(addConfigFlag(addPolicyFlags(addInputFlags(program.command("diff")))))
    .description("show what a sync would change, and write nothing; the exit code is 1 if anything differs")
    .action((paths: string[], flags: DiffFlags) =>
      perform(async (invocation) => (await import("../actions/diff.ts")).diff(paths, flags, invocation)),
    );
};
