name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        part: [gate, emulated, sanitize, library, dashboard, races, guest, oldest, newest, torch, suite, lint]
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      # For `make test-newest`. The next step puts its own Python before this one on the PATH.
      - if: matrix.part == 'newest'
        uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - uses: ./.github/actions/prepare
        with:
          name: ${{ matrix.part }}
      - run: .ci/run ${{ matrix.part }}
