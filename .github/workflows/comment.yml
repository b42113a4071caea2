# Posts the gate's verdict. It has a token that can write, so it runs the default branch's code alone.
name: comment

on:
  workflow_run:
    workflows: [gate]
    types: [completed]

permissions:
  actions: read
  contents: read
  pull-requests: write

concurrency: comment-${{ github.event.workflow_run.head_repository.full_name }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion != 'cancelled'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      # Without a report, the comment says so, and replaces an older verdict.
      - uses: actions/download-artifact@v8
        continue-on-error: true
        with:
          name: comparison
          path: ${{ runner.temp }}/comparison
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - run: .github/comment "$RUNNER_TEMP/comparison/comparison.md"
        env:
          GH_TOKEN: ${{ github.token }}
          HEAD_SHA: ${{ github.event.workflow_run.head_sha }}
          RUN_URL: ${{ github.event.workflow_run.html_url }}
