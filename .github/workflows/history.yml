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
        description: Minutes for each job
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
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .github/results restore
      - if: github.event_name == 'push'
        run: make bench
      - if: github.event_name != 'push'
        run: make history
        env:
          MINUTES: ${{ inputs.minutes }}
          SHARE: ${{ matrix.share }}
      # A failed case is a result too.
      - if: ${{ !cancelled() }}
        run: .github/results collect "$RUNNER_TEMP/new"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: results-${{ strategy.job-index }}
          path: ${{ runner.temp }}/new

  store:
    needs: measure
    if: ${{ !cancelled() && github.ref == 'refs/heads/main' }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/download-artifact@v4
        with:
          pattern: results-*
          path: ${{ runner.temp }}/new
          merge-multiple: true
      - run: .github/results push "$RUNNER_TEMP/new"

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
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .github/results restore && make .venv/bench.txt && .venv/bin/asv publish
      - uses: actions/upload-pages-artifact@v3
        with:
          path: .asv/html
      - id: pages
        uses: actions/deploy-pages@v4
