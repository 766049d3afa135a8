name: CI

on:
  push:
    branches: [main]
  pull_request:
  # autograph-passes uses private parts of torch, so a new release can break it with no commit.
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  nox:
    name: ${{ matrix.sessions }}
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        sessions:
          - lint types docs
          - tests(autograph-passes)
          - tests(component-sdk)
          - tests(nmt-inputters)
          - tests(onnx-io)
          - tests(translator)
          - tests(integration)
          - pythons
          - lowest
          - installs
          - slow
          - newest_torch
        exclude:
          # These two run only weekly, or when asked for.
          - sessions: ${{ contains('push pull_request', github.event_name) && 'slow' || '' }}
          - sessions: ${{ contains('push pull_request', github.event_name) && 'newest_torch' || '' }}
    env:
      SESSIONS: ${{ matrix.sessions }}
      # torch's CPU build: the default one brings gigabytes of CUDA into each environment.
      PIP_FIND_LINKS: https://download.pytorch.org/whl/cpu/torch/
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          # The last one is the default.
          python-version: |
            3.13
            3.12
            3.11
      - run: pip install nox
      - run: xargs nox -s <<< "$SESSIONS"
