import type { ListFlags } from "../actions/list.ts";
import type { Declaration } from "../invocation.ts";

export const declareList: Declaration = (program, perform) => {
  program
    .command("list")
    .description("list the apps in a namespace")
    .option("-A, --all-namespaces", "look in every namespace")
    .action((flags: ListFlags) =>
      perform(async (invocation) => (await import("../actions/list.ts")).list(flags, invocation)),
    );
};
