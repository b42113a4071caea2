# Runs a pull request's code, a fork's too. So it has no secret, and no token that can write.
name: gate

on: pull_request

permissions:
  contents: read

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: ./.github/actions/prepare
      - run: make .venv/bench.txt
      # HEAD is the pull request merged into its base, which is the first parent.
      - run: .venv/bin/asv continuous HEAD^ HEAD
        timeout-minutes: 40
        env:
          BENCH_STRICT: ${{ vars.BENCH_STRICT }}
      - if: ${{ !cancelled() }}
        run: cat .asv/comparison.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: comparison
          path: .asv/comparison.*
          include-hidden-files: true
          overwrite: true
