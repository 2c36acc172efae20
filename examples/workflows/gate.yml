# Copy this to .github/workflows/ of a project that has stridefuzz as a submodule, and name your pass.
name: Gate the pass

# A pull request can read the cache of the default branch, and its alerts are compared with that branch's.
on:
  pull_request:
  push:
    branches: [main]

permissions:
  actions: read
  contents: read
  security-events: write

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
        with:
          submodules: true
          fetch-depth: 2 # For the diff, so that an alert lands on a line of the pull request.
      - uses: ./stridefuzz
        with:
          pass: passes/my_pass.py:my_pass
