import type { Command, Option } from "commander";
import { objectionToFormat } from "../flags.ts";

export interface Candidate {
  readonly word: string;
  readonly description: string;
}

/** What the last of `words` could become, going by the command tree. */
export function candidatesFor(program: Command, words: readonly string[]): Candidate[] {
  const partial = words.at(-1) ?? "";
  let command = program;
  let needsValue: Option | undefined;
  for (const word of words.slice(0, -1)) {
    if (needsValue) {
      // Bash splits `--flag=value` into three words.
      if (word !== "=") needsValue = undefined;
      continue;
    }
    needsValue = optionsOf(command).find(({ required, long, short }) => required && (word === long || word === short));
    command = command.commands.find((child) => child.name() === word) ?? command;
  }
  const offered = needsValue ? values(needsValue, command) : partial.startsWith("-") ? flags(command) : next(command);
  return offered.filter(({ word }) => word.startsWith(partial));
}

function optionsOf(command: Command): Option[] {
  const help = command.createHelp();
  return [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
}

function values({ long, argChoices }: Option, command: Command): Candidate[] {
  return plain(argChoices?.filter((choice) => long !== "--output" || !objectionToFormat(choice, command)));
}

function flags(command: Command): Candidate[] {
  return optionsOf(command).flatMap(({ long, description }) => (long ? { word: long, description } : []));
}

function next(command: Command): Candidate[] {
  const children = command.createHelp().visibleCommands(command);
  return [
    ...children.map((child) => ({ word: child.name(), description: child.description() })),
    ...plain(command.registeredArguments[0]?.argChoices),
  ];
}

function plain(words: readonly string[] = []): Candidate[] {
  return words.map((word) => ({ word, description: "" }));
}
