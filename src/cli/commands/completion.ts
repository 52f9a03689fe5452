import { Argument } from "commander";
import { candidatesFor } from "../completion/candidates.ts";
import { COMPLETE_COMMAND, SCRIPTS } from "../completion/scripts.ts";
import { EXIT } from "../exit-codes.ts";
import type { Declaration } from "../invocation.ts";

export const declareCompletion: Declaration = (program, perform) => {
  const print = (text: string) =>
    perform(async ({ terminal }) => {
      terminal.write(text);
      return EXIT.done;
    });
  program
    .command("completion")
    .description("print a completion script for a shell")
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .action((shell: keyof typeof SCRIPTS) => print(SCRIPTS[shell]));
  program
    .command(COMPLETE_COMMAND, { hidden: true })
    .argument("[word...]")
    .action((words: string[]) => {
      const lines = candidatesFor(program, words).map(({ word, description }) => `${word}\t${description}\n`);
      return print(lines.join(""));
    });
};
