import type { Declaration } from "../invocation.ts";

export const declareHistory: Declaration = (program, perform) => {
  program
    .command("history")
    .description("list an app's revisions")
    .argument("<name>", "the app's name")
    .action((name: string) =>
      perform(async (invocation) => (await import("../actions/history.ts")).history(name, invocation)),
    );
};
