# Copy this job into .gitlab-ci.yml, and set two CI/CD variables:
# - FAIRLEAD_IMAGE is an image that you have built from Fairlead's Dockerfile.
# - FAIRLEAD_SCM_TOKEN, masked, is a project access token with the api scope and the Reporter role. A job's own token
#   cannot write notes.
preview:
  image:
    name: $FAIRLEAD_IMAGE
    entrypoint: [""]
  rules:
    # A pipeline that runs in a fork has neither the variables nor the target branch.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  interruptible: true
  variables:
    # The merge base may be any number of commits back.
    GIT_DEPTH: "0"
  script:
    - |
      # The runner makes the checkout as another user than the image's.
      export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0="$CI_PROJECT_DIR"
      # A merge request's pipeline does not fetch the target branch, and a runner may reuse a shallow clone.
      base=$CI_MERGE_REQUEST_TARGET_BRANCH_NAME
      unshallow=
      if [ "$(git rev-parse --is-shallow-repository)" = true ]; then unshallow=yes; fi
      git fetch --quiet --no-tags ${unshallow:+--unshallow} origin "+refs/heads/$base:refs/remotes/origin/$base"
    - |
      # 1 means only that something changes.
      code=0
      fairlead preview --comment || code=$?
      if [ "$code" -gt 1 ]; then exit "$code"; fi
