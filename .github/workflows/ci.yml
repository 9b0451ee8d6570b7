# The make commands of .ci/run, side by side. A test compares the two.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  make:
    name: make ${{ matrix.make }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - make: verify
          - make: lint
          - make: test-alerts
            install: .ci/install-promtool
          # Ubuntu denies Chromium's sandbox the user namespaces that it needs. Root runs without it.
          - make: test-browser
            install: .ci/install-chromium
            root: true
          - make: test-clients
            install: .ci/install-clients
          - make: test-upgrade KUBERNETES=1.34
          - make: test-apiserver KUBERNETES=1.30
          - make: test KUBERNETES=1.37
          - make: test-dist PLATFORMS=linux/amd64
          - make: test-node KUBERNETES=1.34
            install: .ci/install-node
            root: true
          # Not in .ci/run, which works without the vulnerability database.
          - make: govulncheck
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the upgrade test builds two earlier commits
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false # its one key would hold the packages of whichever job ends first
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        if: ${{ !matrix.root }}
        with:
          path: |
            ~/.cache/go-build
            ~/.cache/servicepods
            ~/go/pkg/mod
          key: ${{ matrix.make }}-${{ hashFiles('**/go.sum', 'test/toolchain/*.go') }}
      - if: ${{ matrix.install }}
        run: sudo ${{ matrix.install }}
      - run: ${{ matrix.root && 'sudo env "PATH=$PATH"' || '' }} make ${{ matrix.make }}
