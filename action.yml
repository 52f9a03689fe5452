name: Fairlead preview
description: Tell what a pull request will do to every Argo CD Application, in one comment that stays up to date.
branding:
  icon: anchor
  color: blue

inputs:
  path:
    description: The checkout of the pull request, or a folder in it.
    default: .
  base:
    description: The branch to compare with. The default is the pull request's base branch.
    default: ""
  comment:
    description: Whether to keep a comment on the pull request, true or false.
    default: "true"
  comment-key:
    description: A name that tells this preview's comment from others on the same pull request.
    default: ""
  args:
    description: More arguments for fairlead preview, one on each line.
    default: ""
  token:
    description: The token that fetches the base branch and writes the comment.
    default: ${{ github.token }}

outputs:
  exit-code:
    description: The exit code of fairlead preview. 0 is no change, 1 is changes, and 3 is a predicted failure.
    value: ${{ steps.preview.outputs.exit-code }}
  report:
    description: The path of a file with the report, as Markdown.
    value: ${{ steps.preview.outputs.report }}

# Every value reaches a script through env. An expression in a script would run a branch's name as code.
runs:
  using: composite
  steps:
    - id: build
      name: Build Fairlead
      shell: bash
      env:
        INPUT_PATH: ${{ inputs.path }}
      run: |
        checkout=$(git -C "$INPUT_PATH" rev-parse --show-toplevel)
        # From here on, Node and npm read no settings from the branch under review.
        cd -P "$GITHUB_ACTION_PATH"
        if [[ "$PWD/" == "$checkout"/* ]]; then
          echo "::error::This action is inside the checkout that it is to preview. Use it as OWNER/fairlead@COMMIT."
          exit 2
        fi
        if ! command -v node > /dev/null; then
          echo "::error::Fairlead needs Node 20.19 or later. Add actions/setup-node before this action."
          exit 2
        fi
        folder=$(mktemp -d "${RUNNER_TEMP:-/tmp}/fairlead.XXXXXX")
        echo '{"type": "module"}' > "$folder/package.json"
        node scripts/setup.mjs --no-types --outdir "$folder/dist"
        echo "folder=$folder" >> "$GITHUB_OUTPUT"

    - id: history
      name: Fetch the base branch
      shell: bash
      env:
        INPUT_PATH: ${{ inputs.path }}
        BASE: ${{ inputs.base || github.base_ref }}
        HEAD_COMMIT: ${{ github.event.pull_request.head.sha }}
        TOKEN: ${{ inputs.token }}
      run: |
        if [[ -z "$BASE" ]]; then
          echo "::error::This run is not for a pull request. Name a branch in the input base."
          exit 2
        fi
        cd -- "$INPUT_PATH"
        # Under this event a stranger's templates are rendered in the checkout, so it must not hold a token that can write.
        if [[ "$GITHUB_EVENT_NAME" == pull_request_target ]] && git config --local --get-regexp extraheader > /dev/null; then
          echo "::error::The checkout holds a token. Give actions/checkout persist-credentials: false."
          exit 2
        fi
        flags=(--quiet --no-tags --no-recurse-submodules)
        # The merge base may be any number of commits back.
        if [[ $(git rev-parse --is-shallow-repository) == true ]]; then flags+=(--unshallow); fi
        # The login is for this host alone, and is in no file and no argument. The empty value drops one that the
        # checkout has left, since a host refuses two.
        key="http.${GITHUB_SERVER_URL%/}/.extraheader"
        login=$(printf 'x-access-token:%s' "$TOKEN" | base64 | tr -d '\n')
        GIT_TERMINAL_PROMPT=0 GIT_CONFIG_COUNT=2 \
          GIT_CONFIG_KEY_0="$key" GIT_CONFIG_VALUE_0="" \
          GIT_CONFIG_KEY_1="$key" GIT_CONFIG_VALUE_1="Authorization: Basic $login" \
          git fetch "${flags[@]}" origin "+refs/heads/$BASE:refs/remotes/origin/$BASE"
        # Under pull_request_target the default checkout is the base, whose preview would say that nothing changes.
        if [[ -n "$HEAD_COMMIT" ]] && ! git merge-base --is-ancestor "$HEAD_COMMIT" HEAD 2> /dev/null; then
          echo "::error::The checkout does not have the pull request's head. Give actions/checkout that commit as its ref."
          exit 2
        fi

    - id: preview
      name: Preview
      shell: bash
      env:
        FOLDER: ${{ steps.build.outputs.folder }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_COMMENT_KEY: ${{ inputs.comment-key }}
        INPUT_ARGS: ${{ inputs.args }}
        FAIRLEAD_SCM_TOKEN: ${{ inputs.token }}
      run: |
        args=(--output=markdown ${INPUT_BASE:+"--base=refs/remotes/origin/$INPUT_BASE"})
        case "$INPUT_COMMENT" in
          true) args+=(--comment ${INPUT_COMMENT_KEY:+"--comment-key=$INPUT_COMMENT_KEY"}) ;;
          false) ;;
          *) echo "::error::The input comment must be true or false."; exit 2 ;;
        esac
        while read -r line; do
          if [[ -n "$line" ]]; then args+=("$line"); fi
        done <<< "$INPUT_ARGS"

        # The report has the branch's text, which the runner must not take for its commands.
        resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$resume"
        report="$FOLDER/report.md"
        code=0
        node "$FOLDER/dist/cli.js" preview "${args[@]}" -- "$INPUT_PATH" > "$report" || code=$?
        cat "$report"
        printf '\n::%s::\n' "$resume"

        # Node also exits with 1 when it crashes.
        if [[ $code -le 1 && ! -s "$report" ]]; then code=2; fi
        if [[ -n "${GITHUB_STEP_SUMMARY:-}" ]]; then cat "$report" >> "$GITHUB_STEP_SUMMARY"; fi
        printf 'exit-code=%s\nreport=%s\n' "$code" "$report" >> "$GITHUB_OUTPUT"
        if [[ $code -gt 1 ]]; then exit "$code"; fi
