name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  nox:
    name: ${{ matrix.sessions }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        sessions:
          - lint types docs
          - tests(autograph-passes)
          - tests(component-sdk)
          - tests(nmt-inputters)
          - tests(onnx-io)
          - tests(integration)
          - pythons
          - lowest
          - installs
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
