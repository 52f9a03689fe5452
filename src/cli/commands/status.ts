import type { Declaration } from "../invocation.ts";

export const declareStatus: Declaration = (program, perform) => {
  program
    .command("status")
    .description("show an app's last run, and how its objects are doing now")
    .argument("<name>", "the app's name")
    .action((name: string) =>
      perform(async (invocation) => (await import("../actions/status.ts")).status(name, invocation)),
    );
};
