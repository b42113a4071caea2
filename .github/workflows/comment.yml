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
      - uses: ./tracker
        with:
          command: comment
