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
        description: Minutes for each job, 300 at most
        default: "120"

permissions:
  contents: read

jobs:
  measure:
    strategy:
      fail-fast: false
      matrix:
        runner: ${{ fromJSON(vars.BENCH_RUNNERS || '["ubuntu-latest"]') }}
        share: ${{ fromJSON(inputs.shares || '["1/1"]') }}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/prepare
      - uses: ./tracker
        with:
          command: measure
          minutes: ${{ inputs.minutes }}
          share: ${{ matrix.share }}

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
      - uses: ./tracker
        with:
          command: store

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
      url: ${{ steps.pages.outputs.page-url }}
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
      - id: pages
        uses: ./tracker
        with:
          command: publish
