/** Takes the words up to the cursor, and prints a line for each candidate: the word, a tab, its description. */
export const COMPLETE_COMMAND = "__complete";

/** Each script asks the program, so it never goes stale, and offers files when there is no candidate. */
export const SCRIPTS = {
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
