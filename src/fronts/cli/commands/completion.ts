/** Shell completion: the scripts, the candidates that they ask for, and the two commands that print them. */
import { Argument, type Command, type Option } from "commander";
import { findFormatError } from "../flags/common.ts";
import type { Invocation, LazyHandler } from "../invocation.ts";

/** The hidden command that takes the words up to the cursor, and prints each candidate, a tab and its description. */
const COMPLETE_COMMAND = "__complete";

/** Each shell's script. It asks the program, so it never goes stale, and offers files when there is no candidate. */
const SCRIPTS = {
  bash: `_fairlead() {
  COMPREPLY=($(fairlead ${COMPLETE_COMMAND} -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | cut -f1))
}
complete -o default -F _fairlead fairlead
`,
  zsh: `#compdef fairlead
_fairlead() {
  local -a candidates
  candidates=(\${(f)"$(fairlead ${COMPLETE_COMMAND} -- "\${(@)words[2,CURRENT]}" 2>/dev/null | tr '\\t' :)"})
  if (( $#candidates )); then _describe fairlead candidates; else _files; fi
}
if [[ $funcstack[1] == _fairlead ]]; then _fairlead "$@"; else compdef _fairlead fairlead; fi
`,
  fish: `function __fairlead_complete
    set -l current (commandline -ct)
    set -l candidates (fairlead ${COMPLETE_COMMAND} -- (commandline -opc)[2..] "$current" 2>/dev/null)
    if set -q candidates[1]
        printf '%s\\n' $candidates
    else
        __fish_complete_path "$current"
    end
end
complete -c fairlead -f -a '(__fairlead_complete)'
`,
} as const;

interface Completion {
  readonly word: string;
  readonly description: string;
}

/** What the last of `words` could become, going by the command tree. */
export function findCompletions(program: Command, words: readonly string[]): Completion[] {
  const partial = words.at(-1) ?? "";
  let command = program;
  let needsValue: Option | undefined;
  for (const word of words.slice(0, -1)) {
    if (needsValue) {
      // Bash splits `--flag=value` into three words.
      if (word !== "=") needsValue = undefined;
      continue;
    }
    needsValue = getVisibleOptions(command).find(
      ({ required, long, short }) => required && (word === long || word === short),
    );
    command = command.commands.find((child) => child.name() === word) ?? command;
  }
  const offered = needsValue
    ? completeValues(needsValue, command)
    : partial.startsWith("-")
      ? completeFlags(command)
      : completeOperands(command);
  return offered.filter(({ word }) => word.startsWith(partial));
}

function getVisibleOptions(command: Command): Option[] {
  const help = command.createHelp();
  return [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
}

function completeValues({ long, argChoices }: Option, command: Command): Completion[] {
  return toCompletions(argChoices?.filter((choice) => long !== "--output" || !findFormatError(choice, command)));
}

function completeFlags(command: Command): Completion[] {
  return getVisibleOptions(command).flatMap(({ long, description }) => (long ? { word: long, description } : []));
}

function completeOperands(command: Command): Completion[] {
  const children = command.createHelp().visibleCommands(command);
  return [
    ...children.map((child) => ({ word: child.name(), description: child.description() })),
    ...toCompletions(command.registeredArguments[0]?.argChoices),
  ];
}

function toCompletions(words: readonly string[] = []): Completion[] {
  return words.map((word) => ({ word, description: "" }));
}

export function declareCompletion(program: Command, lazy: LazyHandler): void {
  const printScript = async ({ terminal }: Invocation, shell: keyof typeof SCRIPTS) => terminal.print(SCRIPTS[shell]);
  const printCandidates = async ({ terminal }: Invocation, words: readonly string[]) => {
    const lines = findCompletions(program, words).map(({ word, description }) => `${word}\t${description}\n`);
    terminal.print(lines.join(""));
  };
  program
    .command("completion")
    .description("print a completion script for a shell")
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .action(lazy(async () => printScript));
  program
    .command(COMPLETE_COMMAND, { hidden: true })
    .argument("[word...]")
    .action(lazy(async () => printCandidates));
}
