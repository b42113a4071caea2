# Measures main, adds the results to the branch benchmark-results, and publishes the dashboard.
name: history

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      shares:
        description: One job for each share of the earlier commits
        default: '["1/4", "2/4", "3/4", "4/4"]'
      minutes:
        description: Minutes for each job, 330 at most
        default: "120"

permissions:
  contents: read

env:
  RESULTS_BRANCH: benchmark-results

jobs:
  measure:
    strategy:
      fail-fast: false
      matrix:
        runner: ${{ fromJSON(vars.BENCH_RUNNERS || '["ubuntu-latest"]') }}
        share: ${{ fromJSON(inputs.shares || '["1/1"]') }}
    runs-on: ${{ matrix.runner }}
    # The steps time out first, since a job that does so may upload nothing.
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/prepare
      - run: .github/results restore
      - if: github.event_name == 'push'
        run: make bench
        timeout-minutes: 330
      - if: github.event_name != 'push'
        run: make history
        timeout-minutes: 330
        env:
          MINUTES: ${{ inputs.minutes }}
          SHARE: ${{ matrix.share }}
      # A failed case is a result too. Each job has a folder of its own, so no two files meet.
      - if: always()
        run: .github/results collect "$RUNNER_TEMP/new/$NAME"
        env:
          NAME: ${{ github.run_attempt }}-${{ strategy.job-index }}
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: results-${{ github.run_attempt }}-${{ strategy.job-index }}
          path: ${{ runner.temp }}/new

  store:
    needs: measure
    if: ${{ always() && github.ref == 'refs/heads/main' }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          path: ${{ runner.temp }}/new
          merge-multiple: true
      - run: .github/results push "$RUNNER_TEMP"/new/*

  publish:
    needs: store
    if: ${{ !cancelled() && needs.store.result == 'success' }}
    # A waiting job gives way to a later one, so only this job, which loses nothing by it, waits.
    concurrency: pages
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      # main as it is now. This run's commit would leave out the results of newer ones.
      - uses: actions/checkout@v7
        with:
          ref: main
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: .github/results restore && make .venv/bench.txt && .venv/bin/asv publish
      # A second attempt would otherwise find two artifacts of one name.
      - uses: actions/upload-pages-artifact@v5
        with:
          name: pages-${{ github.run_attempt }}
          path: .asv/html
      - id: pages
        uses: actions/deploy-pages@v5
        with:
          artifact_name: pages-${{ github.run_attempt }}
