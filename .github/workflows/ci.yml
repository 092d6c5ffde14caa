name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # Python 3.11 gets JAX 0.10, the oldest that is supported, and 3.13 the newest.
          python-version: |
            3.13
            3.11
      - run: .ci/run
