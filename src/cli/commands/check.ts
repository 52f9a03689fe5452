import type { CheckFlags } from "../actions/check.ts";
import { addSettingsFlag, collect } from "../flags.ts";
import type { Declaration } from "../invocation.ts";

export const declareCheck: Declaration = (program, perform) => {
  addSettingsFlag(program.command("check"))
    .description("tell whether an Argo CD repository will work, with no cluster")
    .argument("[path]", "a repository, or a folder or file in one", ".")
    .option("--repo-url <url>", "an address by which Applications name this repository; may be repeated", collect)
    .option("--fetch", "fetch other repositories, charts and remote bases")
    .option("--strict", "also fail for a hazard, and for what needs the network")
    .action((path: string, flags: CheckFlags) =>
      perform(async (invocation) => (await import("../actions/check.ts")).check(path, flags, invocation)),
    );
};
