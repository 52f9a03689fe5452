# Copy this to .github/workflows/preview.yml, or for Gitea or Forgejo to .gitea/workflows/ or .forgejo/workflows/.
name: Preview

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: preview-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  preview:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          persist-credentials: false
      # Name the repository that has Fairlead, and a commit of it.
      - uses: OWNER/fairlead@COMMIT
        with:
          # A fork's run may not comment. Its report is in the job's summary.
          comment: ${{ github.event.pull_request.head.repo.full_name == github.repository }}
